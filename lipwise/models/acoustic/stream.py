"""Sound to state scores: the front end, NmRMR frame selection, then the model's scorer."""

from dataclasses import dataclass

import numpy as np

from lipwise.features.audio import DIMENSIONS, FRAME_SECONDS, HEIGHT, AudioFrontEnd, FeatureSettings
from lipwise.models.acoustic.gaussians import GaussianScorer
from lipwise.models.acoustic.network import Network
from lipwise.models.acoustic.resting import RestingScorer
from lipwise.models.layers import Projection
from lipwise.models.mixtures import Mixtures
from lipwise.models.units import SILENCE
from lipwise.numeric import Flags, Floats, Ints, compiled
from lipwise.selectors.nmrmr import select_frames


@dataclass(frozen=True)
class FrameSelector:
    """A model small enough that choosing frames with it costs less than scoring them."""

    projection: Projection
    classes: Mixtures
    """One Gaussian for each broad group of states."""
    redundancy: Mixtures

    def choose(self, frames: Floats, r: int, n: int) -> tuple[Flags, Floats]:
        """The frames to keep, and each frame's log odds of speech."""
        projected = self.projection(frames)
        by_class = self.classes.component_scores(projected)[:, 0]
        odds = by_class[:, SILENCE + 1 :].max(axis=1) - by_class[:, SILENCE]
        if r == n:
            return np.ones(len(frames), bool), odds
        return select_frames(by_class, self.redundancy.component_scores(projected)[:, :, 0], r, n), odds


@dataclass(frozen=True)
class AcousticScores:
    """One row for each step."""

    scores: Floats
    """(steps, states)"""
    levels: Floats
    """Power, on the scale of the input."""
    heights: Floats
    """The log of the level over the noise floor."""
    own_voice: Floats
    """(steps, delays) Log odds that the step's voice also spoke 1, 2, ... steps before. May be empty."""


@compiled
def _nearest_kept(kept: Flags, n: int, nearest: Ints) -> None:
    """Within each frame's own segment, so that no later segment is waited for."""
    for t in range(len(kept)):
        start, closest = t - t % n, n
        for other in range(start, min(start + n, len(kept))):
            if kept[other] and abs(other - t) < closest:
                nearest[t], closest = other, abs(other - t)


class AcousticStream:
    """A step is `stride` frames. Of each `n` frames `r` are kept, and stand in for the others.

    Where there is no speech, none is.
    """

    def __init__(
        self,
        features: FeatureSettings,
        scorer: GaussianScorer | Network,
        judge: FrameSelector,
        stride: int,
        scale: float,
        r: int,
        n: int,
    ) -> None:
        self._front_end = AudioFrontEnd(features)
        self._scorer = RestingScorer(scorer, stride, stride * FRAME_SECONDS, scale)
        self._judge, self._stride, self._r, self._n = judge, stride, r, n
        self._frames: Floats = np.zeros((0, DIMENSIONS), np.float32)
        """From the start of the segment in which the next step begins."""
        self._used = 0
        self._measures: Floats = np.zeros((0, 2), np.float32)
        """Level and height of each frame whose scores are still to come."""

    def stop_resting(self, step: int = 0) -> None:
        """Score every step from that one on, with speech or without."""
        self._scorer.restless_from = min(step, self._scorer.restless_from)

    def push(self, samples: Floats, last: bool = False) -> AcousticScores:
        frames, levels = self._front_end.push_with_levels(samples)
        measures = np.concatenate([self._measures, np.column_stack([levels, frames[:, HEIGHT]])])
        frames = np.concatenate([self._frames, frames])
        stride, n = self._stride, self._n
        judged = frames[: len(frames) - (0 if last else len(frames) % n)]
        kept, odds = self._judge.choose(judged, self._r, n)
        nearest = np.empty(len(judged), np.int64)
        _nearest_kept(kept, n, nearest)
        end = self._used + max(0, len(judged) - self._used) // stride * stride
        sources = (np.cumsum(kept, dtype=np.int64) - 1)[nearest[self._used : end]].reshape(-1, stride)
        odds = odds[self._used : end].reshape(-1, stride).sum(axis=1) / np.float32(stride)
        scores, own_voice = self._scorer.push(judged[kept], sources, odds, last)
        self._frames, self._used = frames[end - end % n :], end % n
        self._measures = measures[len(scores) * stride :]
        by_step = measures[: len(scores) * stride].reshape(-1, stride, 2).max(axis=1)
        return AcousticScores(scores, by_step[:, 0], by_step[:, 1], own_voice)
