"""Lip frames of training clips, as they are and as other cameras and trackers might have seen them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from lipwise.features.lips import (
    STATICS,
    LipFrontEnd,
    dct_basis_at,
    describe,
    level_contrast,
    pixel_positions,
)
from lipwise.media.stream import MOUTH_SHAPE, SAMPLE_RATE, Mouth, Samples, to_samples
from lipwise.models.layers import Projection
from lipwise.models.units import SILENCE
from lipwise.models.visual.lips import LipInputs, context_offsets
from lipwise.numeric import Floats, Ints
from lipwise.selectors.features import SRFC

_SRFC_CLASSES = 24
_APPEARANCE_FLOOR = 0.002


@dataclass(frozen=True)
class Filmed:
    mouths: Sequence[Mouth]
    sound: Floats
    labels: Ints
    """The state at each step, from the sound."""
    step: Samples

    def frames(self) -> tuple[Floats, Floats]:
        """Lip frames and their qualities."""
        return self._on_steps(*describe(self.mouths), len(self.labels))

    def _on_steps(self, times: Ints, statics: Floats, qualities: Floats, steps: int) -> tuple[Floats, Floats]:
        front_end = LipFrontEnd(self.step)
        front_end.add(times, statics, qualities)
        return front_end.advance(steps)

    def varied(self, rng: np.random.Generator, amount: float = 0.6) -> tuple[Floats, Floats, Ints]:
        """Frames, qualities and labels under another framing, light, tempo, frame rate and delay."""
        seen = [mouth for mouth in self.mouths if mouth.crop is not None]
        if rng.random() < 0.2:
            ticks = (
                np.array([mouth.time for mouth in seen]) * rng.uniform(15, 24) / SAMPLE_RATE + rng.random()
            )
            seen = [seen[i] for i in np.flatnonzero(np.diff(ticks.astype(int), prepend=-1))]
        down, across = pixel_positions() - 0.5
        pixels = np.array([mouth.crop for mouth in seen], np.float32).reshape(len(seen), -1) / 255
        pixels += np.float32(rng.normal(0, 0.4 * amount)) * pixels * (1 - pixels)
        pixels *= np.exp(np.stack([down, across], axis=1) @ rng.normal(0, 0.08 * amount, 2)).astype(
            np.float32
        )
        pixels *= 255
        warp = np.eye(2) * rng.normal(1, 0.03 * amount) + rng.normal(0, 0.02 * amount, (2, 2))
        moved = warp @ [down, across] + rng.normal(0, 0.7 * amount, (2, 1)) / np.array(MOUTH_SHAPE)[:, None]
        statics = level_contrast(pixels) @ dct_basis_at(*(moved + 0.5))
        statics += rng.uniform(0, 0.002) * rng.standard_normal(statics.shape, np.float32)
        tempo = rng.uniform(1 - 0.12 * amount, 1 + 0.12 * amount)
        times = np.array([mouth.time for mouth in seen]) / tempo + to_samples(rng.normal(0, 0.008))
        labels = self.labels[((np.arange(int(len(self.labels) / tempo)) + 0.5) * tempo).astype(int)]
        return *self._on_steps(
            times.astype(int), statics, np.ones(len(seen), np.float32), len(labels)
        ), labels


def spread_over(clips: Sequence[Filmed], count: int) -> list[Filmed]:
    """Evenly chosen clips, repeated if need be, that last about `count` times three seconds."""
    wanted = max(1, round(count * 3 * SAMPLE_RATE / np.mean([len(c.labels) * c.step for c in clips])))
    return [clips[i * len(clips) // wanted] for i in range(wanted)]


def fit_appearance(clips: Sequence[Filmed], rng: np.random.Generator) -> Projection:
    """Whitens the mouths' DCTs, under more varied framing and light than they will mostly meet."""
    varied = [clip.varied(rng, amount=1.5) for clip in spread_over(clips, 400)]
    statics = np.concatenate([frames[qualities > 0, :STATICS] for frames, qualities, _ in varied])
    variances, directions = np.linalg.eigh(np.cov(statics.T))
    whitening = directions / np.sqrt(variances + _APPEARANCE_FLOOR**2)
    return Projection.of(whitening, -statics.mean(axis=0) @ whitening)


def choose_inputs(clips: Sequence[Filmed], count: int, rng: np.random.Generator) -> LipInputs:
    """Learn the SRFC mask. Its classes are silence and groups of states whose mouths look alike."""
    varied = [clip.varied(rng) for clip in spread_over(clips, 300)]
    frames, qualities, labels = (np.concatenate(part) for part in zip(*varied, strict=True))
    used = (qualities > 0) & ((labels != SILENCE) | (rng.random(len(labels)) < 0.2))
    frames, (states, labels) = frames[used], np.unique(labels[used], return_inverse=True)
    centre, spread = frames.mean(axis=0), frames.std(axis=0) + 1e-6
    means = np.array([frames[labels == i].mean(axis=0) for i in range(len(states))]) / spread
    groups = KMeans(min(_SRFC_CLASSES, len(np.unique(means, axis=0))), random_state=0).fit_predict(means)
    mask = np.flatnonzero(SRFC(n_features_to_select=count).fit(frames, groups[labels]).get_support())
    return LipInputs(mask, centre[mask], spread[mask], context_offsets(clips[0].step / SAMPLE_RATE))
