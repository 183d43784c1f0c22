"""Online mel spectra and cepstra, framed and windowed as Kaldi does."""

from functools import cache

import numpy as np

from lipwise.media.stream import SAMPLE_RATE, Samples
from lipwise.numeric import Floats, Ints, compiled
from lipwise.products import affine

WINDOW: Samples = 400
HOP: Samples = 160
BANDS = 40
LOWEST_HZ, HIGHEST_HZ = 60.0, 7600.0
_FFT_SIZE = 512
_PREEMPHASIS = np.float32(0.97)
_TAPER = (np.hanning(WINDOW) ** 0.85).astype(np.float32)


def _mel(hertz: Floats) -> Floats:
    return np.asarray(1127.0 * np.log1p(hertz / 700.0))


@cache
def _filters(bands: int) -> tuple[Floats, Ints, Ints]:
    """Triangles (bands, bins), with each one's first and past-the-last bin."""
    lowest, highest = _mel(np.array([LOWEST_HZ, HIGHEST_HZ]))
    edges = np.linspace(lowest, highest, bands + 2)
    bins = _mel(np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE))
    weights = np.maximum(1 - np.abs(bins - edges[1:-1, None]) / (edges[1] - edges[0]), 0)
    first = np.argmax(weights > 0, axis=1)
    return weights.astype(np.float32), first, first + (weights > 0).sum(axis=1)


@compiled
def _cut(samples: Floats, hop: int, taper: Floats, frames: Floats) -> None:
    for t in range(len(frames)):
        piece, frame = samples[t * hop : t * hop + WINDOW], frames[t]
        total = 0.0
        for i in range(WINDOW):
            total += piece[i]
        offset = np.float32(total / WINDOW) * (np.float32(1) - _PREEMPHASIS)
        for i in range(WINDOW - 1):
            frame[i + 1] = (piece[i + 1] - _PREEMPHASIS * piece[i] - offset) * taper[i + 1]


@compiled
def _pool(spectra: Floats, weights: Floats, first: Ints, last: Ints, out: Floats) -> None:
    """`spectra` holds real and imaginary parts in turn."""
    for t in range(len(spectra)):
        for band in range(len(first)):
            total = np.float32(0)
            for k in range(np.uint64(first[band]), np.uint64(last[band])):
                real, imaginary = spectra[t, k + k], spectra[t, k + k + np.uint64(1)]
                total += weights[band, k] * (real * real + imaginary * imaginary)
            out[t, band] = total


class MelSpectrum:
    """Band powers of a stream. Frame i covers `WINDOW` samples from sample i * hop."""

    def __init__(self, hop: Samples = HOP, bands: int = BANDS) -> None:
        self._hop = hop
        self._bands = bands
        self._unused: Floats = np.zeros(0, np.float32)

    def push(self, samples: Floats) -> Floats:
        """The frames that `samples` complete: (frames, bands)."""
        samples = np.concatenate([self._unused, samples], dtype=np.float32)
        count = max(0, (len(samples) - WINDOW) // self._hop + 1)
        self._unused = samples[count * self._hop :].copy()
        frames = np.zeros((count, _FFT_SIZE), np.float32)
        _cut(samples, self._hop, _TAPER, frames)
        # With any other `norm`, numpy's scale factor makes it work in double precision.
        spectra = np.fft.rfft(frames, norm="forward").view(np.float32)
        powers = np.empty((count, self._bands), np.float32)
        _pool(spectra, *_filters(self._bands), powers)
        powers *= _FFT_SIZE**2
        return powers


@cache
def dct_basis(size: int, count: int) -> Floats:
    """The first `count` orthonormal DCT-II vectors, as the columns of (size, count)."""
    basis = np.cos(np.pi / size * np.outer(np.arange(size) + 0.5, np.arange(count))) * np.sqrt(2 / size)
    basis[:, 0] /= np.sqrt(2)
    return np.asarray(basis, np.float32)


def cepstra(powers: Floats, count: int) -> Floats:
    """MFCCs (frames, count) of positive band powers (frames, bands)."""
    return affine(np.log(powers), dct_basis(powers.shape[1], count), np.zeros(count, np.float32))
