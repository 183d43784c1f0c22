"""What the lip models have lately made of one face."""

import numpy as np

from lipwise.decoding.ring_buffer import RingBuffer
from lipwise.decoding.stream_weights import SHARPNESS, Visibility
from lipwise.media.stream import Samples
from lipwise.models.model import Model
from lipwise.models.units import SILENCE
from lipwise.models.visual.lips import LipModel
from lipwise.models.visual.network import LipNetwork
from lipwise.models.visual.stream import CORNERS, VisualScores, VisualStream
from lipwise.numeric import Floats

USABLE, FAMILIAR, SPEAKING = range(CORNERS.stop, CORNERS.stop + 3)
"""Further columns of the signs, each from 0 to 1."""
_PHONES = 0.55
"""The network is surer of phones, on a face that is new to it, than it should be."""
_DEEPEST = 10.0
"""Nats below the best half-phone. The network has seen few words, so it may rule none out."""
_OWN_SHARE, _GENERAL_SHARE = 1.0, 0.5
"""How far each model counts for the face that a profile knows."""


class FaceScores:
    """The rings hold a row for each step, by the pictures' own times."""

    def __init__(
        self, model: Model, network: LipNetwork | None, first: int, length: int, learn: bool
    ) -> None:
        self.stream = VisualStream(model.step, first, network)
        self._visibility, self._learn = Visibility(model.step_seconds), learn
        self._half_phones = model.units.kinships[-1]
        self.first = first
        self.scores, self.likelihoods, self.inputs, self.signs = (RingBuffer(length, first) for _ in range(4))

    def advance(self, lips: LipModel | None, clock: Samples, last_step: int | None) -> None:
        seen = self.stream.advance(lips, clock, last_step)
        usable, familiar = self._visibility.push(seen.signs)
        scores = self._combined(seen, familiar)
        if not seen.general.shape[1]:
            usable = usable * familiar
        speaking, likelihoods = usable, scores
        if scores.shape[1]:
            likelihoods = np.exp(np.maximum(SHARPNESS * (scores - scores.max(axis=1, keepdims=True)), -25))
            speech = likelihoods.mean(axis=1)
            speaking = usable * speech / (speech + likelihoods[:, SILENCE])
            likelihoods *= usable[:, None] > 0
        self.scores.append(scores)
        self.likelihoods.append(likelihoods)
        self.inputs.append(seen.inputs if self._learn else seen.inputs[:, :0])
        self.signs.append(np.column_stack([seen.signs, usable, familiar, speaking]))

    def _combined(self, seen: VisualScores, familiar: Floats) -> Floats:
        if not seen.general.shape[1]:
            return seen.own
        silence, speech = seen.general[:, :1], seen.general[:, 1:]
        best = speech.max(axis=1, keepdims=True)
        speech = _PHONES * np.maximum(speech - best, -_DEEPEST)
        general = np.hstack([silence - best, speech])[:, self._half_phones]
        general = (general - general.max(axis=1, keepdims=True)) / SHARPNESS
        if not seen.own.shape[1]:
            return np.asarray(general)
        own = _OWN_SHARE * (seen.own - seen.own.max(axis=1, keepdims=True)) + _GENERAL_SHARE * general
        return np.asarray(general + familiar[:, None] * (own - general))
