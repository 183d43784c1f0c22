"""The evidence that a sentence, and each of its words, is what was said. A model maps it to a probability."""

import math
from collections.abc import Sequence

import numpy as np

from lipwise.decoding.search import Hypothesis, Spoken
from lipwise.media.stream import Seconds
from lipwise.models.layers import Layers, run_layers
from lipwise.numeric import Floats

SENTENCE_EVIDENCE = {
    "fit": 1, "worst word's fit": 1, "lead": 1, "doubt": -1, "stray before": -1, "stray within": -1,
    "stray after": -1, "length": 0, "unlike silence": 0, "least unlike silence": 1,
    "lead over the unfinished": 1, "brevity": 0, "room for the most squeezed word": 1,
}  # fmt: skip
"""In order, with whether more of each speaks for the sentence (1), against it (-1) or either way (0)."""
WORD_EVIDENCE = {"fit": 1, "lead": 1, "length": 0, "sentence": 1}
LOOK_BACK: Seconds = 0.5
"""Speech this close before a command counts against it."""
_WIDEST_LEAD = 15.0
_WORD_SECONDS: Seconds = 0.8
"""A sentence shorter than this could well be a scrap of other talk."""
_SPEECH_CAP = 4.0  # nats below the background at which a step is surely not silence


def probability(calibration: Layers, evidence: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(run_layers(calibration, evidence)[:, 0], -30, 30))))


def _lead(own: float, others: Sequence[float]) -> float:
    """The log odds of a score against other scores."""
    against = sum(math.exp(min(other - own, _WIDEST_LEAD)) for other in others)
    return -math.log(against + math.exp(-_WIDEST_LEAD))


def _word_fit(word: Spoken, step: Seconds) -> float:
    """Scaled so that chance moves it as much in a short word as in a long one."""
    return word.fit / math.sqrt((word.end - word.start) * step) / 10


def sentence_evidence(
    best: Hypothesis,
    rivals: Sequence[float],
    unfinished: float,
    states: Sequence[int],
    silences: Floats,
    levels: Floats,
    first: int,
    step: Seconds,
) -> Floats:
    """`states` counts each word's. `silences` and `levels` run from step `first` to the present."""
    words = best.words
    spans = [slice(word.start - first, word.end - first) for word in words]
    lengths = [word.end - word.start for word in words]
    speech = np.clip(-silences, 0, 3 * _SPEECH_CAP)
    unlike_silence = [float(speech[span].sum()) for span in spans]
    # Speech well below the command's level is the room's, not the speaker's.
    level = sum(float(levels[span].sum()) for span in spans) / sum(lengths)
    stray = np.minimum(speech / _SPEECH_CAP, 1) * levels / (levels + 0.1 * level + 1e-20)
    for span in spans:
        stray[span] = 0
    start, end = spans[0].start, spans[-1].stop
    lead = _lead(best.score, rivals)
    return np.array([[
        math.asinh(sum(word.fit for word in words) / sum(lengths) / step / 10),
        math.asinh(min(_word_fit(word, step) for word in words)),
        math.asinh(lead),
        math.log1p(math.exp(-lead)),
        math.log1p(float(stray[:start].sum()) * step * 30),
        math.log1p(float(stray[start:end].sum()) * step * 30),
        float(stray[end:].sum()) / max(1, len(stray) - end),
        math.log(sum(lengths) * step),
        sum(unlike_silence) / sum(lengths) / _SPEECH_CAP,
        min(total / length for total, length in zip(unlike_silence, lengths, strict=True)) / _SPEECH_CAP,
        math.asinh(_lead(best.score, [unfinished])),
        1 / (1 + (sum(lengths) * step / _WORD_SECONDS) ** 4),
        min(math.log((length + 4) / (count + 4)) for length, count in zip(lengths, states, strict=True)),
    ]], np.float32)  # fmt: skip


def word_evidence(sentences: Sequence[Hypothesis], confidence: float, step: Seconds) -> Floats:
    def agrees(rival: Hypothesis, word: Spoken) -> bool:
        return any(w.word == word.word and w.start < word.end and word.start < w.end for w in rival.words)

    best, odds = sentences[0], math.log((confidence + 1e-4) / (1 - confidence + 1e-4))
    rows = []
    for word in best.words:
        length = (word.end - word.start) * step
        lead = _lead(best.score, [rival.score for rival in sentences[1:] if not agrees(rival, word)])
        rows.append([math.asinh(_word_fit(word, step)), math.asinh(lead), math.log(length), odds])
    return np.array(rows, np.float32)
