"""Was the face in view saying these words?"""

from collections.abc import Mapping, Sequence

import numpy as np

from lipwise.decoding.alignment import align
from lipwise.decoding.graph import sentence_graph
from lipwise.decoding.stream_weights import MOVING, SHARPNESS, is_familiar, posteriors
from lipwise.decoding.two_streams import ScoredSteps
from lipwise.events import Reason
from lipwise.models.units import SILENCE, Chain
from lipwise.models.visual.stream import MOTION, QUALITY, STRANGENESS
from lipwise.numeric import Flags, Floats, Ints

_LEAST_SEEN = 0.7
_LEAST_MOVING = 0.6
_LEAST_TRUST = 0.4
_OF_A_KNOWN_FACE, _OF_A_STRANGER, _OF_NEW_SOUNDS = 0.95, 0.45, -0.6
"""The least agreement. Lips are read so poorly in sounds that are new to the network that timing must do."""
_PRACTISED_SHARES = (0.5, 0.85)


def states_said(
    words: Sequence[str], scores: Floats, chains: Mapping[str, Sequence[Chain]], skippable: Flags
) -> Ints | None:
    graph = sentence_graph(words, chains, skippable)
    cells = align(graph, scores)
    return None if cells is None else graph.state[cells]


def agreement(lip_scores: Floats, states: Ints) -> float:
    """How much better each step's lips fit its own state than the other steps' states: the mean log."""
    fits = posteriors(SHARPNESS * lip_scores)[:, states]
    return float(np.log(fits.diagonal() / fits.mean(axis=1) + 0.02).mean())


def lip_objection(stretch: ScoredSteps, states: Ints | None, practised: Flags | None) -> Reason | None:
    """`states` are what the sound says at each step, and `practised` is as in `LipNetwork`.

    More is asked of a face, and of sounds, that a model knows. Where none can read the face, motion will do.
    """
    seen = stretch.seen
    if seen is None or (face := seen.signs[:, QUALITY] > 0).mean() < _LEAST_SEEN:
        return "no face"
    if states is None:
        return "lips disagree"
    signs = seen.signs[states != SILENCE]
    if np.median(signs[:, MOTION]) < MOVING:
        return "mouth still"
    if np.mean(signs[:, MOTION] >= MOVING) < _LEAST_MOVING:
        return "lips disagree"
    known = signs[:, STRANGENESS].any() and is_familiar(signs)
    if practised is None and not known:
        return None
    share = 1 if practised is None else practised[states[states != SILENCE]].mean()
    least = np.interp(
        share, _PRACTISED_SHARES, (_OF_NEW_SOUNDS, _OF_A_KNOWN_FACE if known else _OF_A_STRANGER)
    )
    agrees = stretch.trust >= _LEAST_TRUST and agreement(seen.scores[face], states[face]) >= least
    return None if agrees else "lips disagree"
