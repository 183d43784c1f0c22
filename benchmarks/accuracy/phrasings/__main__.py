"""Fillers, wake phrases, names, numbers and near misses, each said by three synthetic voices.

uv sync --group peers
python -m benchmarks.accuracy.phrasings

In cases.tsv, `written` is what every `final` must hold, and is empty where there must be none. Each `(pause)`
is half a second.
"""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.home_assistant.scenes import quiet
from benchmarks.piper_voices import VOICES, speech
from benchmarks.targets import Figure, options, print_figures
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.events import Final
from lipwise.media.stream import Sound, to_samples
from lipwise.numeric import Floats

_HERE = Path(__file__).parent
TARGETS = dict.fromkeys(("exact", "filler", "priority", "wake", "name", "number"), 90) | {"near miss": 95}


def sound_of(said: str, voice: str, folder: Path) -> Floats:
    parts = [speech(part.split(), voice, folder) if part.strip() else [] for part in said.split("(pause)")]
    return quiet(np.concatenate([np.pad(part, (0, to_samples(0.5))) for part in parts], dtype="f")).sound


def _outcomes(kind: str, folder: Path, every: int) -> Iterator[tuple[str, bool]]:
    wake, priority = ("okay caretaker", "hello lipwise") * (kind == "wake"), ("halt",) * (kind == "priority")
    engine = Engine.load(Config(grammar=str(_HERE / "grammar.txt"), wake_phrase=wake, priority=priority))
    with (_HERE / "cases.tsv").open() as table:
        rows = [
            row
            for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
            if row["kind"] == kind
        ]
    for row in rows[::every]:
        for voice in VOICES:
            events = recognise(engine, [Sound(sound_of(row["said"], voice, folder))])
            written = {event.written for event in events if isinstance(event, Final)}
            yield (
                f"{row['said']} ({voice.split('-')[1]}): {written or '-'}",
                written == {row["written"]} - {""},
            )


def main() -> None:
    parser = options(__doc__, TARGETS)
    parser.add_argument("--speech", type=Path, default=Path("build/speech"), help="keeps voices and speech")
    arguments, figures = parser.parse_args(), []
    for kind in arguments.rows:
        outcomes = dict(_outcomes(kind, arguments.speech, arguments.every))
        missed = [case for case, right in outcomes.items() if not right]
        share = 100 * (1 - len(missed) / len(outcomes))
        figures.append(
            Figure(f"{kind} ({len(outcomes)}): right %", share, "at least", TARGETS[kind], "; ".join(missed))
        )
    print_figures(figures, "Missed")


if __name__ == "__main__":
    main()
