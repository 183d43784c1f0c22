"""Mouths to state scores, on the same steps as the sound."""

from dataclasses import dataclass

import numpy as np

from lipwise.features import lips as features
from lipwise.features.lips import LipFrontEnd
from lipwise.media.stream import SAMPLE_RATE, Mouth, Samples
from lipwise.models.layers import run_layers
from lipwise.models.visual.lips import LipModel, context_offsets
from lipwise.models.visual.network import FUTURE, PAST, LipNetwork
from lipwise.numeric import Floats, Ints

QUALITY, MOTION, COMING_MOTION, STRANGENESS = range(4)
CORNERS = slice(4, 12)
"""The columns of `VisualScores.signs`. The quality is 0 where no face is seen."""


@dataclass(frozen=True)
class VisualScores:
    """One row for each step. What a missing model would give has no columns."""

    general: Floats
    """The lip network's score for each half-phone."""
    own: Floats
    """The score for each state by the lip model of a profile, or of a trained model."""
    inputs: Floats
    """What that model's layers were given."""
    signs: Floats


class VisualStream:
    """For one face. Steps are given from `first` on, and each waits for the models' context."""

    def __init__(self, step: Samples, first: int, network: LipNetwork | None) -> None:
        self._step, self._network = step, network
        self._front_end = LipFrontEnd(step, first, features.WITH_THUMBNAIL if network else features.STATICS)
        self._offsets = context_offsets(step / SAMPLE_RATE)
        past = -self._offsets[0]
        self._mouths: list[Mouth] = []
        self._frames: Floats = np.zeros((past, features.DIMENSIONS), np.float32)
        self._embedded: Floats = np.zeros((past, len(network.embedding.bias) if network else 0), np.float32)
        self._qualities: Floats = np.zeros(past, np.float32)
        self._times: Ints = np.array([np.iinfo(np.int64).min])
        self._corners: Floats = np.zeros((1, 8), np.float32)

    def add(self, mouth: Mouth) -> None:
        self._mouths.append(mouth)

    def advance(self, lips: LipModel | None, clock: Samples, last_step: int | None = None) -> VisualScores:
        """The steps that are ready by `clock` or, at the end of the source, all those before `last_step`."""
        past, future = -self._offsets[0], self._offsets[-1]
        self._describe_mouths()
        first = self._front_end.end - len(self._frames) + past
        frames, qualities = self._front_end.advance(
            self._front_end.steps_due(clock) if last_step is None else last_step
        )
        embedded = frames[:, :0]
        if self._network:
            frames, images = features.split_thumbnails(frames)
            embedded = self._network.embed(frames, images, qualities)
        beyond = 0 if last_step is None else future
        frames, embedded, qualities = (
            np.concatenate([kept, new, np.zeros((beyond, *new.shape[1:]), np.float32)])
            for kept, new in (
                (self._frames, frames),
                (self._embedded, embedded),
                (self._qualities, qualities),
            )
        )
        steps = np.arange(past, len(frames) - future)
        count = len(steps)
        self._frames, self._embedded, self._qualities = frames[count:], embedded[count:], qualities[count:]

        motion, seen = features.motion(frames), qualities[steps] > 0
        signs = np.zeros((count, CORNERS.stop), np.float32)
        signs[:, QUALITY], signs[:, MOTION] = qualities[steps], motion[steps]
        signs[:, COMING_MOTION], signs[:, CORNERS] = motion[steps + future], self._corners_at(first, count)
        general = own = inputs = signs[:, :0]
        if self._network:
            general = np.zeros((count, len(self._network.last.bias)), np.float32)
            if seen.any():
                general[seen] = self._network.scores(embedded[past - PAST : past + count + FUTURE])[seen]
        if lips:
            inputs = lips.inputs.in_context(lips.inputs.masked(frames, qualities), steps)
            own = np.zeros((count, len(lips.layers[-1].bias)), np.float32)
            if seen.any():
                own[seen] = run_layers(lips.layers, inputs[seen])
                signs[seen, STRANGENESS] = lips.strangeness(frames[steps[seen]])
        return VisualScores(general, own, inputs, signs)

    def _describe_mouths(self) -> None:
        if self._mouths:
            times, statics, qualities = features.describe(self._mouths, self._network is not None)
            self._front_end.add(times, statics, qualities)
            corners = np.array(
                [m.corners if len(m.corners) == 4 else ((0, 0),) * 4 for m in self._mouths], np.float32
            )
            self._times = np.maximum.accumulate(np.concatenate([self._times, times]))
            self._corners, self._mouths = np.concatenate([self._corners, corners.reshape(-1, 8)]), []

    def _corners_at(self, first: int, count: int) -> Floats:
        latest = (
            np.searchsorted(self._times, features.step_times(first, first + count, self._step), "right") - 1
        )
        corners, kept = self._corners[latest], latest[-1] if count else 0
        self._times, self._corners = self._times[kept:], self._corners[kept:]
        return corners
