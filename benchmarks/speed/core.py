"""What the core costs within one process: in an idle room, by choice of frames, and with long lists.

python -m benchmarks.speed.core [--model GRID_MODEL] [--rows idle frames lists]

Sound comes in blocks of 150 ms, as it does live. It needs an idle machine.
"""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.speed.inputs import write_phrases
from benchmarks.targets import Figure, options, print_figures
from lipwise.config import Config, FrameSelection
from lipwise.core.engine import Engine
from lipwise.core.recognizer import IDLE_BLOCK, Recognizer, warm_up
from lipwise.corpus.augment import excerpt, mix, power
from lipwise.evaluation.references import Expected, read_references
from lipwise.events import Final
from lipwise.media.files import read_sound
from lipwise.media.stream import Sound, to_samples, to_seconds
from lipwise.models.acoustic.stream import FrameSelector
from lipwise.numeric import Flags, Floats

_RANDOM_WAKING = 0.006
"""The chance in each frame. The scorer then rests about as much as it does by relevancy."""


@dataclass(frozen=True)
class RandomSelector(FrameSelector):
    """Any r of each n frames and, with `rests`, speech at random."""

    rests: bool

    def choose(self, frames: Floats, r: int, n: int) -> tuple[Flags, Floats]:
        rng, count = np.random.default_rng(frames[:1].view(np.uint32).ravel()), len(frames)
        draws = rng.random((-(-count // n), n))
        draws.ravel()[count:] = 1
        speech = rng.random(count) < _RANDOM_WAKING if self.rests else np.ones(count, bool)
        return (draws.argsort().argsort() < r).ravel()[:count], np.where(speech, 99, -3).astype(np.float32)


def _run(recognizer: Recognizer, sound: Floats) -> tuple[float, list[Final]]:
    """CPU ms for each second, and the finals."""
    began, starts = time.process_time(), range(0, len(sound), IDLE_BLOCK)
    events = [e for start in starts for e in recognizer.push(Sound(sound[start : start + IDLE_BLOCK]))]
    events += recognizer.finish()
    cost = 1000 * (time.process_time() - began) / to_seconds(len(sound))
    return cost, [event for event in events if isinstance(event, Final)]


def _engine(**settings: object) -> Engine:
    engine = Engine.load(Config(streams="audio", **settings))
    warm_up(engine)
    return engine


def _talk(corpora: Path) -> Floats:
    return np.concatenate(
        [read_sound(r.path) for r in read_references(corpora / "librispeech/voices-test.tsv")[::24]]
    )


def _steady_noises(corpora: Path) -> dict[str, Floats]:
    hiss = np.random.default_rng(0).standard_normal(to_samples(60), np.float32)
    return {"hiss": hiss, "a running tap": read_sound(corpora / "noise/dev/running-tap.opus")}


def idle(arguments: argparse.Namespace) -> Iterator[Figure]:
    corpora, engine = arguments.shared / "corpora", _engine()
    speech = _run(Recognizer(engine), _talk(corpora))[0]
    yield Figure("`home`, talk: CPU ms a second", speech, digits=2)
    for name, noise in _steady_noises(corpora).items():
        yield Figure(
            f"{name}: CPU ms a second", _run(Recognizer(engine), noise)[0], target=speech / 4, digits=2
        )


def _choices(engine: Engine) -> dict[str, Engine]:
    def setting(frames: FrameSelection) -> Engine:
        return replace(engine, config=Config(streams="audio", frames=frames))

    def random(rests: bool) -> Engine:
        judge = engine.model.judge
        return replace(
            engine,
            model=replace(
                engine.model, judge=RandomSelector(judge.projection, judge.classes, judge.redundancy, rests)
            ),
        )

    n = engine.model.tuning.n
    return {
        "by relevancy": engine,
        "r of n in every segment": setting(FrameSelection(rest=False)),
        "every frame": setting(FrameSelection(r=n, n=n, rest=False)),
        "any r of n in every segment": random(rests=False),
        "any r of n in random stretches": random(rests=True),
    }


def frames(arguments: argparse.Namespace) -> Iterator[Figure]:
    """Each command comes 3 s into the noise, which goes on for 2 s after it."""
    corpora, noises = arguments.shared / "corpora", _steady_noises(arguments.shared / "corpora")
    systems = [("bundled", None, "commands/dev", 4), ("word model", arguments.model, "grid/s1-dev", 2)]
    for system, model, name, every in systems[: 1 + bool(arguments.model)]:
        engine = _engine(model=model, grammar=str(arguments.shared / f"grammars/{name.split('/')[0]}.jsgf"))
        references = read_references(corpora / f"{name}.tsv")[:: every * arguments.every]
        for noise, snr in ("hiss", 30), ("a running tap", 10 if model else 3):
            rng, clips = np.random.default_rng(0), [read_sound(reference.path) for reference in references]
            padded = [np.pad(clip, (to_samples(3), to_samples(2))) for clip in clips]
            sounds = [
                mix(long, excerpt(noises[noise], len(long), rng), snr, power(clip))
                for long, clip in zip(padded, clips, strict=True)
            ]
            for choice, chosen in _choices(engine).items():
                costs, finals = zip(*(_run(Recognizer(chosen), sound) for sound in sounds), strict=True)
                right = [
                    len(own) == 1 and Expected.of(reference.row, engine.grammar).is_met_by(own[0])
                    for own, reference in zip(finals, references, strict=True)
                ]
                label = f"{system}, {noise} at {snr} dB ({len(sounds)}), {choice}: right %"
                yield Figure(label, 100 * np.mean(right), beside=f"{np.mean(costs):.2f} ms of CPU a second")


def lists(arguments: argparse.Namespace) -> Iterator[Figure]:
    corpora, engine = arguments.shared / "corpora", _engine()
    talk, compiling = _talk(corpora), []
    with tempfile.TemporaryDirectory() as folder:
        for count in (5_000, 50_000):
            phrases = write_phrases([], corpora / "librispeech/train.tsv", count, Path(folder))
            began = time.process_time()
            large = engine.read_grammar(phrases)
            compiling.append(time.process_time() - began)
    beside = "{:.2f} s and {:.2f} s".format(*compiling)
    yield Figure(
        "compiling 50,000 phrases against 5,000, times", compiling[1] / compiling[0], target=11, beside=beside
    )
    home, many = (_run(Recognizer(each), talk)[0] for each in (engine, large))
    yield Figure(
        "50,000 phrases against `home`, CPU on talk, times",
        many / home,
        target=3,
        beside=f"{many:.1f} and {home:.1f} ms a second",
    )
    tracemalloc.start()
    _run(recognizer := Recognizer(large), talk[: to_samples(30)])
    held = tracemalloc.get_traced_memory()[0]
    del recognizer
    yield Figure(
        "50,000 phrases: MB reserved by a stream", (held - tracemalloc.get_traced_memory()[0]) / 1e6, target=5
    )
    tracemalloc.stop()


ROWS = {row.__name__: row for row in (idle, frames, lists)}


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument("--model", help="a model of GRID's words, for the row `frames`")
    arguments = parser.parse_args()
    print_figures((figure for name in arguments.rows for figure in ROWS[name](arguments)), "Beside")


if __name__ == "__main__":
    main()
