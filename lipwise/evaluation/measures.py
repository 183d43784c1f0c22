"""Accuracy of a recogniser's events against a manifest. Rates run from 0 to 1, and are None without data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jiwer
import msgspec
import numpy as np

from lipwise.evaluation.references import NO_EXTRAS, Expected, Extras, Reference, Words
from lipwise.events import Final, Rejected, Result
from lipwise.grammar.language import Grammar
from lipwise.media.stream import Seconds

RESAMPLINGS = 2000
CONFIDENCE_BINS = 10
UNHEARD = "nothing heard"


@dataclass(frozen=True)
class Attempt:
    """What a recogniser made of one file."""

    reference: Reference
    seconds: Seconds
    results: list[Result]
    cpu_seconds: Seconds = 0.0

    @property
    def finals(self) -> list[Result]:
        return [result for result in self.results if isinstance(result, Final)]

    @property
    def scored(self) -> list[Result]:
        """The `final` events or, where there is none, the most confident `rejected` one."""
        return self.finals or sorted(self.results, key=lambda result: -result.confidence)[:1]


@dataclass(frozen=True)
class Confusion:
    """`said` is empty for an insertion, and `heard` for a deletion."""

    said: str
    heard: str
    count: int


@dataclass(frozen=True)
class WordErrors:
    rate: float
    interval: tuple[float, float]
    """95%, from resampling the files."""
    words: int
    substitutions: int
    deletions: int
    insertions: int
    confusions: list[Confusion]


@dataclass(frozen=True)
class Bin:
    confidence: float
    right: float
    count: int


@dataclass(frozen=True)
class Reliability:
    error: float
    bins: list[Bin]


@dataclass(frozen=True)
class FileScore:
    path: str
    said: str
    labelled_slots: dict[str, str]
    heard: str
    slots: dict[str, str]
    confidence: float | None
    finals: int
    wrong_finals: int
    word_errors: int | None
    order_right: bool | None
    command_right: bool | None
    """None where the file holds no command."""
    reason: str | None
    """Why there is no `final`: that of the most confident rejection."""


@dataclass(frozen=True)
class Measures:
    commands_right: float | None
    commands_right_interval: tuple[float, float] | None
    files_with_a_wrong_final: float
    commands: int
    """How many files hold one."""
    reasons: dict[str, int]
    """How many of those have no `final`, by reason."""
    wer: WordErrors | None
    accepted: float
    wrong_finals: float | None
    slot_accuracy: float | None
    accuracy_by_slot: dict[str, float]
    orders_right: float | None
    false_accepts_per_hour: float | None
    calibration: Reliability | None
    word_calibration: Reliability | None
    seconds: Seconds
    files: list[FileScore]


def _mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def _interval(outcomes: Sequence[bool]) -> tuple[float, float] | None:
    """Wilson's 95% interval of the share that is true."""
    from scipy.stats import binomtest

    if not outcomes:
        return None
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return float(low), float(high)


def aligned(said: Words, heard: Words) -> Iterator[tuple[int | None, int | None]]:
    """The places of each pair of words, with None opposite an insertion or a deletion."""
    for chunk in jiwer.process_words(" ".join(said), " ".join(heard)).alignments[0]:
        ours, theirs = (
            range(chunk.ref_start_idx, chunk.ref_end_idx),
            range(chunk.hyp_start_idx, chunk.hyp_end_idx),
        )
        yield from zip(ours or [None] * len(theirs), theirs or [None] * len(ours), strict=True)


def _pairs(said: Words, heard: Words) -> list[tuple[str, str]]:
    return [("" if i is None else said[i], "" if j is None else heard[j]) for i, j in aligned(said, heard)]


def _word_errors(files: Sequence[list[tuple[str, str]]]) -> WordErrors | None:
    if not files:
        return None
    counts = np.array([(sum(a != b for a, b in pairs), sum(bool(a) for a, _ in pairs)) for pairs in files]).T
    rng = np.random.default_rng(0)
    draws = (counts[:, rng.integers(len(files), size=len(files))].sum(axis=1) for _ in range(RESAMPLINGS))
    low, high = np.quantile([errors / words for errors, words in draws], [0.025, 0.975]).tolist()
    wrong = Counter(pair for pairs in files for pair in pairs if pair[0] != pair[1])
    errors, words = counts.sum(axis=1).tolist()
    deletions = sum(count for (_, heard), count in wrong.items() if not heard)
    insertions = sum(count for (said, _), count in wrong.items() if not said)
    confusions = [Confusion(*pair, count) for pair, count in wrong.most_common()]
    return WordErrors(
        errors / words, (low, high), words, errors - deletions - insertions, deletions, insertions, confusions
    )


