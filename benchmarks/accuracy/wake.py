"""Wake phrases and priority commands on real recordings: python -m benchmarks.accuracy.wake"""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy.scenes import Scenes
from benchmarks.targets import Figure, on_all, options, print_figures
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer, recognise
from lipwise.corpus.augment import loudest_block
from lipwise.corpus.parallel import workers
from lipwise.evaluation.references import Reference, read_references
from lipwise.events import Final, Wake
from lipwise.media.files import read_sound
from lipwise.media.stream import Seconds, Sound, to_samples, to_seconds
from lipwise.numeric import Floats

_BLOCK = to_samples(0.01)


@cache
def _engine(shared: Path, wake_phrase: tuple[str, ...] = (), priority: tuple[str, ...] = ()) -> Engine:
    grammar = "home" if priority else str(shared / "grammars/commands.jsgf")
    return Engine.load(Config(grammar=grammar, streams="audio", wake_phrase=wake_phrase, priority=priority))


def _count(engine: Engine, sound: Floats, kind: type[Wake] | type[Final]) -> list[str]:
    return [event.text for event in recognise(engine, [Sound(sound)]) if isinstance(event, kind)]


def _woken(shared: Path, commands: list[Reference], wake: Reference) -> tuple[bool, bool]:
    """The phrase is heard; and a command that comes up to 3 s after it is right."""
    engine, sound, rng = (
        _engine(shared, (" ".join(wake.row.words),)),
        read_sound(wake.path),
        np.random.default_rng(wake.row.line),
    )
    woken = [event for event in recognise(engine, [Sound(sound)]) if isinstance(event, Wake)]
    command = commands[rng.integers(len(commands))]
    said, end = read_sound(command.path), to_samples(woken[0].end + 0.1) if woken else len(sound)
    said *= np.sqrt(loudest_block(sound) / loudest_block(said))
    both = np.concatenate([sound[:end], np.pad(said, (to_samples(rng.uniform(0, 2.7)), to_samples(0.5)))])
    return bool(woken), _count(engine, both, Final) == list(command.row.words)


def _in_talk(shared: Path, phrases: tuple[str, ...], talk: Reference) -> tuple[int, int, Seconds]:
    sound = read_sound(talk.path)
    events = list(recognise(_engine(shared, phrases, ("stop",)), [Sound(sound)]))
    stops = sum(isinstance(event, Final) and event.text == "stop" for event in events)
    return sum(isinstance(event, Wake) for event in events), stops, to_seconds(len(sound))


def _stop_delay(engine: Engine, sound: Floats) -> Seconds:
    """From the end of the word, as the search places it, to the sample that brings its event."""
    recognizer, sound = Recognizer(engine, partials=False), np.pad(sound, (0, to_samples(1)))
    for start in range(0, len(sound), _BLOCK):
        for event in recognizer.push(Sound(sound[start : start + _BLOCK])):
            if isinstance(event, Final) and event.text == "stop":
                return to_seconds(start + _BLOCK) - event.end
    return np.nan


def wake_phrases(shared: Path, every: int) -> Iterator[Figure]:
    wakes, commands = (read_references(shared / f"corpora/{name}/dev.tsv") for name in ("wake", "commands"))
    heard, right = 100 * np.mean(on_all(partial(_woken, shared, commands), wakes[::every], "files"), axis=0)
    yield Figure("wake phrases heard %", heard, "at least", 95)
    yield Figure("a command up to 3 s later: right %", right, "at least", 90)
    phrases = tuple(sorted({" ".join(wake.row.words) for wake in wakes}))
    talk = read_references(shared / "corpora/librispeech/voices-test.tsv")[::every]
    woken, stops, seconds = np.sum(on_all(partial(_in_talk, shared, phrases), talk, "files"), axis=0)
    yield Figure(
        "false wakes an hour of talk, for each phrase", woken / len(phrases) / seconds * 3600, "at most", 0.5
    )
    yield Figure("priority stops an hour of talk", stops / seconds * 3600)


def priority(shared: Path, every: int) -> Iterator[Figure]:
    clips = [r for r in read_references(shared / "corpora/commands/dev.tsv") if r.row.words == ("stop",)][
        ::every
    ]
    scenes = {
        "alone": lambda s, _: s,
        "three times": lambda s, _: np.tile(s, 3),
        "beside talk at 10 dB": Scenes(shared, 1).beside_talk(10),
    }
    for name, scene in scenes.items():
        delays = np.array(
            [_stop_delay(_engine(shared, (), ("stop",)), scene(read_sound(r.path), r)) for r in clips]
        )
        yield Figure(
            f"stop, {name} ({len(clips)}): heard %", 100 * np.isfinite(delays).mean(), "at least", 95
        )
        yield Figure(f"stop, {name}: median ms", 1000 * float(np.nanmedian(delays)), "at most", 250, digits=0)


ROWS = {"wake": wake_phrases, "priority": priority}


def main() -> None:
    arguments = options(__doc__, ROWS).parse_args()
    with workers():
        print_figures(
            (f for row in arguments.rows for f in ROWS[row](arguments.shared.absolute(), arguments.every)), ""
        )


if __name__ == "__main__":
    from benchmarks.accuracy import wake  # Workers can find a job only in a module with a name.

    wake.main()
