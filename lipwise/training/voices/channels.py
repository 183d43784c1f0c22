"""Makes a voice sound as it might on another day: other pitch, room, noise, processing and microphone.

It works on band powers, which saves filtering the sound and analysing it again for each example.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from lipwise.corpus.augment import pick
from lipwise.features.mfcc import dct_basis
from lipwise.features.voice import BAND_HERTZ, BANDS, levels
from lipwise.media.stream import Decibels
from lipwise.numeric import Floats

_ENVELOPE_CEPSTRA = 17  # The harmonics of voices up to about 300 Hz lie above these.
_PITCH_RATIOS = np.exp(np.linspace(-0.15, 0.15, 15))
_BAND_NUMBERS = np.arange(BANDS, dtype=np.float32)


def _gain(rng: Generator, least: Decibels, most: Decibels) -> float:
    return float(10 ** (rng.uniform(least, most) / 10))


def _ripple(rng: Generator, depth: Decibels, terms: int) -> Floats:
    """A random frequency response whose finer terms are weaker."""
    amounts = rng.standard_normal(terms) / np.arange(1, terms + 1) ** 0.7
    return np.asarray(np.exp(dct_basis(BANDS, terms + 1)[:, 1:] @ amounts * depth), np.float32)


def _pitch_shift(ratio: float) -> Floats:
    """The matrix that moves a log spectrum's harmonics and leaves its envelope."""
    envelope = dct_basis(BANDS, _ENVELOPE_CEPSTRA) @ dct_basis(BANDS, _ENVELOPE_CEPSTRA).T
    warp = np.array([np.interp(BAND_HERTZ / ratio, BAND_HERTZ, band) for band in np.eye(BANDS)])
    return np.asarray(envelope + (np.eye(BANDS) - envelope) @ warp, np.float32)


def looped_excerpt(powers: Floats, length: int, rng: Generator) -> Floats:
    start = int(rng.integers(max(1, len(powers) - length) if len(powers) > 2 * length else len(powers)))
    return np.take(powers, np.arange(start, start + length), axis=0, mode="wrap")


class Channels:
    """`recordings` are band powers with their pauses: they lend their room tone, and make babble."""

    def __init__(self, recordings: Sequence[Floats], rng: Generator) -> None:
        self._rng = rng
        self._recordings = recordings
        pauses = (powers[levels(powers) <= np.percentile(levels(powers), 12)] for powers in recordings)
        self._room_tones = [pause for pause in pauses if len(pause) > 20]
        self._speckle = rng.standard_gamma(2, (20_000, BANDS), np.float32) / 2
        self._pitch_shifts = [_pitch_shift(ratio) for ratio in _PITCH_RATIOS]

    def _add(self, powers: Floats, noise: Floats, least: Decibels, most: Decibels) -> Floats:
        return powers + noise * float(_gain(self._rng, least, most) * powers.mean() / (noise.mean() + 1e-20))

    def _add_noises(self, powers: Floats) -> Floats:
        rng, length = self._rng, len(powers)
        if self._room_tones and rng.random() < 0.5:
            powers = self._add(powers, looped_excerpt(pick(self._room_tones, rng), length, rng), -30, -10)
        if rng.random() < 0.4:
            colour = _ripple(rng, 8, 8) * np.exp(_BAND_NUMBERS / BANDS * rng.uniform(-2, 5))
            powers = self._add(powers, colour * looped_excerpt(self._speckle, length, rng), -35, -5)
        if rng.random() < 0.15:
            talkers = [looped_excerpt(pick(self._recordings, rng), length, rng) for _ in range(4)]
            babble = np.sum([talker / (talker.mean() + 1e-20) for talker in talkers], axis=0)
            powers = self._add(powers, babble, -20, -5)
        return powers

    def _microphone(self) -> Floats:
        rng = self._rng
        response = _ripple(rng, rng.uniform(1.5, 7.5), 30)
        response *= np.exp(rng.uniform(0, 0.46) * rng.standard_normal(BANDS, np.float32))
        if rng.random() < 0.3:
            response /= 1 + np.exp((_BAND_NUMBERS - rng.uniform(62, BANDS)) * rng.uniform(0.5, 2))
        if rng.random() < 0.3:
            response /= 1 + np.exp(np.maximum(rng.uniform(0, 7) - _BAND_NUMBERS, -20) * rng.uniform(0.5, 1.5))
        return response

    def apply(self, powers: Floats) -> Floats:
        rng = self._rng
        if rng.random() < 0.5:
            powers = np.exp(np.log(powers + 1e-12) @ pick(self._pitch_shifts, rng))
        if rng.random() < 0.4:  # a compressor or an expander
            level = powers.sum(axis=1, keepdims=True)
            powers = powers * (level / level.mean() + 0.02) ** rng.uniform(-0.5, 0.3)
        if rng.random() < 0.6:  # a room that takes 0.1 to 0.7 s to fall by 60 dB
            decay = 10 ** (-0.06 / rng.uniform(0.1, 0.7))
            echo = lfilter([0, 1 - decay], [1, -decay], powers, axis=0).astype(np.float32)
            powers = powers + echo * _gain(rng, -12, 5) * looped_excerpt(self._speckle, len(powers), rng)
        powers = self._add_noises(powers)
        if rng.random() < 0.3:  # noise suppression
            gate = powers.mean(axis=0) * _gain(rng, -30, -12) + 1e-20
            powers = powers * np.maximum(powers / (powers + gate), 0.1) ** 2
        return powers * self._microphone()
