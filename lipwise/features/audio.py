"""The audio front end that every model shares: level-free MFCCs and their exponential deltas."""

import math
from typing import Annotated, Literal

import msgspec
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
_RECENT_DECAY = 10 ** (-72 * FRAME_SECONDS / 10)  # 72 dB a second

_Seconds = Annotated[float, msgspec.Meta(ge=0.001, le=10)]


class FeatureSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Stored with a model, and used when it loads. A literal is the only value that Lipwise supports."""

    sample_rate: Literal[16_000] = 16_000
    window: Literal[400] = 400
    hop: Literal[160] = 160
    bands: Literal[40] = 40
    statics: Literal[32] = 32
    delta_time_constants: tuple[_Seconds, _Seconds, _Seconds, _Seconds] = TIME_CONSTANTS
    headroom: Annotated[float, msgspec.Meta(ge=0, le=200)] = 200.0
    """Decibels by which the peak may stand over the latest sound. It is what lets go of a bang."""


DEFAULT_FEATURES = FeatureSettings(headroom=24.0)


@compiled
def _normalise(powers: Floats, headroom: float, trackers: Floats, heights: Floats, levels: Floats) -> None:
    """Divide by the peak level, in place. `trackers` carries the levels from one block to the next."""
    peak, floor, smooth, recent = trackers[0], trackers[1], trackers[2], trackers[3]
    for t in range(len(powers)):
        level = 0.0
        for band in range(_TELEPHONE_BANDS[0], _TELEPHONE_BANDS[1]):
            level += powers[t, band]
        smooth = level if peak == 0 else 0.5 * (smooth + level)
        floor = smooth if peak == 0 else min(smooth, floor * _FLOOR_RISE)
        recent = max(level, recent * _RECENT_DECAY, _QUIETEST_PEAK)
        peak = max(level, min(peak * _PEAK_DECAY, recent * headroom), _QUIETEST_PEAK)
        floor = max(floor, peak * _DEEPEST_FLOOR)
        heights[t] = math.log1p(level / floor)
        levels[t] = level
        for band in range(BANDS):
            powers[t, band] = powers[t, band] / peak + _BAND_FLOOR
    trackers[0], trackers[1], trackers[2], trackers[3] = peak, floor, smooth, recent


class AudioFrontEnd:
    """Sound in, one frame per 10 ms out. A change of gain changes nothing, from the first frame on."""

    def __init__(self, settings: FeatureSettings = DEFAULT_FEATURES) -> None:
        self._spectrum = MelSpectrum()
        self._headroom, self._trackers = 10 ** (settings.headroom / 10), np.zeros(4)
        self._deltas = [ExponentialDelta(STATICS, c, FRAME_SECONDS) for c in settings.delta_time_constants]

    def push(self, samples: Floats) -> Floats:
        """(frames, `DIMENSIONS`): the statics, then their delta at each time constant."""
        return self.push_with_levels(samples)[0]

    def push_with_levels(self, samples: Floats) -> tuple[Floats, Floats]:
        """The frames, and the power that each had before it was normalised."""
        powers = self._spectrum.push(samples)
        heights, levels = np.empty((2, len(powers)), np.float32)
        _normalise(powers, self._headroom, self._trackers, heights, levels)
        statics = cepstra(powers, STATICS)
        statics[:, HEIGHT] = heights
        return np.concatenate([statics, *(delta.push(statics) for delta in self._deltas)], axis=1), levels


def columns(cepstra_kept: int, groups: tuple[int, ...]) -> Ints:
    """Where the first cepstra and the height lie in a frame. Group 0 is the statics, 1 on the deltas."""
    within = np.append(np.arange(cepstra_kept), HEIGHT)
    return np.concatenate([group * STATICS + within for group in groups])
