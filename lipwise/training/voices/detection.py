"""Measures of a detector whose scores are higher for true trials."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lipwise.errors import LipwiseError
from lipwise.numeric import Floats


@dataclass(frozen=True)
class DetCurve:
    """A trial passes when its score is at least the threshold. Thresholds rise; rates are from 0 to 1."""

    thresholds: Floats
    false_accepts: Floats
    misses: Floats


def det_curve(true_scores: ArrayLike, impostor_scores: ArrayLike) -> DetCurve:
    """Every operating point, from passing all to passing none. Minus infinity is a fine score."""
    true, impostor = np.sort(np.ravel(true_scores)), np.sort(np.ravel(impostor_scores))
    if not len(true) or not len(impostor):
        raise LipwiseError(f"error rates need true and impostor trials; got {len(true)} and {len(impostor)}")
    thresholds = np.append(np.union1d(true, impostor), np.inf)
    if np.isnan(thresholds).any():
        raise LipwiseError("a trial's score is NaN")
    passed = len(impostor) - np.searchsorted(impostor, thresholds)
    return DetCurve(thresholds, passed / len(impostor), np.searchsorted(true, thresholds) / len(true))


def equal_error_rate(true_scores: ArrayLike, impostor_scores: ArrayLike) -> float:
    """Where misses equal false accepts, on the line between the two nearest operating points. From 0 to 1."""
    curve = det_curve(true_scores, impostor_scores)
    return float(np.interp(0, curve.misses - curve.false_accepts, curve.misses))
