"""Mutual information between features and a class label, from histograms. All values are in nats."""

import numpy as np
from numpy.typing import ArrayLike

from lipwise.errors import LipwiseError
from lipwise.numeric import Floats, Ints, compiled

DEFAULT_BINS = 12
MOST_BINS = 256
_WIDEST_RANGE = 4.0  # deviations either side of the mean, so that one outlier cannot empty the other bins
_COLUMNS_AT_ONCE = 32


def discretise(values: Floats, bins: int = DEFAULT_BINS) -> Ints:
    """Each column's bin, of `bins` equal ones over its range: (samples, features) in and out."""
    if not 2 <= bins <= MOST_BINS:
        raise LipwiseError(f"bins must be from 2 to {MOST_BINS}, not {bins}")
    codes = np.empty(values.shape, np.uint8)
    for first in range(0, values.shape[1], _COLUMNS_AT_ONCE):
        block = values[:, first : first + _COLUMNS_AT_ONCE].astype(np.float64)
        mean, reach = block.mean(axis=0), _WIDEST_RANGE * block.std(axis=0)
        low, high = np.maximum(block.min(axis=0), mean - reach), np.minimum(block.max(axis=0), mean + reach)
        block -= low
        block *= bins / np.where(high > low, high - low, np.inf)
        codes[:, first : first + _COLUMNS_AT_ONCE] = np.clip(block, 0, bins - 1, out=block)
    return codes


@compiled
def _pair_sums(x: Ints, y: Ints, bins: int, class_ends: Ints, n_log_n: Floats) -> tuple[float, float]:
    """Sums of n log n over the cells of (x, y) and of (x, y, class).

    Samples come sorted by class, so only one class's small table is in use at a time.
    """
    pooled = np.zeros(bins * bins, np.int64)
    within = np.zeros(bins * bins, np.int32)
    start, by_class = 0, 0.0
    for end in class_ends:
        xs, ys = x[start:end], y[start:end]
        for t in range(len(xs)):
            within[np.uint64(xs[t]) * np.uint64(bins) + np.uint64(ys[t])] += 1
        for cell in range(len(within)):
            by_class += n_log_n[within[cell]]
            pooled[cell] += within[cell]
            within[cell] = 0
        start = end
    return float(n_log_n[pooled].sum()), by_class


class Histograms:
    """Information terms of the columns of `values` (samples, features) and their `labels` (samples,)."""

    def __init__(self, values: Floats, labels: ArrayLike, bins: int = DEFAULT_BINS) -> None:
        _, classes, sizes = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
        if values.ndim != 2 or classes.shape != values.shape[:1] or not len(values):
            raise LipwiseError(f"need one label for each row: got {classes.shape} for {values.shape}")
        if not np.isfinite(values).all():
            raise LipwiseError("the features hold NaN or infinity")
        self._codes = np.ascontiguousarray(discretise(values, bins)[np.argsort(classes, kind="stable")].T)
        self._bins = bins
        self._class_ends = np.cumsum(sizes)
        counts = np.arange(len(values) + 1, dtype=np.float64)
        self._n_log_n: Floats = counts * np.log(np.maximum(counts, 1))
        self._class_sum = self._n_log_n[sizes].sum()
        alone = np.array([self._entropies(i, i) for i in range(values.shape[1])])
        self._entropy, self._entropy_given_class = alone.T
        self.relevance: Floats = np.maximum(self._entropy - self._entropy_given_class, 0)
        """I(Y; C) of each feature."""

    def _entropies(self, i: int, j: int) -> tuple[float, float]:
        """H(Yi, Yj) and H(Yi, Yj | C)."""
        pooled, by_class = _pair_sums(
            self._codes[i], self._codes[j], self._bins, self._class_ends, self._n_log_n
        )
        count = self._codes.shape[1]
        return (self._n_log_n[count] - pooled) / count, (self._class_sum - by_class) / count

    def redundancy(self, i: int, j: int) -> float:
        """I(Yi; Yj)"""
        return float(max(self._entropy[i] + self._entropy[j] - self._entropies(i, j)[0], 0))

    def relevant_redundancy(self, i: int, j: int) -> float:
        """I(Yi; Yj; C) = I(Yi; Yj) - I(Yi; Yj | C). Negative where the two tell more together than apart."""
        joint, joint_given_class = self._entropies(i, j)
        return float(self.relevance[i] + self.relevance[j] - (joint - joint_given_class))


def mutual_information(values: Floats, labels: ArrayLike, bins: int = DEFAULT_BINS) -> Floats:
    """I(Y; C) of each column of `values` (samples, features)."""
    return Histograms(values, labels, bins).relevance
