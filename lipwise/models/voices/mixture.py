"""Speaker mixtures adapted from a background mixture, on the frames that NmRMR keeps, as vectors."""

from dataclasses import dataclass

import numpy as np

from lipwise.models.mixtures import Mixtures
from lipwise.numeric import Flags, Floats
from lipwise.products import add_product
from lipwise.selectors.nmrmr import select_frames, select_least_redundant

_PRIOR_FRAMES = 4.0
"""A component's mean moves halfway to the speaker's once it has this many 10 ms frames."""


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-20))


def statistics(frames: Floats, component_scores: Floats) -> Floats:
    """Each component's posterior-weighted sum of the frames, then its count: (components, dimensions + 1)."""
    posteriors = np.exp(np.maximum(component_scores - component_scores.max(axis=1, keepdims=True), -30))
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    rows = np.ones((frames.shape[1] + 1, len(frames)), np.float32)
    rows[:-1] = frames.T
    sums = np.zeros((len(rows), posteriors.shape[1]), np.float32)
    add_product(rows, posteriors, sums)
    return sums.T


@dataclass(frozen=True)
class VoiceMixture:
    background: Mixtures
    """One state. It is also NmRMR's redundancy mixture."""
    groups: Mixtures
    """A small mixture for each group of like background voices: NmRMR's classes."""
    nuisance: Floats
    """Orthonormal rows: the ways in which one speaker's vector changes most between recordings."""

    def _kept(self, frames: Floats, scores: Floats, r: int, n: int, enrolling: bool) -> Flags:
        if r == n:
            return np.ones(len(frames), np.bool_)
        if enrolling:
            return select_least_redundant(scores, r, n)
        return select_frames(self.groups.log_likelihoods(frames), scores, r, n)

    def deviations(self, frames: Floats, r: int, n: int, enrolling: bool) -> Floats:
        """`statistics` about the background's means, scaled to count every candidate frame.

        The shift that all components share is taken out. That is the microphone's part, and unlike the
        frames' plain mean it does not depend on what was said.
        """
        scores = self.background.component_scores(frames)[:, :, 0]
        kept = self._kept(frames, scores, r, n, enrolling)
        sums = statistics(frames[kept], scores[kept]) / float(kept.mean())
        offsets, counts, precisions = sums[:, :-1], sums[:, -1:], 1 / self.background.variances[0]
        offsets -= counts * self.background.means[0]
        offsets -= counts * (offsets * precisions).sum(axis=0) / (counts * precisions).sum(axis=0)
        return sums

    def embed(self, deviations: Floats) -> Floats:
        """The adapted means, scaled so that distance follows the divergence between mixtures."""
        shifts = deviations[:, :-1] / (deviations[:, -1:] + _PRIOR_FRAMES)
        vector = (shifts * np.sqrt(self.background.weights.T / self.background.variances[0])).ravel()
        along = np.einsum("kd,d->k", self.nuisance, vector)
        return np.asarray(vector - np.einsum("k,kd->d", along, self.nuisance))
