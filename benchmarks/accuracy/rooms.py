"""Commands right and wrong in real scenes, and near misses accepted, by ear and with default settings.

uv sync --group peers
python -m benchmarks.accuracy.rooms [--rows talk near-misses] [--every 5] [--sphinx] [--whisper DIR]

DIR holds openai/whisper-base as `ct2-transformers-converter` writes it.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from benchmarks.accuracy.by_ear import Peer
from benchmarks.accuracy.scenes import Case, Scene, Scenes, after_a_slam, in_a_room, quiet
from benchmarks.targets import Figure, options, print_figures
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer, recognise
from lipwise.corpus.parallel import map_job, workers
from lipwise.evaluation.near_misses import KINDS
from lipwise.evaluation.references import normalise_slots
from lipwise.events import Final, Result
from lipwise.features.mfcc import HOP
from lipwise.grammar.language import load_grammar
from lipwise.media.stream import Seconds, Sound, to_samples, to_seconds

_AT_ONCE = 200


class Score(NamedTuple):
    right: bool
    wrong_finals: int
    seconds: float


@cache
def _engine(grammar: str | None = None) -> Engine:
    return _engine().parse_grammar(grammar) if grammar else Engine.load(Config(streams="audio"))


def _score(case: Case, results: Iterable[object]) -> Score:
    finals: list[Result] = [result for result in results if isinstance(result, Final)]
    wrong = sum(not case.is_right(final) for final in finals)
    return Score(len(finals) == 1 and not wrong, wrong, to_seconds(len(case.sound)))


def _lipwise(case: Case) -> Score:
    return _score(case, recognise(_engine(case.grammar), [Sound(case.sound)]))


def _delay(timed: tuple[Case, Seconds]) -> Seconds:
    """From the end of speech to the sample that brings a `final`, if any does."""
    case, end = timed
    recognizer, sound = (
        Recognizer(_engine(case.grammar), partials=False),
        np.pad(case.sound, (0, to_samples(1))),
    )
    for start in range(0, len(sound), HOP):
        if any(isinstance(event, Final) for event in recognizer.push(Sound(sound[start : start + HOP]))):
            return to_seconds(start + HOP) - end
    return np.nan


def _sphinx(peer: Peer, case: Case) -> Score:
    return _score(case, peer.results(case.sound))


@cache
def _whisper(folder: str) -> Any:
    from faster_whisper import WhisperModel

    return WhisperModel(folder, compute_type="int8", cpu_threads=1)


def _whisper_holds(folder: str, case: Case) -> bool:
    """It has no grammar and rejects nothing, so it is right if its text holds each slot, anywhere."""
    prompt = ", ".join(sorted(_engine(case.grammar).grammar.words))
    sound = case.sound / np.abs(case.sound).max()
    parts, _ = _whisper(folder).transcribe(
        sound,
        "en",
        beam_size=1,
        temperature=0,
        initial_prompt=prompt,
        without_timestamps=True,
        max_new_tokens=100,
    )
    text = " ".join(
        normalise_slots({"": " ".join(part.text for part in parts).replace(" oz", " ounce")}).get("", ())
    )
    return all(f" {phrase} " in f" {text} " for phrase in case.phrases)


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self._scenes = arguments, Scenes(arguments.shared, arguments.every)

    def _all(self, job: Callable[[Any], Any], cases: Iterator[Any]) -> Any:
        found: list[Any] = []
        while some := list(islice(cases, _AT_ONCE)):
            found += map_job(job, some, "files")
        return np.array(found, float)

    def _right(
        self, label: str, cases: Iterator[Case], target: float | None, beside: str = ""
    ) -> Iterator[Figure]:
        scores = self._all(_lipwise, cases)
        yield Figure(
            f"{label} ({len(scores)}): right %", 100 * scores[:, 0].mean(), "at least", target, beside
        )
        yield Figure(f"{label}: a wrong final %", 100 * (scores[:, 1] > 0).mean(), "at most", 3)

    def _accepted(self, label: str, cases: Iterator[Case], target: float) -> Figure:
        scores = self._all(_lipwise, cases)
        return Figure(
            f"{label} ({len(scores)}): accepted %", 100 * (scores[:, 1] > 0).mean(), "at most", target
        )

    def _in_scene(self, name: str, label: str, scene: Scene, target: float | None) -> Iterator[Figure]:
        def cases() -> Iterator[Case]:
            return self._scenes.commands(f"{name}/dev", name, scene)

        peers, folder = [], self._arguments.whisper
        if self._arguments.sphinx:
            peer = Peer(
                load_grammar((self._arguments.shared / f"grammars/{name}.jsgf").absolute()), segmented=True
            )
            scores = self._all(partial(_sphinx, peer), cases())
            peers.append(
                f"PocketSphinx {100 * scores[:, 0].mean():.0f}, wrong {100 * (scores[:, 1] > 0).mean():.0f}"
            )
        if folder:
            peers.append(f"Whisper {100 * self._all(partial(_whisper_holds, folder), cases()).mean():.0f}")
        return self._right(f"{name}, {label}", cases(), target, "; ".join(peers))

    def talk(self) -> Iterator[Figure]:
        for name, ratio, target in (
            ("coffee", 20, 93),
            ("coffee", 10, 85),
            ("commands", 20, 88),
            ("commands", 10, 70),
        ):
            yield from self._in_scene(
                name, f"beside talk at {ratio} dB", self._scenes.beside_talk(ratio), target
            )

    def noise(self) -> Iterator[Figure]:
        return self._in_scene("coffee", "noise at 6 dB", self._scenes.in_noise(6), 90)

    def rooms(self) -> Iterator[Figure]:
        yield from self._in_scene("coffee", "quiet", quiet, 96)
        yield from self._in_scene("coffee", "1 to 4 m away", in_a_room, 95)
        yield from self._in_scene("coffee", "after a slam", after_a_slam, 91)

    def accents(self) -> Iterator[Figure]:
        yield from self._right("accents, adults", self._scenes.accents(adults=True), 85)
        yield from self._right("accents, children", self._scenes.accents(adults=False), 75)

    def near_misses(self) -> Iterator[Figure]:
        scenes = self._scenes
        yield from self._right("the exact sentence", scenes.sentences(None), 95)
        for kind in KINDS:
            yield self._accepted(
                kind, scenes.sentences(kind, 3), 6 if kind.endswith(("before", "out")) else 3
            )
        yield self._accepted("orders that go on", scenes.orders_that_go_on(), 3)
        yield self._accepted("orders off the menu", scenes.orders_off_the_menu(), 3)
        yield from self._right("exact cases", scenes.cases("exact"), 90)
        yield self._accepted("near-miss cases", scenes.cases("near miss"), 5)

    def latency(self) -> Iterator[Figure]:
        for name in ("s1-dev", "others"):
            delays = self._all(_delay, self._scenes.timed(name))
            for label, share, target in ("median", 50, 300), ("95th percentile", 95, 450):
                delay = 1000 * np.nanpercentile(delays, share)
                yield Figure(
                    f"GRID {name}, end of speech to final: {label} ms", delay, target=target, digits=0
                )

    def false_commands(self) -> Iterator[Figure]:
        for grammar, target in ("coffee", 0), ("home", 0), ("commands", 3):
            _, false, seconds = self._all(_lipwise, self._scenes.talk(grammar)).sum(axis=0)
            yield Figure(
                f"{seconds / 60:.0f} minutes of talk, {grammar}: finals an hour",
                false / seconds * 3600,
                "at most",
                target,
            )


ROWS = {
    "talk": Bench.talk,
    "noise": Bench.noise,
    "rooms": Bench.rooms,
    "accents": Bench.accents,
    "near-misses": Bench.near_misses,
    "latency": Bench.latency,
    "false-commands": Bench.false_commands,
}


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument("--sphinx", action="store_true", help="also run PocketSphinx")
    parser.add_argument(
        "--whisper", metavar="DIR", help="also run this Whisper, prompted with the grammar's words"
    )
    arguments = parser.parse_args()
    bench = Bench(arguments)
    with workers():
        print_figures((figure for name in arguments.rows for figure in ROWS[name](bench)), "Peers, right %")


if __name__ == "__main__":
    from benchmarks.accuracy import rooms  # Workers can find a job only in a module with a name.

    rooms.main()
