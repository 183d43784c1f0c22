"""The visual front end: DCTs of the mouth and their exponential deltas, on the audio's clock."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise, starmap

import numpy as np

from lipwise.features.deltas import ExponentialDelta
from lipwise.features.mfcc import HOP, WINDOW
from lipwise.media.stream import MOUTH_SHAPE, SAMPLE_RATE, Mouth, Samples, to_samples
from lipwise.numeric import Floats, Ints, Pixels
from lipwise.products import affine

MOUTH_CENTRE, MOUTH_WIDTH = 0.03j, 0.43
"""Of the crop, in face widths from between the lips."""
_FACE = np.array([[-0.42, -0.75], [0.42, -0.75], [0.42, 0.3], [-0.42, 0.3]])
"""From the top of the forehead to the chin, in the same units."""
STATICS = 96
TIME_CONSTANTS = (0.12, 1.0)
DIMENSIONS = STATICS * (1 + len(TIME_CONSTANTS))
THUMBNAIL = (MOUTH_SHAPE[0] // 2, MOUTH_SHAPE[1] // 2)
WITH_THUMBNAIL = STATICS + THUMBNAIL[0] * THUMBNAIL[1]
WAIT: Samples = to_samples(0.045)
"""How long a step waits for the picture after it. Without one it takes the picture before."""
_STALE: Samples = to_samples(0.25)
_LEAST_CONTRAST = 2.0  # grey levels
_COARSE = 32


def step_times(first: int, end: int, step: Samples) -> Ints:
    """The middle of the sound that each step covers."""
    return np.arange(first, end) * step + (step + WINDOW - HOP) // 2


def steps_before(time: Samples, step: Samples) -> int:
    return max(0, -(((step + WINDOW - HOP) // 2 - time) // step))


def dct_basis_at(down: Floats, across: Floats) -> Floats:
    """(pixels, `STATICS`): the slowest cosines at positions from 0 to 1, faded out at the edges."""
    rows, columns = np.divmod(np.arange(16 * 16), 16)
    slowest = np.argsort(np.hypot(rows, 1.15 * columns), kind="stable")[:STATICS]
    fade = np.prod([np.clip(np.minimum(p, 1 - p) / 0.15, 0, 1) for p in (down, across)], axis=0)
    waves = [np.cos(np.pi * p[:, None] * np.arange(16)).astype(np.float32) for p in (down, across)]
    basis = waves[0][:, rows[slowest]] * waves[1][:, columns[slowest]] * (fade / fade.sum())[:, None]
    return np.ascontiguousarray(basis, np.float32)


def pixel_positions() -> Floats:
    """(2, pixels): down and across, from 0 to 1."""
    return np.asarray(((np.indices(MOUTH_SHAPE).reshape(2, -1).T + 0.5) / MOUTH_SHAPE).T)


@cache
def _basis() -> Floats:
    return dct_basis_at(*pixel_positions())


def level_contrast(crops: Pixels | Floats) -> Floats:
    """(crops, pixels), each with zero mean and unit variance, so that light and camera gain drop out."""
    pixels = crops.reshape(len(crops), -1).astype(np.float32)
    pixels -= pixels.mean(axis=1, keepdims=True)
    pixels /= np.sqrt((pixels * pixels).mean(axis=1, keepdims=True) + _LEAST_CONTRAST**2)
    return pixels


def statics_of(crops: Pixels | Floats, thumbnails: bool) -> Floats:
    """Each crop's DCTs and perhaps, after them, its pixels at half size."""
    pixels = level_contrast(crops)
    dcts = affine(pixels, _basis(), np.zeros(STATICS, np.float32))
    if not thumbnails:
        return dcts
    pairs = (pixels[:, ::2] + pixels[:, 1::2]).reshape(len(crops), THUMBNAIL[0], 2, THUMBNAIL[1])
    return np.hstack([dcts, (pairs[:, :, 0] + pairs[:, :, 1]).reshape(len(crops), -1) / 4])


def split_thumbnails(frames: Floats) -> tuple[Floats, Floats]:
    """The frames of the DCTs alone, and the thumbnails with their deltas as (steps, height, width, 3)."""
    groups = frames.reshape(len(frames), 1 + len(TIME_CONSTANTS), WITH_THUMBNAIL)
    images = groups[:, :, STATICS:].reshape(len(frames), 1 + len(TIME_CONSTANTS), *THUMBNAIL)
    return groups[:, :, :STATICS].reshape(len(frames), DIMENSIONS), images.transpose(0, 2, 3, 1)


