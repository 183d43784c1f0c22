"""The bundled model on the dev lists, beside PocketSphinx 5 with the same grammars and the same samples.

uv sync --group peers
python -m benchmarks.accuracy.by_ear [--rows commands coffee] [--every 10] [--no-peer]
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from benchmarks.targets import Figure, hundredths, on_all, options, print_figures, wer
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import warm_up
from lipwise.corpus.clips import Clip, read_clip
from lipwise.corpus.parallel import workers
from lipwise.evaluation.attempts import attempt, under
from lipwise.evaluation.conditions import Condition, recorded_noise
from lipwise.evaluation.measures import Attempt, Measures, measure
from lipwise.evaluation.references import Reference, read_references
from lipwise.events import Final, Rejected, Result
from lipwise.grammar.language import Grammar
from lipwise.media.stream import to_seconds
from lipwise.numeric import Floats

INSERTION_PENALTIES = (0.65, 1e-1, 1e-2, 1e-3, 1e-4, 1e-6)
TUNING_FILES = 80
PHRASES = 5000
CLEAN, NARROW = Condition(), Condition(narrow=True)

Listener = Callable[[Clip, Reference], Attempt]


@cache
def _decoder(grammar_file: str, penalty: float) -> Any:
    from benchmarks import sphinx

    return sphinx.open_decoder(grammar_file, wip=penalty)


@dataclass(frozen=True)
class Peer:
    """It has no rejection: any whole sentence that it returns counts as accepted."""

    grammar: Grammar
    penalty: float = INSERTION_PENALTIES[0]
    segmented: bool = False

    def __call__(self, clip: Clip, reference: Reference) -> Attempt:
        return Attempt(reference, to_seconds(len(clip.sound)), self.results(clip.sound))

    def results(self, sound: Floats) -> list[Result]:
        from benchmarks import sphinx

        # Noise can take the mixture past full scale, and clipping it would be unfair.
        pcm = (sound * (32767 / max(1, np.abs(sound).max()))).round().astype(np.int16).tobytes()
        decoder = _decoder(str(self.grammar.files[0]), self.penalty)
        texts = [sphinx.decode(decoder, p) for p in (sphinx.utterances(pcm) if self.segmented else [pcm])]
        return [self._result(text) for text in texts if text]

    def _result(self, text: str) -> Result:
        fields = {"utterance": 1, "start": 0, "end": 0, "text": text, "confidence": 1, "words": []}
        fields |= {"alternatives": [], "audio_weight": 1}
        if meaning := self.grammar.interpret(text.split()):
            return Final(**fields, intent=meaning.intent, slots=meaning.slots)
        return Rejected(**fields, intent=None, slots={}, reason="incomplete")


def _listen(cases: Sequence[tuple[Condition, Listener]], reference: Reference) -> list[Attempt]:
    clip = read_clip(reference.path, pictures=False)
    heard = {condition: under(condition, clip, reference) for condition in {c for c, _ in cases}}
    return [listener(heard[condition], reference) for condition, listener in cases]


class Pair(NamedTuple):
    name: str
    ours: Measures
    theirs: Measures | None

    def figure(self, label: str, read: Callable[[Measures], float | None], *target: Any) -> Figure:
        theirs = read(self.theirs) if self.theirs else None
        beside = "" if theirs is None else f"{theirs:.1f}"
        return Figure(f"{self.name}: {label}", read(self.ours), *target, beside=beside)

    def errors(self, share: float, ceiling: float | None = None) -> Figure:
        """The target is a share of the peer's WER."""
        limits = [*([share * wer(self.theirs)] if self.theirs else []), *([ceiling] if ceiling else [])]
        return self.figure("WER %", wer, "at most", min(limits, default=None))

    def accepted(self, *target: Any) -> Figure:
        return self.figure("accepted %", lambda m: 100 * m.accepted, *target)

    def wrong(self, limit: float | None = None) -> Figure:
        return self.figure("wrong finals %", lambda m: hundredths(m.wrong_finals), "at most", limit)

    def calibration(self) -> Iterator[Figure]:
        for what, found in ("utterances", self.ours.calibration), ("words", self.ours.word_calibration):
            if found:
                yield Figure(f"{self.name}: calibration error, {what}", found.error, target=0.05, digits=3)


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments, self._corpora = arguments, arguments.shared / "corpora"
        self._noise_files = sorted((self._corpora / "noise/dev").glob("*.opus"))

    def _engine(self, grammar: str) -> Engine:
        path = (self._arguments.shared / f"grammars/{grammar}.jsgf").absolute()
        engine = Engine.load(Config(model=self._arguments.model, grammar=str(path), streams="audio"))
        return replace(engine, speakers=None)

    def _list(self, name: str) -> list[Reference]:
        return read_references(self._corpora / f"{name}.tsv")[:: self._arguments.every]

    def _measure(
        self, grammar: Grammar, references: Sequence[Reference], cases: Sequence[tuple[Condition, Listener]]
    ) -> list[Measures]:
        attempts = on_all(partial(_listen, cases), references, "files")
        return [measure(case, grammar) for case in zip(*attempts, strict=True)]

    def _compare(
        self,
        name: str,
        engine: Engine,
        conditions: Sequence[Condition],
        peers: Sequence[Peer] = (),
        references: Sequence[Reference] = (),
    ) -> list[Pair]:
        cases: list[tuple[Condition, Listener]] = [(c, partial(attempt, engine)) for c in conditions]
        if not self._arguments.no_peer:
            cases += zip(conditions, peers or [Peer(engine.grammar)] * len(conditions), strict=True)
        found = self._measure(engine.grammar, references or self._list(name), cases)
        theirs = found[len(conditions) :] or [None] * len(conditions)
        return [Pair(f"{name}, {c.name}", found[i], theirs[i]) for i, c in enumerate(conditions)]

    def commands(self) -> Iterator[Figure]:
        noise = Condition(recorded_noise("noise", self._noise_files), 5)
        engine = self._engine("commands")
        clean, noisy = self._compare("commands/dev", engine, [CLEAN, noise])
        yield from (
            clean.errors(0.5),
            clean.figure("missed %", lambda m: 100 - 100 * m.accepted, "at most", 7),
        )
        yield from (clean.wrong(5), *clean.calibration())
        yield from (noisy.errors(0.5), noisy.accepted("at least", 75), noisy.wrong(5), *noisy.calibration())
        yield self._compare("commands/dev-other-words", engine, [CLEAN])[0].accepted("at most", 7)

    def grid(self) -> Iterator[Figure]:
        babble = Condition(recorded_noise("babble", [self._corpora / "noise/dev/babble.opus"]), 5)
        for pair in self._compare("grid/others", self._engine("grid"), [CLEAN, babble]):
            yield from (pair.errors(0.5), pair.accepted(), pair.wrong(), *pair.calibration())

    def _tuned(self, grammar: Grammar, condition: Condition) -> Peer:
        """With the insertion penalty that does best on the training list's spelt strings."""
        spelt = [
            r for r in read_references(self._corpora / "an4/train.tsv") if grammar.interpret(r.row.words)
        ]
        peers = [Peer(grammar, penalty) for penalty in INSERTION_PENALTIES]
        chosen = spelt[:: len(spelt) // TUNING_FILES * self._arguments.every]
        rates = [wer(m) for m in self._measure(grammar, chosen, [(condition, peer) for peer in peers])]
        tried = ", ".join(f"{p.penalty:g}: {rate:.1f}" for p, rate in zip(peers, rates, strict=True))
        print(f"PocketSphinx on an4/train, {condition.name}, WER by `wip`: {tried}", file=sys.stderr)
        return peers[int(np.argmin(rates))]

    def spelling(self) -> Iterator[Figure]:
        engine, conditions = self._engine("spelling"), [CLEAN, NARROW]
        peers = [] if self._arguments.no_peer else [self._tuned(engine.grammar, c) for c in conditions]
        pairs = self._compare("an4/dev-spelling", engine, conditions, peers)
        for pair, ceiling in zip(pairs, (15, None), strict=True):
            yield from (pair.errors(0.75, ceiling), pair.accepted(), pair.wrong(), *pair.calibration())

    def coffee(self) -> Iterator[Figure]:
        noise = Condition(recorded_noise("noise", self._noise_files), 6, "peak")
        pairs = self._compare("coffee/dev", self._engine("coffee"), [CLEAN, noise])
        for pair, right, accepted in zip(pairs, (97, 90), (None, 75), strict=True):
            yield pair.figure("orders right %", lambda m: hundredths(m.orders_right), "at least", right)
            yield from (pair.accepted("at least", accepted), pair.wrong(5), *pair.calibration())

    def large_grammar(self) -> Iterator[Figure]:
        """The phrases are the openings of read sentences, and some of those sentences are decoded."""
        read = read_references(self._corpora / "librispeech/train.tsv", ["text"])
        phrases = list(dict.fromkeys(" ".join(r.row.words[: 3 + i % 4]) for i, r in enumerate(read)))[
            :PHRASES
        ]
        engine = self._engine("commands")
        warm_up(engine)
        began = time.process_time()
        engine = engine.parse_grammar("\n".join(phrases))
        name = f"{len(phrases):,} phrases"
        yield Figure(f"{name}: CPU s to compile", time.process_time() - began, "under", 2, digits=2)
        chosen = read[: PHRASES : 250 * self._arguments.every]
        attempts = [attempt(engine, read_clip(r.path, pictures=False), r) for r in chosen]
        cost = sum(a.cpu_seconds for a in attempts) / sum(a.seconds for a in attempts)
        yield Figure(f"{name}: CPU s per second", cost, "under", 0.05, digits=4)


ROWS = {
    "commands": Bench.commands,
    "grid": Bench.grid,
    "spelling": Bench.spelling,
    "coffee": Bench.coffee,
    "large-grammar": Bench.large_grammar,
}


def main() -> None:
    parser = options(__doc__, ROWS)
    parser.add_argument("--model", metavar="DIR", help="a phone model other than the bundled one")
    parser.add_argument("--no-peer", action="store_true", help="leave out PocketSphinx and its targets")
    arguments = parser.parse_args()
    if not arguments.no_peer and not find_spec("pocketsphinx"):
        parser.error("PocketSphinx is not installed: `uv sync --group peers`, or give --no-peer")
    bench = Bench(arguments)
    with workers():
        print_figures((figure for name in arguments.rows for figure in ROWS[name](bench)), "PocketSphinx")


if __name__ == "__main__":
    from benchmarks.accuracy import by_ear  # Workers can find a job only in a module with a name.

    by_ear.main()
