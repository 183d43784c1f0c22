"""A person's lips as sums of a fixed size, from which a linear lip model follows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lipwise.models.layers import Projection
from lipwise.models.units import SILENCE
from lipwise.numeric import Floats, Ints

MOST_STEPS = 200_000
"""Beyond this, older steps fade: about 100 minutes of speech."""
_ONE_SILENT_STEP_IN = 5
_BORROWED_STEPS = 25.0
"""A state's mean starts from this many steps' worth of its kin's mean."""
_RIDGE = 0.4
SCALE = 0.11
"""Neighbouring steps share most of their context, so each counts for a fraction of its log likelihood."""


@dataclass(frozen=True)
class LipStatistics:
    counts: Floats
    """(states,)"""
    sums: Floats
    """(states, features)"""
    scatter: Floats
    """(features, features)"""

    @classmethod
    def empty(cls, states: int, features: int) -> LipStatistics:
        return cls(*(np.zeros(shape, np.float32) for shape in (states, (states, features), (features,) * 2)))

    @classmethod
    def total(cls, parts: Sequence[LipStatistics]) -> LipStatistics:
        return cls(
            *(np.sum(arrays, axis=0) for arrays in zip(*(vars(part).values() for part in parts), strict=True))
        )

    def add(self, features: Floats, states: Ints, weight: float = 1.0) -> None:
        used = (states != SILENCE) | (np.arange(len(states)) % _ONE_SILENT_STEP_IN == 0)
        features, states = features[used] * np.float32(np.sqrt(weight)), states[used]
        np.add.at(self.counts, states, weight)
        np.add.at(self.sums, states, features * np.float32(np.sqrt(weight)))
        self.scatter[:] += features.T @ features
        if (excess := self.counts.sum() / MOST_STEPS) > 1:
            for array in (self.counts, self.sums, self.scatter):
                array /= excess

    def classifier(self, kinships: Sequence[Ints]) -> Projection:
        """Gaussians with one shared covariance. A state with few steps, or none, looks like its kin."""
        counts, sums = self.counts.astype(np.float64), self.sums.astype(np.float64)
        means = np.broadcast_to(sums.sum(axis=0) / counts.sum(), sums.shape)
        for kin in (*kinships, np.arange(len(counts))):
            kin_sums = np.zeros_like(sums)
            np.add.at(kin_sums, kin, sums)
            kin_counts = np.bincount(kin, counts)[kin, None]
            means = (kin_sums[kin] + _BORROWED_STEPS * means) / (kin_counts + _BORROWED_STEPS)
        cross = means.T @ sums
        within = (self.scatter - cross - cross.T + means.T * counts @ means) / counts.sum()
        within += (_RIDGE * np.trace(within) / len(within) + 1e-6) * np.eye(len(within))
        weights = np.linalg.solve(within, means.T)
        return Projection.of(SCALE * weights, -0.5 * SCALE * (means * weights.T).sum(axis=1))
