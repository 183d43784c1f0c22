"""The latest rows of an endless series."""

import numpy as np

from lipwise.numeric import Floats, Ints


class RingBuffer:
    """Rows are numbered from the start of the series. The last `length` can be read; unwritten ones are 0."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._ring: Floats = np.zeros(length, np.float32)
        self.end = start

    def append(self, rows: Floats) -> None:
        if rows.ndim != self._ring.ndim:
            self._ring = np.zeros((len(self._ring), *rows.shape[1:]), np.float32)
        at = self.end % len(self._ring)
        fitting = min(len(rows), len(self._ring) - at)
        self._ring[at : at + fitting] = rows[:fitting]
        self._ring[: len(rows) - fitting] = rows[fitting:]
        self.end += len(rows)

    def read(self, start: int, end: int) -> Floats:
        return self.take(np.arange(start, end))

    def take(self, numbers: Ints) -> Floats:
        return self._ring[numbers % len(self._ring)]
