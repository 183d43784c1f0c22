"""Mouths to state scores, on the same steps as the sound."""

from dataclasses import dataclass

import numpy as np

from lipwise.features import lips as features
from lipwise.features.lips import LipFrontEnd
from lipwise.media.stream import SAMPLE_RATE, Mouth, Samples
from lipwise.models.layers import run_layers
from lipwise.models.visual.lips import LipModel, context_offsets
from lipwise.numeric import Floats

QUALITY, MOTION, COMING_MOTION, STRANGENESS = range(4)
"""The columns of `VisualScores.signs`. The quality is 0 where no face is seen."""


@dataclass(frozen=True)
class VisualScores:
    """One row for each step. With no lip model, `scores` and `inputs` have no columns."""

    scores: Floats
    inputs: Floats
    """What the model's layers were given."""
    signs: Floats


class VisualStream:
    """Steps are given from `first` on. A step waits for the lip model's context."""

    def __init__(self, step: Samples, first: int) -> None:
        self._front_end = LipFrontEnd(step, first)
        self._offsets = context_offsets(step / SAMPLE_RATE)
        self._mouths: list[Mouth] = []
        self._frames: Floats = np.zeros((-self._offsets[0], features.DIMENSIONS), np.float32)
        self._qualities: Floats = np.zeros(-self._offsets[0], np.float32)

    def add(self, mouth: Mouth) -> None:
        self._mouths.append(mouth)

    def advance(self, lips: LipModel | None, clock: Samples, last_step: int | None = None) -> VisualScores:
        """The steps that are ready by `clock` or, at the end of the source, all those before `last_step`."""
        past, future = -self._offsets[0], self._offsets[-1]
        if self._mouths:
            self._front_end.add(*features.describe(self._mouths))
            self._mouths = []
        frames, qualities = self._front_end.advance(
            self._front_end.steps_due(clock) if last_step is None else last_step
        )
        beyond = 0 if last_step is None else future
        frames = np.concatenate([self._frames, frames, np.zeros((beyond, frames.shape[1]), np.float32)])
        qualities = np.concatenate([self._qualities, qualities, np.zeros(beyond, np.float32)])
        steps = np.arange(past, len(frames) - future)
        self._frames, self._qualities = frames[len(steps) :], qualities[len(steps) :]

        motion = features.motion(frames)
        signs = np.column_stack([qualities[steps], motion[steps], motion[steps + future], 0 * motion[steps]])
        if lips is None:
            return VisualScores(signs[:, :0], signs[:, :0], signs)
        inputs = lips.inputs.in_context(lips.inputs.masked(frames, qualities), steps)
        scores = np.zeros((len(steps), len(lips.layers[-1].bias)), np.float32)
        if (seen := qualities[steps] > 0).any():
            scores[seen] = run_layers(lips.layers, inputs[seen])
            signs[seen, STRANGENESS] = lips.strangeness(frames[steps[seen]])
        return VisualScores(scores, inputs, signs)
