"""Normalising a voice's similarities: against background voices, and across the enrolled people."""

from dataclasses import dataclass

import numpy as np

from lipwise.models.voices.mixture import unit
from lipwise.numeric import Floats


@dataclass(frozen=True)
class Cohort:
    """Background voices, against which a vector's similarities are standardised (s-norm)."""

    centre: Floats
    members: Floats

    @classmethod
    def of(cls, vectors: Floats) -> "Cohort":
        return cls(vectors.mean(axis=0), unit(vectors - vectors.mean(axis=0)))

    def place(self, vectors: Floats) -> "Placed":
        centred = unit(vectors - self.centre)
        similarities = np.einsum("vd,md->vm", centred, self.members)
        return Placed(centred, similarities.mean(axis=1), similarities.std(axis=1) + 1e-6)


@dataclass(frozen=True)
class Placed:
    """Centred unit vectors, each with the mean and deviation of its cosines with a cohort."""

    vectors: Floats
    means: Floats
    deviations: Floats

    def compare(self, other: "Placed") -> Floats:
        """(own vectors, other's vectors)"""
        cosines = np.einsum("ad,bd->ab", self.vectors, other.vectors)
        ours = (cosines - self.means[:, None]) / self.deviations[:, None]
        return np.asarray((ours + (cosines - other.means) / other.deviations) / 2)


def against_rivals(scores: Floats, threshold: float) -> Floats:
    """Normalise one utterance's scores across the enrolled people. A single score stays as it is.

    What the losers score on average comes from the room and the microphone, so it is taken off. Each counts
    for at most the threshold, as it may be the same person enrolled twice.
    Then each score is lowered by as much as the best of the others exceeds the threshold. It so weighs a
    person against the likeliest alternative, stranger or not. That changes neither order nor verdict.
    """
    scores = scores - max(0, np.minimum(np.sort(scores)[:-1], threshold).sum() / len(scores))
    runner_up, best = np.sort(np.append(scores, -np.inf))[-2:]
    rivals: Floats = np.where(scores == best, float(runner_up), float(best))
    return np.asarray(scores - np.maximum(rivals - threshold, 0))
