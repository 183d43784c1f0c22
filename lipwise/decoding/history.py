"""The latest steps of a stream, which the searches and the second look all read.

Scores are kept relative to a background model, a loop in which any state may follow any other.
"""

import numpy as np
from numpy.typing import NDArray

from lipwise.decoding.observations import Observations
from lipwise.decoding.ring_buffer import RingBuffer
from lipwise.numeric import Floats, compiled

NATS_PER_UNIT = 0.125
"""A score is stored as one byte: how many of these it lies below the highest that is possible."""

Shortfalls = NDArray[np.uint8]


@compiled
def _store(scores: Floats, switch: float, loop: Floats, first: int, ring: Shortfalls) -> None:
    """`loop` holds the background's paths, whose best score is kept at zero."""
    entering, per_nat = np.float32(-switch), np.float32(1 / NATS_PER_UNIT)
    for t in range(len(scores)):
        row, stored, gain = scores[t], ring[(first + t) % len(ring)], np.float32(-np.inf)
        for state in range(len(loop)):
            loop[state] = max(loop[state], entering) + row[state]
            gain = max(gain, loop[state])
        for state in range(len(loop)):
            loop[state] -= gain
            stored[state] = min((gain - entering - row[state]) * per_nat + np.float32(0.5), np.float32(255))


class History:
    def __init__(self, length: int, states: int, switch: float) -> None:
        """`switch` is what the background pays to change state."""
        self.shortfalls: Shortfalls = np.zeros((length, states), np.uint8)
        self.levels, self.own_voice, self.lip_read = (RingBuffer(length) for _ in range(3))
        self._switch, self._loop = switch, np.zeros(states, np.float32)

    @property
    def end(self) -> int:
        return self.levels.end

    def append(self, observations: Observations) -> None:
        if observations.start < self.end:
            self.levels.end = self.own_voice.end = self.lip_read.end = observations.start
            self._loop[:] = 0
        _store(observations.scores, self._switch, self._loop, self.end, self.shortfalls)
        self.levels.append(observations.levels)
        self.own_voice.append(observations.own_voice)
        self.lip_read.append(observations.lip_read)

    def scores(self, start: int, end: int) -> Floats:
        """(steps, states) Log likelihoods over the background's."""
        stored = self.shortfalls[np.arange(start, end) % len(self.shortfalls)]
        return np.asarray(np.float32(self._switch) - np.float32(NATS_PER_UNIT) * stored)
