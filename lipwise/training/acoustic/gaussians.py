"""Estimates from frames whose states are known: mixtures and discriminant projections."""

import numpy as np
import scipy.linalg

from lipwise.models.layers import Projection
from lipwise.models.mixtures import Mixtures
from lipwise.numeric import Floats, Ints

_FRAMES_PER_COMPONENT = 30
_VARIANCE_FLOOR = 0.02  # of the variance of all frames
_PRIOR_FRAMES = 20
"""Each variance starts from this many frames' worth of the variance within states."""


def by_label(frames: Floats, labels: Ints, count: int) -> list[Floats]:
    order = np.argsort(labels, kind="stable")
    return np.split(frames[order], np.searchsorted(labels[order], np.arange(1, count)))


def _split(weights: Floats, means: Floats, variances: Floats, wanted: int) -> tuple[Floats, Floats, Floats]:
    """Halve the heaviest components until there are `wanted`."""
    while len(weights) < wanted:
        heaviest = np.argmax(weights)
        shift = 0.2 * np.sqrt(variances[heaviest]) * np.resize([1, -1], means.shape[1])
        weights = np.append(weights, weights[heaviest] / 2)
        means = np.vstack([means, means[heaviest] + shift])
        variances = np.vstack([variances, variances[heaviest]])
        weights[heaviest] /= 2
        means[heaviest] -= shift
    return weights, means, variances


def fit_mixtures(
    groups: list[Floats], components: int, start: Mixtures | None = None, passes: int = 2
) -> Mixtures:
    """Re-estimate each group's mixture, splitting up to `components` as far as its frames allow.

    Frames should vary on a scale of about 1. A group with no frames gets the mean of all frames.
    """
    seen = [group for group in groups if len(group)]
    sizes = [len(group) for group in seen]
    centres = np.array([group.mean(axis=0) for group in seen])
    centre = np.average(centres, axis=0, weights=sizes)
    within = np.average([group.var(axis=0) for group in seen], axis=0, weights=sizes)
    floor = _VARIANCE_FLOOR * (within + np.average((centres - centre) ** 2, axis=0, weights=sizes)) + 1e-4
    shape = (len(groups), components, len(centre))
    fitted = Mixtures(
        np.zeros(shape[:2], np.float32), np.zeros(shape, np.float32), np.ones(shape, np.float32)
    )
    for state, frames in enumerate(groups):
        weights: Floats = np.ones(1)
        means, variances = centre[None], np.maximum(within, floor)[None]
        if start is not None:
            used = start.weights[state] > 0
            weights, means, variances = (
                a[state, used] for a in (start.weights, start.means, start.variances)
            )
        wanted = min(components, len(frames) // _FRAMES_PER_COMPONENT)
        weights, means, variances = _split(weights, means, variances, wanted)
        for _ in range(passes if len(frames) else 0):
            shares = Mixtures(weights[None], means[None], variances[None]).component_scores(frames)[:, :, 0]
            shares = np.exp(np.maximum(shares - shares.max(axis=1, keepdims=True), -30))
            shares /= shares.sum(axis=1, keepdims=True)
            shares = shares[:, shares.sum(axis=0) >= min(2.0, float(shares.sum(axis=0).max()))]
            counts = shares.sum(axis=0)[:, None]
            weights, means = counts[:, 0] / counts.sum(), shares.T @ frames / counts
            scatter = shares.T @ frames**2 - counts * means**2
            variances = np.maximum((scatter + _PRIOR_FRAMES * within) / (counts + _PRIOR_FRAMES), floor)
        kept = slice(len(weights))
        fitted.weights[state, kept], fitted.means[state, kept] = weights, means
        fitted.variances[state, kept] = variances
    return fitted


def discriminant(groups: list[Floats], dimensions: int) -> Projection:
    """LDA, with every group given the same say. Frames come out with unit variance within a group."""
    seen = [group for group in groups if len(group)]
    centres = np.array([group.mean(axis=0) for group in seen], np.float64)
    say = np.minimum([len(group) for group in seen], 3 * np.median([len(group) for group in seen]))
    say /= say.sum()
    within = np.zeros((centres.shape[1],) * 2)
    for group, centre, share in zip(seen, centres, say, strict=True):
        centred = group - centre.astype(np.float32)
        within += share / len(group) * (centred.T @ centred)
    # The ridge grows where frames are few for so many dimensions.
    ridge = 1e-3 + len(within) / sum(map(len, seen))
    within += np.diag(ridge * np.diag(within) + 1e-6)
    mean = say @ centres
    between = (centres - mean).T * say @ (centres - mean)
    directions = scipy.linalg.eigh(between, within)[1][:, ::-1][:, :dimensions]
    return Projection(np.ascontiguousarray(directions, np.float32), (-mean @ directions).astype(np.float32))
