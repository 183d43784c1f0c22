"""An evaluation as JSON, and as one HTML page that needs no other file and runs no script."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from lipwise.evaluation.evaluate import Evaluation
from lipwise.evaluation.measures import UNHEARD, FileScore, Measures
from lipwise.evaluation.near_misses import EXACT
from lipwise.evaluation.tables import (
    STREAM_NAMES,
    Table,
    key_to,
    near_miss_table,
    percent,
    recognition_table,
    voice_table,
)

VERSION = 1
_MOST_ROWS = 25


def as_json(evaluation: Evaluation, settings: Mapping[str, object]) -> str:
    whole = {"version": VERSION, "settings": settings, **msgspec.to_builtins(evaluation)}
    return json.dumps(whole, indent=1, allow_nan=False)


def _with_slots(text: str, slots: Mapping[str, str]) -> str:
    return text or "; ".join(f"{name}: {value}" for name, value in sorted(slots.items()))


def _outcome(file: FileScore) -> str:
    if file.wrong_finals:
        return "final, but no command was said" if file.command_right is None else "wrong final"
    if file.reason:
        return file.reason if file.reason == UNHEARD else f"rejected: {file.reason}"
    return f"wrong number of finals: {file.finals}"


def _mistake(file: FileScore) -> list[str]:
    heard = _with_slots("", file.slots) if file.labelled_slots and not file.said else ""
    sure = "" if file.confidence is None else f"{file.confidence:.2f}"
    return [file.path, _with_slots(file.said, file.labelled_slots), heard or file.heard, _outcome(file), sure]


def _details(measures: Measures) -> dict[str, Table]:
    wrong = [f for f in measures.files if f.wrong_finals or f.command_right is False]
    wrong.sort(key=lambda file: (-file.wrong_finals, -(file.confidence or 0)))
    confusions = measures.wer.confusions if measures.wer else []
    tables: dict[str, Table] = {
        "Files with errors": [["File", "Said", "Heard", "Outcome", "Confidence"], *map(_mistake, wrong)],
        "Commands with no final": [["Reason", "Files"], *([k, str(v)] for k, v in measures.reasons.items())],
        "Slots": [["Slot", "Right %"], *([k, percent(v)] for k, v in measures.accuracy_by_slot.items())],
        "Words confused": [
            ["Said", "Heard", "Times"],
            *([c.said or "(nothing)", c.heard or "(nothing)", str(c.count)] for c in confusions),
        ],
    }
    return _shortened(tables)


def _obeyed(evaluation: Evaluation) -> dict[str, Table]:
    rows = [
        [file.path, row.condition, file.said, file.heard]
        for row in evaluation.near_misses
        for file in row.files
        if row.kind != EXACT
    ]
    return _shortened({"Near misses acted on": [["File", "Condition", "Said", "Taken for"], *rows]})


def _shortened(tables: Mapping[str, Table]) -> dict[str, Table]:
    """Without the empty ones."""
    return {
        name + (f", first {_MOST_ROWS} of {len(t) - 1}" if t[_MOST_ROWS + 1 :] else ""): t[: _MOST_ROWS + 1]
        for name, t in tables.items()
        if t[1:]
    }


def as_html(evaluation: Evaluation, settings: Mapping[str, object]) -> str:
    import jinja2

    from lipwise.evaluation.plots import plots

    page = Path(__file__).with_suffix(".html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(page).render(
        evaluation=evaluation,
        settings=settings,
        recognition=recognition_table(evaluation),
        voices=voice_table(evaluation),
        near_misses=near_miss_table(evaluation),
        obeyed=_obeyed(evaluation),
        key_to=key_to,
        plots=list(plots(evaluation)),
        details=[
            (f"{row.condition}, {STREAM_NAMES[row.streams]}", _details(row.measures))
            for row in evaluation.recognition
        ],
    )
