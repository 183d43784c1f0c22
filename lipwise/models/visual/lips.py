"""Lip frames to state scores: the SRFC mask, a window of context, then layers."""

from dataclasses import dataclass

import numpy as np

from lipwise.features.lips import STATICS
from lipwise.media.stream import Seconds
from lipwise.models.layers import Layers, Projection
from lipwise.numeric import Floats, Ints

CONTEXT: tuple[Seconds, ...] = (-0.36, -0.24, -0.16, -0.1, -0.06, -0.02, 0.02, 0.06, 0.12)


def context_offsets(step: Seconds) -> Ints:
    return np.array([round(seconds / step) for seconds in CONTEXT])


@dataclass(frozen=True)
class LipInputs:
    mask: Ints
    """The columns of a frame that SRFC chose."""
    centre: Floats
    spread: Floats
    offsets: Ints
    """The steps, counted from the one being scored, whose frames are put side by side."""

    def masked(self, frames: Floats, qualities: Floats) -> Floats:
        """Standardised, and zero where no face is seen."""
        return np.asarray((frames[:, self.mask] - self.centre) / self.spread * (qualities > 0)[:, None])

    def in_context(self, masked: Floats, steps: Ints) -> Floats:
        """`steps` are rows of `masked`, which must reach far enough on both sides of each."""
        windows: Floats = masked[steps[:, None] + self.offsets]
        return windows.reshape(len(steps), len(self.offsets) * len(self.mask))

    def padded(self, masked: Floats) -> Floats:
        return np.pad(masked, ((-self.offsets[0], self.offsets[-1]), (0, 0)))

    def of_clip(self, frames: Floats, qualities: Floats) -> Floats:
        masked = self.padded(self.masked(frames, qualities))
        return self.in_context(masked, np.arange(len(frames)) - self.offsets[0])


@dataclass(frozen=True)
class LipModel:
    inputs: LipInputs
    layers: Layers
    """Their output is a score for each state of the audio model."""
    appearance: Projection
    """Whitens the DCTs of the mouths that the model was made from."""
    weighting: Layers = ()
    """From the cues in `decoding.stream_weights` to the log odds of the audio's weight."""
    accent: Layers = ()
    """Linear maps from the audio's scores to a correction for this person's way of speaking."""

    def adapted(self, audio: Floats, trust: Floats | None = None) -> Floats:
        """The correction counts as far as the face in view is trusted to be this person's."""
        if not self.accent:
            return audio
        change = self.accent[1](self.accent[0](audio))
        return np.asarray(audio + (change if trust is None else trust[:, None] * change))

    def strangeness(self, frames: Floats) -> Floats:
        """About 1 for a mouth like those in training, and more for a hand or another face."""
        return np.asarray(np.square(self.appearance(frames[:, :STATICS])).mean(axis=1))
