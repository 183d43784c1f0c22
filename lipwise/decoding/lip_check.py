"""Was the face in view saying these words?"""

from collections.abc import Mapping, Sequence

import numpy as np

from lipwise.decoding.alignment import align
from lipwise.decoding.graph import sentence_graph
from lipwise.decoding.stream_weights import MOVING, is_familiar, posteriors
from lipwise.decoding.two_streams import ScoredSteps
from lipwise.events import Reason
from lipwise.models.units import SILENCE, Chain
from lipwise.models.visual.stream import MOTION, QUALITY
from lipwise.numeric import Flags, Floats, Ints

_LEAST_SEEN = 0.7
_LEAST_MOVING = 0.6
_LEAST_AGREEMENT = 0.5


def states_said(
    words: Sequence[str], scores: Floats, chains: Mapping[str, Sequence[Chain]], skippable: Flags
) -> Ints | None:
    graph = sentence_graph(words, chains, skippable)
    cells = align(graph, scores)
    return None if cells is None else graph.state[cells]


def agreement(lip_scores: Floats, states: Ints) -> float:
    """How much likelier than chance the lips make the spoken states: the mean log of the ratio."""
    spoken = np.flatnonzero(states != SILENCE)
    shares = posteriors(lip_scores[spoken])[np.arange(len(spoken)), states[spoken]]
    return float(np.log(shares * lip_scores.shape[1] + 0.02).mean())


def lip_objection(stretch: ScoredSteps, states: Ints | None) -> Reason | None:
    """`states` are what the sound says at each step. A stranger's mouth need only move along with them."""
    seen = stretch.seen
    if seen is None or np.mean(seen.signs[:, QUALITY] > 0) < _LEAST_SEEN:
        return "no face"
    if states is None:
        return "lips disagree"
    signs = seen.signs[states != SILENCE]
    if np.median(signs[:, MOTION]) < MOVING:
        return "mouth still"
    if np.mean(signs[:, MOTION] >= MOVING) < _LEAST_MOVING:
        return "lips disagree"
    if seen.scores.shape[1] and is_familiar(signs) and agreement(seen.scores, states) < _LEAST_AGREEMENT:
        return "lips disagree"
    return None
