"""The exponential delta of Drugman, Gurban and Thiran (eq. 6), by recursion."""

import math

import numpy as np

from lipwise.media.stream import Seconds
from lipwise.numeric import Floats, compiled

_WINDOW_IN_TIME_CONSTANTS = 4


@compiled
def _advance(frames: Floats, alpha: float, seen: int, past: Floats, total: Floats, out: Floats) -> None:
    """`total` is the sum over j of alpha**j x[i-j]; `past` is a ring of the frames that it holds."""
    window = len(past)
    oldest_weight = alpha**window
    for t in range(len(frames)):
        held = min(seen + t, window)
        slot = past[(seen + t) % window]
        scale = (1 - alpha) / (alpha * (1 - alpha**held)) if held else 0.0
        for d in range(frames.shape[1]):
            value = frames[t, d]
            out[t, d] = value - scale * total[d] if held else 0.0
            total[d] = alpha * (total[d] + value - oldest_weight * slot[d])
            slot[d] = value


class ExponentialDelta:
    """Each frame less the exponentially weighted mean of the `window` frames before it.

    While the stream is shorter than the window, the mean is over the frames there are.
    """

    def __init__(self, dimensions: int, time_constant: Seconds, step: Seconds) -> None:
        self.alpha = math.exp(-step / time_constant)
        self.window = math.ceil(_WINDOW_IN_TIME_CONSTANTS * time_constant / step)
        self._past = np.zeros((self.window, dimensions), np.float32)
        self._total = np.zeros(dimensions)
        self._seen = 0

    def push(self, frames: Floats) -> Floats:
        out = np.empty(frames.shape, np.float32)
        frames = np.ascontiguousarray(frames, np.float32)
        _advance(frames, self.alpha, self._seen, self._past, self._total, out)
        self._seen += len(frames)
        return out
