"""What the speaker models see of a few seconds of sound. Neither gain nor a steady filter changes it much."""

import numpy as np

from lipwise.features.mfcc import HIGHEST_HZ, HOP, LOWEST_HZ, MelSpectrum, cepstra
from lipwise.media.stream import Samples
from lipwise.numeric import Flags, Floats

BANDS = 80
CEPSTRA = 20
"""Higher ones follow the pitch and the microphone, which both change from day to day."""
BAND_HERTZ = 700 * (np.geomspace(1 + LOWEST_HZ / 700, 1 + HIGHEST_HZ / 700, BANDS + 2)[1:-1] - 1)

_LEVEL_BANDS = slice(4, 56)  # about 170 to 3,700 Hz
_PEAK_FRAMES = 15  # The peak is the level that this many 10 ms frames reach, so a click is not one.
_RANGE = 10**-3.5  # of the peak
_ABOVE_FLOOR = 3.0
_QUIETEST_PEAK = 1e-7  # a few times 16-bit rounding noise


def band_powers(sound: Floats, hop: Samples = HOP) -> Floats:
    """(frames, `BANDS`)"""
    return MelSpectrum(hop, BANDS).push(sound)


def levels(powers: Floats) -> Floats:
    return np.asarray(powers[:, _LEVEL_BANDS].sum(axis=1))


def speech_frames(powers: Floats, hop: Samples = HOP) -> Flags:
    """The frames that stand out from the quietest ones, and 20 ms either side. Steady noise has none."""
    density = HOP // hop
    level = levels(powers)
    if len(level) <= _PEAK_FRAMES * density:
        return np.zeros(len(level), np.bool_)
    ordered = np.sort(level)
    floor, peak = ordered[len(level) // 20], ordered[-_PEAK_FRAMES * density]
    if peak < max(_ABOVE_FLOOR * floor, _QUIETEST_PEAK):
        return np.zeros(len(level), np.bool_)
    loud = level > max(_RANGE * peak, min(_ABOVE_FLOOR * floor, max(0.1 * peak, 1.5 * floor)))
    return np.convolve(loud, np.ones(4 * density + 1), "same") > 0


def network_input(powers: Floats) -> Floats:
    """Each band's fourth root over its own mean. Unlike a logarithm, the root plays down noise and echo."""
    roots = np.sqrt(np.sqrt(powers + powers.mean(axis=0) * 1e-4 + (powers.mean() * 1e-7 + 1e-30)))
    return np.asarray(1.5 * (roots / roots.mean(axis=0) - 1))


def cepstral_frames(powers: Floats, speech: Flags, hop: Samples = HOP, count: int = CEPSTRA) -> Floats:
    """The speech frames' cepstra and their slopes over 40 ms, less their mean: (frames, 2 * count)."""
    statics = cepstra(powers / levels(powers).max() + 5e-7, count)
    step = HOP // hop
    at = np.flatnonzero(speech)
    before2, before, after, after2 = (
        statics[np.clip(at + lag * step, 0, len(statics) - 1)] for lag in (-2, -1, 1, 2)
    )
    frames = np.concatenate([statics[at], (2 * (after2 - before2) + after - before) / 10], axis=1)
    return np.asarray(frames - frames.mean(axis=0))
