"""Fits the small model with which NmRMR chooses frames."""

import numpy as np
from sklearn.cluster import KMeans

from lipwise.models.acoustic.stream import FrameSelector
from lipwise.numeric import Floats
from lipwise.training.acoustic.gaussians import discriminant, fit_mixtures

_DIMENSIONS = 16
_CLASSES = 8
_COMPONENTS = 8
_FRAMES_PER_STATE = 300


def fit_frame_selector(groups: list[Floats]) -> FrameSelector:
    """`groups` holds each state's frames. The classes are silence and clusters of the other states."""
    projection = discriminant(groups, _DIMENSIONS)
    silence, *states = [projection(group[:: 1 + len(group) // _FRAMES_PER_STATE]) for group in groups]
    states = [state for state in states if len(state)]
    centres = np.array([state.mean(axis=0) for state in states])
    count = min(_CLASSES - 1, len(np.unique(centres, axis=0)))
    clusters = KMeans(count, random_state=0).fit_predict(centres)
    classes = [
        np.concatenate([states[i] for i in np.flatnonzero(clusters == c)]) for c in np.unique(clusters)
    ]
    redundancy = fit_mixtures([np.concatenate([silence, *classes])], _COMPONENTS, passes=8)
    return FrameSelector(projection, fit_mixtures([silence, *classes], 1), redundancy)
