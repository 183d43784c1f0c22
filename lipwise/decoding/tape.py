"""The latest rows of an endless series."""

import numpy as np

from lipwise.numeric import Floats


class Tape:
    """Rows are numbered from the start of the series. At least the last `length` can be read."""

    def __init__(self, length: int, row_shape: tuple[int, ...] = (), start: int = 0) -> None:
        self._ring = np.zeros((length, *row_shape), np.float32)
        self.end = start

    def append(self, rows: Floats) -> None:
        at = self.end % len(self._ring)
        fitting = min(len(rows), len(self._ring) - at)
        self._ring[at : at + fitting] = rows[:fitting]
        self._ring[: len(rows) - fitting] = rows[fitting:]
        self.end += len(rows)

    def read(self, start: int, end: int) -> Floats:
        return self._ring[np.arange(start, end) % len(self._ring)]
