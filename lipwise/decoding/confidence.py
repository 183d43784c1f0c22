"""The evidence that a sentence, and each of its words, is what was said, and the map to a probability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwise.decoding.rivals import LEAST_ODDS, RivalOdds
from lipwise.decoding.search import Hypothesis, Spoken
from lipwise.media.stream import Seconds
from lipwise.models import storage
from lipwise.models.layers import Projection, logistic
from lipwise.numeric import Flags, Floats, Ints

CALIBRATIONS = Path(__file__).parents[1] / "data" / "confidence"
SENTENCE_EVIDENCE = {
    "worst stretch": -1, "worst word": -1, "most squeezed word": 1, "brevity": -1, "doubt": -1, "lead": 1,
    "any rival": -1, "swapped": -1, "added within": -1, "added before": -1, "added after": -1, "left out": -1,
    "own speech before": -1, "own speech within": -1, "own speech after": -1, "speech after": -1,
    "length": 0, "many words": 0, "pace": 0,
    "unlike silence": 0, "noise floor": 0, "earlier talk": 0, "blur": 0,
}  # fmt: skip
"""In order, with whether more of each speaks for the sentence (1), against it (-1), or sets the scene (0)."""
WORD_EVIDENCE = {"fit": 1, "lead": 1, "length": 0, "sentence": 1}
SURELY_SPEECH = 4.0
"""Nats by which silence falls short of the background."""
WIDEST_LOG_WEIGHT = 1.5
_SAFE_LEAD, _WIDEST_LEAD = 8.0, 15.0
_FORGIVEN = 1.0
"""Nats a step by which a right word may fall short of the background."""
_WORD_SECONDS: Seconds = 0.8
"""A sentence shorter than this could well be a scrap of other talk."""
_MANY_WORDS = 8
"""People seldom come within one word of so long a command without meaning it."""


@dataclass(frozen=True)
class Objections:
    """Log odds are a ceiling less one rectified objection for each kind of evidence, weighted by the scene.

    So worse evidence can only lower the confidence, however far it lies from any that was fitted.
    """

    ceiling: Floats
    strength: Projection
    log_weight: Projection

    def probability(self, evidence: Floats) -> Floats:
        weights = np.exp(self.log_weight(evidence).clip(-WIDEST_LOG_WEIGHT, WIDEST_LOG_WEIGHT))
        return logistic(self.ceiling - (np.maximum(self.strength(evidence), 0) * weights).sum(axis=1))


@dataclass(frozen=True)
class Calibration:
    sentence: Objections
    word: Objections


@cache
def bundled_calibration(name: str) -> Calibration:
    return storage.rebuild(Calibration, storage.load(CALIBRATIONS / name, str)[1])


class Aligned(NamedTuple):
    """A sentence aligned with true silence only, and the steps around it. Arrays have a row for each step."""

    spans: list[slice]
    states: Ints
    """How many each word has."""
    misfit: Floats
    """Nats by which the aligned state falls short of the background."""
    speech: Floats
    """The same for silence."""
    own: Floats
    """How surely any speech there is the sentence's own speaker's."""
    loudness: Floats
    """Power, as a share of the sentence's peak."""
    earlier_talk: float
    """Steps of a farther voice before all these."""
    blur: float
    """The mean log of how many states score nearly best. Noise and echo raise it, whatever is said."""
    needed: Flags
    """For each word, false if it is an article, which may be slurred to nothing."""


def lead(own: float, others: Sequence[float]) -> float:
    """The log odds of a score against other scores."""
    against = sum(math.exp(min(other - own, _WIDEST_LEAD)) for other in others)
    return -math.log(against + math.exp(-_WIDEST_LEAD))


def _worst_stretch(misfit: Floats) -> float:
    """The largest sum over any run of steps."""
    sums = np.append(0, np.cumsum(misfit - _FORGIVEN))
    return float((sums - np.minimum.accumulate(sums)).max())


def sentence_evidence(aligned: Aligned, odds: RivalOdds, ahead: float, step: Seconds) -> Floats:
    """`ahead` is the log odds against the grammar's other meanings."""
    spans, misfit = aligned.spans, aligned.misfit
    start, end = spans[0].start, spans[-1].stop
    lengths = np.array([span.stop - span.start for span in spans])
    misfits = np.array([misfit[span].sum() for span in spans])
    speech = np.clip(aligned.speech / SURELY_SPEECH, 0, 3)
    stray = np.minimum(speech, 1) * step / 0.03
    for span in spans:
        stray[span] = 0
    own, seconds = stray * aligned.own, float(lengths.sum()) * step
    needed = aligned.needed | ~aligned.needed.any()

    def against(rivals: Floats) -> float:
        return math.asinh(math.log(rivals.sum() + math.exp(LEAST_ODDS)) / 3)

    return np.array([[
        math.log1p(_worst_stretch(misfit[start:end]) / 2),
        math.asinh((misfits / np.sqrt(lengths * step))[needed].max() / 10),
        np.log((lengths + 4) / (aligned.states + 4))[needed].min(),
        1 / (1 + (seconds / _WORD_SECONDS) ** 4),
        math.log1p(math.exp(-ahead)),
        min(ahead, _SAFE_LEAD),
        against(np.concatenate([odds.swapped, odds.added, odds.left_out])),
        against(odds.swapped),
        against(odds.added[1:-1]),
        against(odds.added[:1]),
        against(odds.added[-1:]),
        against(odds.left_out),
        math.log1p(own[:start].sum()),
        math.log1p(own[start:end].sum()),
        math.log1p(own[end:].sum()),
        float(stray[end:].sum()) / max(1, len(stray) - end),
        math.log(seconds),
        1 / (1 + (_MANY_WORDS / len(spans)) ** 6),
        math.log(lengths.sum() / aligned.states.sum()),
        sum(speech[span].sum() for span in spans) / lengths.sum(),
        math.log(np.sort(aligned.loudness)[len(misfit) // 8] + 1e-4),
        math.tanh(aligned.earlier_talk * step / 0.2),
        aligned.blur,
    ]], np.float32)  # fmt: skip


def word_evidence(sentences: Sequence[Hypothesis], confidence: float, step: Seconds) -> Floats:
    def agrees(rival: Hypothesis, word: Spoken) -> bool:
        return any(w.word == word.word and w.start < word.end and word.start < w.end for w in rival.words)

    best, odds = sentences[0], math.log((confidence + 1e-4) / (1 - confidence + 1e-4))
    rows = []
    for word in best.words:
        length = (word.end - word.start) * step
        ahead = lead(best.score, [rival.score for rival in sentences[1:] if not agrees(rival, word)])
        # The root makes chance move the fit as much in a short word as in a long one.
        rows.append(
            [math.asinh(word.fit / math.sqrt(length) / 10), math.asinh(ahead), math.log(length), odds]
        )
    return np.array(rows, np.float32)
