"""The audio front end that every model shares: level-free MFCCs and their exponential deltas."""

import math

import numpy as np

from lipwise.features.deltas import ExponentialDelta
from lipwise.features.mfcc import BANDS, HOP, MelSpectrum, cepstra
from lipwise.media.stream import SAMPLE_RATE
from lipwise.numeric import Floats, Ints, compiled

FRAME_SECONDS = HOP / SAMPLE_RATE
STATICS = 32
"""31 cepstra, then the frame's height above the noise floor."""
HEIGHT = STATICS - 1
TIME_CONSTANTS = (0.01, 0.03, 0.12, 1.0)
"""The slowest delta is a causal cepstral mean subtraction."""
DIMENSIONS = STATICS * (1 + len(TIME_CONSTANTS))

_TELEPHONE_BANDS = (3, 28)  # Level is measured here, so that narrow-band sound has the same level.
_PEAK_DECAY = 10 ** (-6 * FRAME_SECONDS / 10)  # 6 dB a second
_FLOOR_RISE = 10 ** (4 * FRAME_SECONDS / 10)  # 4 dB a second
_DEEPEST_FLOOR = 1e-5  # of the peak
_BAND_FLOOR = 3e-7  # of the peak: hides what codecs and dither do to near silence
_QUIETEST_PEAK = 1e-9  # below 16-bit rounding noise


@compiled
def _normalise(powers: Floats, trackers: Floats, heights: Floats, levels: Floats) -> None:
    """Divide by the recent peak level, in place. `trackers` holds peak, floor and smoothed level."""
    peak, floor, smooth = trackers[0], trackers[1], trackers[2]
    for t in range(len(powers)):
        level = 0.0
        for band in range(_TELEPHONE_BANDS[0], _TELEPHONE_BANDS[1]):
            level += powers[t, band]
        smooth = level if peak == 0 else 0.5 * (smooth + level)
        floor = smooth if peak == 0 else min(smooth, floor * _FLOOR_RISE)
        peak = max(level, peak * _PEAK_DECAY, _QUIETEST_PEAK)
        floor = max(floor, peak * _DEEPEST_FLOOR)
        heights[t] = math.log1p(level / floor)
        levels[t] = level
        for band in range(BANDS):
            powers[t, band] = powers[t, band] / peak + _BAND_FLOOR
    trackers[0], trackers[1], trackers[2] = peak, floor, smooth


class AudioFrontEnd:
    """Sound in, one frame per 10 ms out. A change of gain changes nothing, from the first frame on."""

    def __init__(self) -> None:
        self._spectrum = MelSpectrum()
        self._trackers = np.zeros(3)
        self._deltas = [ExponentialDelta(STATICS, constant, FRAME_SECONDS) for constant in TIME_CONSTANTS]

    def push(self, samples: Floats) -> Floats:
        """(frames, `DIMENSIONS`): the statics, then their delta at each of `TIME_CONSTANTS`."""
        return self.push_with_levels(samples)[0]

    def push_with_levels(self, samples: Floats) -> tuple[Floats, Floats]:
        """The frames, and the power that each had before it was normalised."""
        powers = self._spectrum.push(samples)
        heights, levels = np.empty((2, len(powers)), np.float32)
        _normalise(powers, self._trackers, heights, levels)
        statics = cepstra(powers, STATICS)
        statics[:, HEIGHT] = heights
        return np.concatenate([statics, *(delta.push(statics) for delta in self._deltas)], axis=1), levels


def columns(cepstra_kept: int, groups: tuple[int, ...]) -> Ints:
    """Where the first cepstra and the height lie in a frame. Group 0 is the statics, 1 on the deltas."""
    within = np.append(np.arange(cepstra_kept), HEIGHT)
    return np.concatenate([group * STATICS + within for group in groups])
