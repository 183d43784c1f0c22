"""Keeping r of each n frames, after Jung, Kim and Kang (NmRMR, eq. 2 to 5).

A frame's relevancy is I(f; c) = H(c) - H(c | f) over the classes, and its redundancy is the same over the
components of a mixture. H(c) is alike for all frames, so the two posterior entropies decide.
Segments are judged alone: a stream may be cut at any multiple of n frames.
"""

import math

import numpy as np

from lipwise.errors import LipwiseError
from lipwise.numeric import Flags, Floats, compiled

_NEGLIGIBLE = -30.0  # log of a posterior's ratio to the best one
_LEAST_DEVIATION = 1e-6  # nats: a segment that varies less holds only rounding noise


@compiled
def _entropy(scores: Floats) -> float:
    """Of the posterior that one frame's log scores imply. Scores may be minus infinity."""
    best = scores[0]
    for score in scores:
        best = max(best, score)
    total = weighted = 0.0
    for score in scores:
        if score > best + _NEGLIGIBLE:
            share = math.exp(score - best)
            total += share
            weighted += share * (score - best)
    return math.log(total) - weighted / total if total else math.log(len(scores))


@compiled
def _add_standardised_entropy(scores: Floats, n: int, sign: float, merits: Floats) -> None:
    entropies = np.empty(n)
    for start in range(0, len(scores), n):
        size = min(n, len(scores) - start)
        mean = variance = 0.0
        for i in range(size):
            entropies[i] = _entropy(scores[start + i])
            mean += entropies[i] / size
        for i in range(size):
            variance += (entropies[i] - mean) ** 2 / size
        deviation = math.sqrt(variance)
        if deviation > _LEAST_DEVIATION:
            for i in range(size):
                merits[start + i] += sign * (entropies[i] - mean) / deviation


@compiled
def _keep_best(merits: Floats, r: int, n: int, kept: Flags) -> None:
    for start in range(0, len(merits), n):
        end = min(start + n, len(merits))
        share = max(1, (2 * r * (end - start) + n) // (2 * n))
        for i in range(start, end):
            ahead = 0
            for j in range(start, end):
                ahead += merits[j] > merits[i] or (merits[j] == merits[i] and j < i)
            kept[i] = ahead < share


def _select(terms: list[tuple[Floats, float]], r: int, n: int) -> Flags:
    if not 1 <= r <= n:
        raise LipwiseError(f"cannot keep {r} of each {n} frames: r must be from 1 to n")
    merits = np.zeros(len(terms[0][0]))
    for scores, sign in terms:
        if scores.ndim != 2 or len(scores) != len(merits) or not scores.shape[1]:
            raise LipwiseError(f"scores need one row for each of {len(merits)} frames, not {scores.shape}")
        _add_standardised_entropy(np.ascontiguousarray(scores), n, sign, merits)
    kept = np.empty(len(merits), np.bool_)
    _keep_best(merits, r, n, kept)
    return kept


def select_frames(class_scores: Floats, component_scores: Floats, r: int, n: int) -> Flags:
    """Mark the r of each n frames with the most z-scored relevancy less z-scored redundancy (eq. 3).

    `class_scores` (T, C) are log-likelihoods per class; `component_scores` (T, K) are the weighted log
    densities of the redundancy mixture. A last, short segment keeps its rounded share and at least one.
    Of equal frames the earlier is kept.
    """
    return _select([(class_scores, -1.0), (component_scores, 1.0)], r, n)


def select_least_redundant(component_scores: Floats, r: int, n: int) -> Flags:
    """The redundancy term alone (eq. 2), for enrolment, where there are no classes yet."""
    return _select([(component_scores, 1.0)], r, n)


def select_most_relevant(class_scores: Floats, r: int, n: int) -> Flags:
    """The relevancy term alone."""
    return _select([(class_scores, -1.0)], r, n)
