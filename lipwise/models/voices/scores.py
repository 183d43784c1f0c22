"""From voices' vectors to scores: how much closer a voice is to a person than to other voices near them."""

from dataclasses import dataclass

import numpy as np

from lipwise.models.storage import Arrays
from lipwise.models.voices.mixture import unit
from lipwise.numeric import Floats, Ints

NEIGHBOURS = 6
DEPTH = NEIGHBOURS + 2
"""Of the nearest voices, the person in question is no neighbour, and the next may be their own again."""
_PERSONS_SHARE = 0.2  # of the neighbourhood; the rest is that of the voice heard
_CHANCE = 0.08  # about the least neighbourhood of a voice that shares nothing with the others


def _in_bytes(rows: Floats) -> Ints:
    """Only each row's direction is kept."""
    return np.asarray(np.round(127 * rows / np.abs(rows).max(axis=1, keepdims=True)), np.int8)


@dataclass(frozen=True)
class Cohort:
    """Background voices, and the space in which they and all others are compared."""

    centre: Floats
    directions: Floats
    """Unit rows: the ways in which one speaker's vector changes most from one sentence to the next."""
    shrinks: Floats
    """The share taken off along each, which evens their variances (WCCN)."""
    members: Floats

    def whiten(self, vectors: Floats) -> Floats:
        centred = (vectors - self.centre).astype(np.float32)
        along = np.einsum("vd,kd->vk", centred, self.directions) * self.shrinks
        return unit(centred - np.einsum("vk,kd->vd", along, self.directions))

    def arrays(self) -> Arrays:
        rows = {"directions": _in_bytes(self.directions), "cohort": _in_bytes(self.members)}
        return rows | {"centre": self.centre, "shrinks": self.shrinks}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Cohort:
        members = unit(arrays["cohort"])
        directions = unit(arrays.get("directions", members[:0]))  # Format 1 has none.
        return cls(arrays["centre"], directions, arrays.get("shrinks", members[:0, 0]), members)


@dataclass(frozen=True)
class Cosines:
    """A row for each voice."""

    enrolled: Floats
    cohort: Floats

    def neighbourhoods(self) -> Floats:
        """For each voice and enrolled person, the voice's mean cosine with its nearest other voices.

        The other enrolled people count too, so that they show what a shared microphone or shared words give.
        """
        nearest = np.sort(np.hstack([self.enrolled, self.cohort]), axis=1)[:, -DEPTH:]
        own = np.maximum(self.enrolled, nearest[:, :1])
        next_nearest = np.where(own < nearest[:, -1:], nearest[:, -1:], nearest[:, -2:-1])
        return np.asarray((nearest.sum(axis=1, keepdims=True) - own - next_nearest) / NEIGHBOURS)

    def shared(self) -> Floats:
        """The voice's mean cosine with the enrolled people other than its nearest two: (voices, 1)."""
        rest = np.sort(self.enrolled, axis=1)[:, :-2]
        return np.asarray(np.maximum(rest.sum(axis=1, keepdims=True), 0) / max(rest.shape[1], 2))


def usual_cosines(heard: Cosines, people: Floats) -> Floats:
    """`people` is the diagonal of the enrolled people's own `neighbourhoods`."""
    return np.asarray((1 - _PERSONS_SHARE) * heard.neighbourhoods() + _PERSONS_SHARE * people)


def contrasts(heard: Cosines, people: Floats) -> Floats:
    """Each cosine over the usual one for that voice and person: (voices, enrolled).

    A handful of enrolled people cannot fill a neighbourhood, so what they all share sets its floor.
    """
    usual = np.maximum(usual_cosines(heard, people), _CHANCE + heard.shared())
    return np.asarray(heard.enrolled / usual, np.float64)


def against_rivals(scores: Floats, threshold: float) -> Floats:
    """Lower each of a voice's scores by as much as the best of the others exceeds the threshold.

    That weighs a person against the likeliest alternative, stranger or not, so at most one passes. It
    changes neither order nor verdict.
    """
    ordered = np.sort(np.insert(scores, 0, -np.inf, axis=1), axis=1)
    rivals = np.where(scores == ordered[:, -1:], ordered[:, -2:-1], ordered[:, -1:])
    return np.asarray(np.where(rivals > threshold, scores - rivals + threshold, scores))
