"""An evaluation as tables of text, for the terminal and the report alike."""

from collections.abc import Callable, Sequence

from lipwise.evaluation.evaluate import Evaluation
from lipwise.evaluation.measures import Measures, Reliability

Table = Sequence[Sequence[str]]
"""The first row is the header."""

NO_DATA = "-"
STREAM_NAMES = {"audio": "audio", "video": "lips", "both": "both"}


def percent(rate: float | None) -> str:
    return NO_DATA if rate is None else f"{100 * rate:.1f}"


def _error(calibration: Reliability | None) -> str:
    return f"{calibration.error:.3f}" if calibration else NO_DATA


_COLUMNS: dict[str, Callable[[Measures], str]] = {
    "Files": lambda m: str(len(m.files)),
    "Commands right %": lambda m: percent(m.commands_right),
    "With a wrong final %": lambda m: percent(m.files_with_a_wrong_final),
    "Accepted %": lambda m: percent(m.accepted),
    "Wrong finals %": lambda m: percent(m.wrong_finals),
    "WER %": lambda m: percent(m.wer.rate if m.wer else None),
    "95% interval": lambda m: " to ".join(map(percent, m.wer.interval)) if m.wer else NO_DATA,
    "Slots %": lambda m: percent(m.slot_accuracy),
    "Orders %": lambda m: percent(m.orders_right),
    "False accepts/h": lambda m: NO_DATA if (rate := m.false_accepts_per_hour) is None else f"{rate:.1f}",
    "ECE": lambda m: _error(m.calibration),
}

_KEY = {
    "Condition": "what was added to the recordings. The dB are those of the speech over the noise or talk",
    "Streams": "what was decoded: the sound, the lips, or both",
    "Files": "how many were tested, with a command or without",
    "Commands right %": "of the files with a command, those with exactly one final event, and that one right",
    "With a wrong final %": "of all files, those with a wrong final event",
    "Accepted %": "of all files, those with a final event, right or wrong",
    "Wrong finals %": "of the final events, those that are wrong",
    "WER %": "words swapped, lost or added, per word said. Without a final, the best rejection is scored",
    "95% interval": "of the WER, from resampling the files",
    "Slots %": "of the labelled slots, those that a file's only final holds with the right value",
    "Orders %": "of the files with slots, those whose only final holds them all",
    "False accepts/h": "final events an hour in the files that hold no command",
    "ECE": "expected calibration error: the mean gap between confidence and the share right. 0 is ideal",
    "What was said": "compared with this test's grammar: one sentence, edited from the file's text",
    "Trials": "the files that this kind of edit applies to",
    "Acted on %": "of the trials, those with a final event. Ideally 100 for the exact sentence, else 0",
    "True trials": "tests of a file against its own speaker's voice",
    "Impostor trials": "tests of a file against someone else's voice",
    "EER %": "equal error rate: the errors at the threshold where both kinds are equally common",
    "Impostors passed %": "of the impostor trials, at the default threshold",
    "True missed %": "of the true trials, at the default threshold",
}


def key_to(*tables: Table) -> dict[str, str]:
    """What each of their columns means."""
    return {name: _KEY[name] for table in tables for name in table[0]}


def recognition_table(evaluation: Evaluation) -> Table:
    """Without the columns that the manifest has no labels for."""
    rows = evaluation.recognition
    columns = [
        ["Condition", *(row.condition for row in rows)],
        ["Streams", *(STREAM_NAMES[row.streams] for row in rows)],
        *([name, *(cell(row.measures) for row in rows)] for name, cell in _COLUMNS.items()),
    ]
    return list(zip(*(column for column in columns if set(column[1:]) != {NO_DATA}), strict=True))


def near_miss_table(evaluation: Evaluation) -> Table:
    return [
        ["Condition", "Streams", "What was said", "Trials", "Acted on %"],
        *(
            [row.condition, STREAM_NAMES[row.streams], row.kind, str(row.trials), percent(row.accepted)]
            for row in evaluation.near_misses
        ),
    ]


def voice_table(evaluation: Evaluation) -> Table:
    header = ["Condition", "True trials", "Impostor trials", "EER %", "Impostors passed %", "True missed %"]
    return [
        header,
        *(
            [
                condition,
                *map(str, (v.true_trials, v.impostor_trials)),
                *map(percent, (v.equal_error_rate, v.false_accepts, v.misses)),
            ]
            for condition, v in evaluation.voices.items()
        ),
    ]


def markdown(table: Table) -> str:
    """Padded, so that it also reads well in a terminal."""
    rows = [[cell.replace("|", r"\|") for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in rows)