def calibration(outcomes: Sequence[tuple[float, bool]]) -> Reliability | None:
    """From pairs of a confidence and whether it was right, in bins of equal width."""
    if not outcomes:
        return None
    table = np.array(outcomes, float)
    places = np.minimum(table[:, 0] * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    groups = [table[places == place] for place in np.unique(places)]
    bins = [Bin(float(group[:, 0].mean()), float(group[:, 1].mean()), len(group)) for group in groups]
    return Reliability(sum(abs(b.confidence - b.right) * b.count for b in bins) / len(table), bins)


def _interpreted(result: Result, grammar: Grammar) -> Result:
    """A rejection may come without the meaning of its text, but its confidence is of that meaning."""
    if isinstance(result, Rejected) and (meaning := grammar.interpret(result.text.split())):
        return msgspec.structs.replace(
            result, intent=meaning.intent, slots=meaning.slots, written=meaning.written
        )
    return result


class _Marked:
    """An attempt beside what was expected."""

    def __init__(self, attempt: Attempt, grammar: Grammar, extras: Extras) -> None:
        self.attempt = attempt
        self.expected = expected = Expected.of(attempt.reference.row, grammar, extras)
        finals, scored = attempt.finals, attempt.scored
        self.heard = tuple(word for result in scored for word in result.text.split())
        pairs = _pairs(expected.words, self.heard) if expected.words else []
        # To ignore talk that holds no command is no error.
        self.pairs = pairs if expected.commands or finals else []
        self.finals_right = [expected.is_met_by(final) for final in finals]
        in_turn = (
            list(zip(expected.commands, finals, strict=True)) if len(finals) == len(expected.commands) else []
        )
        self.right = bool(in_turn) and all(command.is_met_by(final) for command, final in in_turn)
        self.slots = [
            (name, bool(in_turn) and name in command.slots_held(finals[place]))
            for place, command in enumerate(expected.commands)
            for name in command.slots
        ]
        self.sentences = [
            (r.confidence, expected.is_met_by(_interpreted(r, grammar))) for r in scored if r.text
        ]
        confidences = [word.confidence for result in scored for word in result.words]
        self.words = list(zip(confidences, (a == b for a, b in pairs if b), strict=False))

    def summary(self) -> FileScore:
        reference, scored, expected = self.attempt.reference, self.attempt.scored, self.expected
        return FileScore(
            path=reference.name,
            said=" ".join(expected.words),
            labelled_slots=reference.row.slots,
            heard=" ".join(self.heard),
            slots={name: value for result in scored for name, value in result.slots.items()},
            confidence=min((result.confidence for result in scored), default=None),
            finals=len(self.finals_right),
            wrong_finals=self.finals_right.count(False),
            word_errors=sum(a != b for a, b in self.pairs) if self.pairs else None,
            order_right=all(held for _, held in self.slots) if self.slots else None,
            command_right=self.right if expected.commands else None,
            reason=UNHEARD if not scored else scored[0].reason if isinstance(scored[0], Rejected) else None,
        )


def measure(attempts: Sequence[Attempt], grammar: Grammar, extras: Extras = NO_EXTRAS) -> Measures:
    """Takes one attempt or more."""
    marked = [_Marked(attempt, grammar, extras) for attempt in attempts]
    files = [m.summary() for m in marked]
    slots = [slot for m in marked for slot in m.slots]
    names = Counter(name for name, _ in slots)
    held = Counter(name for name, right in slots if right)
    others = [m for m in marked if not m.expected.commands]
    right = [m.right for m in marked if m.expected.commands]
    hours = sum(m.attempt.seconds for m in others) / 3600
    return Measures(
        commands_right=_mean(right),
        commands_right_interval=_interval(right),
        files_with_a_wrong_final=sum(file.wrong_finals > 0 for file in files) / len(files),
        commands=len(right),
        reasons=dict(Counter(f.reason for f in files if f.reason and f.command_right is False).most_common()),
        wer=_word_errors([m.pairs for m in marked if m.pairs]),
        accepted=sum(file.finals > 0 for file in files) / len(files),
        wrong_finals=_mean([not right for m in marked for right in m.finals_right]),
        slot_accuracy=_mean([right for _, right in slots]),
        accuracy_by_slot={name: held[name] / count for name, count in names.items()},
        orders_right=_mean([file.order_right for file in files if file.order_right is not None]),
        false_accepts_per_hour=sum(m.finals_right.count(False) for m in others) / hours if others else None,
        calibration=calibration([outcome for m in marked for outcome in m.sentences]),
        word_calibration=calibration([outcome for m in marked for outcome in m.words]),
        seconds=round(sum(attempt.seconds for attempt in attempts), 3),
        files=files,
    )
