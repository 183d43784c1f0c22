"""The audio scorer of models from `train`: a linear projection, then Gaussian mixtures."""

from dataclasses import dataclass

import numpy as np

from lipwise.models.mixtures import Mixtures
from lipwise.numeric import Floats, affine


@dataclass(frozen=True)
class Projection:
    weights: Floats
    """(inputs, outputs)"""
    bias: Floats

    def __call__(self, frames: Floats) -> Floats:
        return affine(frames, self.weights, self.bias)


@dataclass(frozen=True)
class GaussianScorer:
    projection: Projection
    silence: Mixtures
    """One state, with more components than the others: it stands for every kind of noise."""
    speech: Mixtures

    def projected_scores(self, projected: Floats) -> Floats:
        return np.hstack([self.silence.log_likelihoods(projected), self.speech.log_likelihoods(projected)])

    def open(self) -> "GaussianScorer":
        """It keeps nothing between frames, so every stream can use the same one."""
        return self

    def push(self, frames: Floats, last: bool = False) -> Floats:
        """(frames, states)"""
        return self.projected_scores(self.projection(frames))
