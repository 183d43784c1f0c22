"""Diagonal Gaussian mixtures, one for each HMM state or class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lipwise.numeric import Floats
from lipwise.products import affine


@dataclass(frozen=True)
class Mixtures:
    weights: Floats
    """(states, components). A component that is not in use has weight 0."""
    means: Floats
    """(states, components, dimensions)"""
    variances: Floats

    @cached_property
    def linear_form(self) -> tuple[Floats, Floats]:
        """Weights and bias that map [x, x * x] to log densities, ordered by component and then state."""
        precisions = 1 / self.variances.astype(np.float64)
        spread = np.log(2 * np.pi * self.variances) + self.means**2 * precisions
        bias = np.log(np.maximum(self.weights.astype(np.float64), 1e-300)) - 0.5 * spread.sum(axis=2)
        weights = np.concatenate([self.means * precisions, -0.5 * precisions], axis=2).T
        return np.ascontiguousarray(weights.reshape(len(weights), -1), np.float32), bias.T.ravel().astype(
            np.float32
        )

    def component_scores(self, frames: Floats) -> Floats:
        """Weighted log densities: (frames, components, states)."""
        scores = affine(np.concatenate([frames, frames * frames], axis=1), *self.linear_form)
        return scores.reshape(len(frames), *self.weights.shape[::-1])

    def log_likelihoods(self, frames: Floats) -> Floats:
        """(frames, states)"""
        return log_sum_components(self.component_scores(frames))


def log_sum_components(scores: Floats) -> Floats:
    """Sum (frames, components, states) over components, overwriting it."""
    best: Floats = scores.max(axis=1)
    scores -= best[:, None]
    np.maximum(scores, -30, out=scores)  # Subnormal results would make `exp` many times slower.
    best += np.log(np.exp(scores, out=scores).sum(axis=1))
    return best