def describe(mouths: Sequence[Mouth], thumbnails: bool = False) -> tuple[Ints, Floats, Floats]:
    """Times, statics and qualities. The quality is 0 where there is no face."""
    blank = np.zeros(MOUTH_SHAPE, np.uint8)
    crops = np.array([blank if mouth.crop is None else mouth.crop for mouth in mouths])
    qualities = np.array([0 if m.crop is None else max(m.quality, 1e-3) for m in mouths], np.float32)
    return np.array([mouth.time for mouth in mouths]), statics_of(crops, thumbnails), qualities


def face_bounds(corners: Floats) -> Floats:
    """The left, top, width and height of the face around a `Mouth`'s corners, in their units."""
    corners = corners.reshape(4, 2)
    axes = (corners[[1, 3]] - corners[0]) / (MOUTH_WIDTH * np.array([[1], [MOUTH_SHAPE[0] / MOUTH_SHAPE[1]]]))
    outline = (corners.mean(axis=0) + (_FACE - [0, MOUTH_CENTRE.imag]) @ axes).clip(0, 1)
    return np.concatenate([outline.min(axis=0), np.ptp(outline, axis=0)])


def motion(frames: Floats) -> Floats:
    """How fast the mouth's coarse shape is changing. A camera's noise lies mostly in the finer DCTs."""
    return np.asarray(np.sqrt(np.square(frames[:, STATICS + 1 : STATICS + _COARSE]).sum(axis=1)))


class LipFrontEnd:
    """Pictures at any rate in, one frame per step out."""

    def __init__(self, step: Samples, first: int = 0, width: int = STATICS) -> None:
        self._step, self._width = step, width
        self.end = first
        """The next step to be given."""
        self._times: Ints = np.array([-2 * _STALE])
        self._statics: Floats = np.zeros((1, width), np.float32)
        self._qualities: Floats = np.zeros(1, np.float32)
        self._deltas: list[ExponentialDelta] = []

    def add(self, times: Ints, statics: Floats, qualities: Floats) -> None:
        self._times = np.maximum.accumulate(np.concatenate([self._times, times]))
        self._statics = np.concatenate([self._statics, statics])
        self._qualities = np.concatenate([self._qualities, qualities])

    def steps_due(self, clock: Samples) -> int:
        """The number of steps whose pictures have all been handed over."""
        return max(self.end, steps_before(clock - WAIT, self._step))

    def advance(self, end: int) -> tuple[Floats, Floats]:
        """The statics and their deltas up to step `end`, and their qualities: 0 where no face is seen."""
        now = step_times(self.end, end, self._step)
        times, self.end = self._times, max(end, self.end)
        before = np.searchsorted(times, now, "right") - 1
        after = np.minimum(before + 1, len(times) - 1)
        after = np.where((times[after] <= now + WAIT) & (self._qualities[after] > 0), after, before)
        share = ((now - times[before]) / np.maximum(times[after] - times[before], 1)).astype(np.float32)
        statics = self._statics[before] + share[:, None] * (self._statics[after] - self._statics[before])
        qualities = self._qualities[before] * (now - times[before] <= _STALE)
        if len(now):
            kept = slice(before[-1], None)
            self._times, self._statics, self._qualities = (
                times[kept],
                self._statics[kept],
                self._qualities[kept],
            )

        frames = np.zeros((len(now), self._width * (1 + len(TIME_CONSTANTS))), np.float32)
        seen = qualities > 0
        edges = [*np.flatnonzero(np.diff(seen, prepend=~seen[:1])).tolist(), len(now)]
        for run in starmap(slice, pairwise(edges)):
            if not seen[run.start]:
                self._deltas = []  # A face that is found again starts with no past.
                continue
            seconds = self._step / SAMPLE_RATE
            self._deltas = self._deltas or [ExponentialDelta(self._width, c, seconds) for c in TIME_CONSTANTS]
            frames[run] = np.hstack([statics[run], *(delta.push(statics[run]) for delta in self._deltas)])
        return frames, qualities
