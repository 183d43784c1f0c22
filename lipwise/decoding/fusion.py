"""One score for each state, from what the ears and the lips made of the same steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipwise.config import Config
from lipwise.decoding.face_scores import FAMILIAR, SPEAKING, USABLE
from lipwise.decoding.stream_weights import SURE, Cues, Quietness, Solitude, doubt, fuse
from lipwise.media.stream import Seconds
from lipwise.models.layers import logistic, run_layers
from lipwise.models.units import SILENCE
from lipwise.models.visual.lips import LipModel
from lipwise.models.visual.stream import QUALITY
from lipwise.numeric import Flags, Floats

_NEEDLESS = 0.55
_NOTHING_TO_SEE = -10.0
"""The score of speech where only the lips are decoded and there is no face."""
_SOMEONE_ELSES = 0.01
"""The level of speech that the mouth in view did not make, as a share of its true level."""


@dataclass(frozen=True)
class Seen:
    """Rows of a `FaceScores`."""

    scores: Floats
    inputs: Floats
    signs: Floats


class Heard(NamedTuple):
    """As in `AcousticScores`."""

    scores: Floats
    levels: Floats
    heights: Floats


class Fused(NamedTuple):
    scores: Floats
    levels: Floats
    audio_weights: Floats
    lip_read: Floats
    """As in `Observations`."""


def by_ear(heard: Heard) -> Fused:
    return Fused(heard.scores, heard.levels, np.ones_like(heard.levels), np.zeros_like(heard.levels))


def by_eye(shape: tuple[int, ...], seen: Seen | None) -> Fused:
    scores, nothing = np.full(shape, _NOTHING_TO_SEE, np.float32), np.zeros(shape[0], np.float32)
    scores[:, SILENCE] = 0
    if seen:
        scores = np.where(seen.signs[:, QUALITY, None] > 0, seen.scores, scores)
    return Fused(scores, nothing + 1, nothing, nothing)


class Fusion:
    """For a run of steps, in order. `general` says whether the bundled lip network is among the readers."""

    def __init__(self, config: Config, step: Seconds, general: bool) -> None:
        self._fixed_weight, self._general = config.audio_weight, general
        self._cues, self._quietness, self._solitude = Cues(step), Quietness(step), Solitude(step)

    def push(self, lips: LipModel | None, heard: Heard, seen: Seen, trust: Floats, unheard: Flags) -> Fused:
        """`trust` is the probability that the face is the one heard. In `unheard` steps it counts alone."""
        scores, levels, weights, lip_read = by_ear(heard)
        face, usable = seen.signs[:, QUALITY] > 0, seen.signs[:, USABLE]
        if lips:
            scores = lips.adapted(scores, usable * seen.signs[:, FAMILIAR])
        share = np.minimum(trust / SURE, 1) * usable
        if self._fixed_weight is not None:
            weights[face] = self._fixed_weight
        elif lips and not self._general:
            for_the_ears = run_layers(lips.weighting, self._cues.push(scores, heard.heights, seen.scores))
            weights -= logistic(-for_the_ears[:, 0]) * share
        else:
            quietness = self._quietness.push(heard.heights)
            # In quiet the face must surely be the one heard, and adds little unless someone else talks too.
            needless = _NEEDLESS * self._solitude.push(heard.heights, seen.signs[:, SPEAKING])
            share *= 1 - quietness * np.maximum(doubt(trust), needless)
            weights /= 1 + share
            lip_read = share * (1 - quietness)
        # This needs no trust: a command from out of view is scaled as a whole, which changes nothing.
        levels = np.where(face, levels * np.maximum(seen.signs[:, SPEAKING], _SOMEONE_ELSES), levels)
        weights[face & unheard], levels[face & unheard] = 0, 1
        scores = fuse(scores, seen.scores, weights)
        if self._general:  # An acoustic network's scores flatten in noise by themselves, so count in full.
            scores /= np.maximum(weights, 1 - weights)[:, None]
        return Fused(scores, levels, weights, lip_read)
