"""The audio scorer of models from `train`: a small learned projection, then Gaussian mixtures."""

from dataclasses import dataclass

import numpy as np

from lipwise.models.layers import Layers, run_layers
from lipwise.models.mixtures import Mixtures
from lipwise.numeric import Floats, Ints


@dataclass(frozen=True)
class GaussianScorer:
    projection: Layers
    silence: Mixtures
    """One state, with more components than the others: it stands for every kind of noise."""
    speech: Mixtures

    @property
    def state_count(self) -> int:
        return 1 + len(self.speech.weights)

    def projected_scores(self, projected: Floats) -> Floats:
        return np.hstack([self.silence.log_likelihoods(projected), self.speech.log_likelihoods(projected)])

    def project(self, frames: Floats) -> Floats:
        return run_layers(self.projection, frames)

    def scores(self, frames: Floats) -> Floats:
        """Log likelihoods (frames, states)."""
        return self.projected_scores(self.project(frames))

    def open(self) -> GaussianScorer:
        """It keeps nothing between frames, so every stream can use the same one."""
        return self

    def push(self, frames: Floats, sources: Ints, last: bool = False) -> tuple[Floats, Floats]:
        """Scores (steps, states), each the mean over the rows of `frames` that a row of `sources` names."""
        scores = self.scores(frames)[sources].sum(axis=1) / np.float32(sources.shape[1])
        return scores, scores[:, :0]  # It cannot tell one voice from another.
