"""Stream weights that follow each stream's reliability, and the weighted sum (SRFC paper, eq. 7)."""

import math

import numpy as np

from lipwise.features.deltas import ExponentialDelta
from lipwise.media.stream import Seconds
from lipwise.models.units import SILENCE
from lipwise.models.visual.stream import COMING_MOTION, MOTION, QUALITY, STRANGENESS
from lipwise.numeric import Floats, compiled

SHARPNESS = 2.0
"""Both streams' scores are about half of true log likelihoods."""
_GUARDED = 1.3
_LEAST_AGREEMENT = 0.3
_NOISY, _QUIET = 5.0, 7.0
"""How far speech rises over the noise floor, in nats."""
_ALONE, _IN_COMPANY = 3.5, 5.0
"""The same for what is heard while the mouth is silent."""
_DOUBTFUL, SURE = 0.6, 0.9
"""Probabilities that a face is the one heard."""
MOVING = 0.03
"""A mouth whose motion stays below this is still."""
_FROZEN = 0.001
"""Less than any camera's noise: the picture is being repeated."""
_MOTION_HALF_LIFE: Seconds = 0.5
_PEAK_HALF_LIFE: Seconds = 2.0
_FAMILIAR, _STRANGE = 1.2, 1.9
_POOR_TRACKING, _GOOD_TRACKING = 0.2, 0.5
_CUE_TIME_CONSTANTS = (0.15, 0.6)
_INSTANT_CUES = 7
CUES = _INSTANT_CUES * (1 + len(_CUE_TIME_CONSTANTS))


@compiled
def _hold_peaks(values: Floats, decay: float, peak: Floats) -> None:
    """In place. `peak` carries over from one block to the next."""
    for t in range(len(values)):
        peak[0] = values[t] = max(values[t], peak[0] * decay)


def posteriors(scores: Floats) -> Floats:
    shares = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -25))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def state_posteriors(audio: Floats) -> Floats:
    """Softer than the truth, so that a voice under another still shows. Silence gets a tenth of the prior."""
    sharp = _GUARDED * audio
    sharp[:, SILENCE] += math.log(audio.shape[1] / 10)
    return posteriors(sharp)


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return np.clip((values - low) / (high - low), 0, 1)


class Cues:
    """What the weights are learned from: the noise level, each stream's dispersion, and their agreement."""

    def __init__(self, step: Seconds) -> None:
        self._decay, self._peak = 0.5 ** (step / _PEAK_HALF_LIFE), np.zeros(1, np.float32)
        self._deltas = [ExponentialDelta(_INSTANT_CUES, constant, step) for constant in _CUE_TIME_CONSTANTS]

    def push(self, audio: Floats, heights: Floats, lips: Floats) -> Floats:
        heard, seen, peaks = posteriors(audio), posteriors(lips), heights.copy()
        _hold_peaks(peaks, self._decay, self._peak)
        shares: list[Floats] = [
            (heard * heard).sum(axis=1),
            (seen * seen).sum(axis=1),
            (heard * seen).sum(axis=1),
        ]
        # Where the streams plainly differ, a fitted weighting would blame the sound. `Synchrony` judges that.
        shares[2] = np.maximum(shares[2], _LEAST_AGREEMENT * np.sqrt(shares[0] * shares[1]))
        shares += [heard[:, SILENCE], seen[:, SILENCE]]
        now = np.column_stack([heights, peaks, *(np.log(share + 1e-5) for share in shares)])
        return np.hstack([now, *(now - delta.push(now) for delta in self._deltas)])


class Quietness:
    """From 0 to 1: how far speech has lately risen over the noise."""

    def __init__(self, step: Seconds) -> None:
        self._decay, self._peak = 0.5 ** (step / _PEAK_HALF_LIFE), np.zeros(1, np.float32)

    def push(self, heights: Floats) -> Floats:
        peaks = heights.copy()
        _hold_peaks(peaks, self._decay, self._peak)
        return _ramp(peaks, _NOISY, _QUIET)


class Solitude:
    """From 0 to 1: how little has lately been heard over the noise while the mouth was silent."""

    def __init__(self, step: Seconds) -> None:
        self._deltas = ExponentialDelta(2, 1.0, step)

    def push(self, heights: Floats, speaking: Floats) -> Floats:
        now = (1 - speaking[:, None]) * np.column_stack([heights, np.ones_like(heights)])
        weighted, weight = (now - self._deltas.push(now)).T
        return _ramp(weighted / (weight + 1e-3), _IN_COMPANY, _ALONE)


class Visibility:
    """From 0 to 1: whether a mouth is well tracked and has moved, and whether it is like its model's."""

    def __init__(self, step: Seconds) -> None:
        self._decay = 0.5 ** (step / _MOTION_HALF_LIFE)
        self._peak = np.zeros(1, np.float32)
        self._strangeness = ExponentialDelta(1, 0.3, step)

    def push(self, signs: Floats) -> tuple[Floats, Floats]:
        motion = np.maximum(signs[:, MOTION], signs[:, COMING_MOTION])
        alive = _ramp(motion, _FROZEN, 2 * _FROZEN)
        _hold_peaks(motion, self._decay, self._peak)
        strange = np.minimum(signs[:, STRANGENESS, None], 2 * _STRANGE)
        strange = (strange - self._strangeness.push(strange))[:, 0]
        tracked = _ramp(signs[:, QUALITY], _POOR_TRACKING, _GOOD_TRACKING)
        return tracked * alive * _ramp(motion, MOVING / 2, MOVING), _ramp(strange, _STRANGE, _FAMILIAR)


def is_familiar(signs: Floats) -> bool:
    return float(np.median(signs[:, STRANGENESS])) < math.sqrt(_FAMILIAR * _STRANGE)


def doubt(trust: Floats) -> Floats:
    """From 0 to 1."""
    return _ramp(trust, SURE, _DOUBTFUL)


def fuse(audio: Floats, lips: Floats, audio_weights: Floats) -> Floats:
    return np.asarray(audio_weights[:, None] * audio + (1 - audio_weights)[:, None] * lips)
