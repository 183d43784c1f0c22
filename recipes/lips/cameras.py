"""A training clip as another face, camera and tracker might have shown it."""

import numpy as np
import torch
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample, interpolate

from lipwise.features.lips import (
    THUMBNAIL,
    WITH_THUMBNAIL,
    LipFrontEnd,
    pixel_positions,
    split_thumbnails,
    statics_of,
)
from lipwise.media.stream import MOUTH_SHAPE, SAMPLE_RATE, to_samples
from lipwise.numeric import Floats, Ints
from lipwise.training.visual.mouths import Filmed


def _framed(crops: Floats, rng: np.random.Generator) -> Floats:
    """Mirrored, stretched, bent, rolled and shifted, with a tracker's slow drift and its shake."""
    count = len(crops)
    warp = np.eye(2) * np.exp(rng.normal(0, 0.1)) + rng.normal(0, 0.05, (2, 2))
    warp[0] *= rng.choice([-1, 1])
    drift = rng.normal(0, rng.uniform(0, 0.006), (count, 2)).cumsum(axis=0)
    shifts = rng.normal(0, 0.08, 2) + drift + rng.normal(0, rng.uniform(0, 0.006), (count, 2))
    matrices = np.concatenate([np.broadcast_to(warp, (count, 2, 2)), shifts[:, :, None]], axis=2)
    images = torch.from_numpy(crops)[:, None]
    grid = affine_grid(torch.from_numpy(matrices.astype(np.float32)), list(images.shape), align_corners=False)
    bends = interpolate(torch.randn(1, 2, 4, 4) * 0.045, MOUTH_SHAPE, mode="bicubic").permute(0, 2, 3, 1)
    images = grid_sample(images, grid + bends, padding_mode="border", align_corners=False)
    if rng.random() < 0.2:
        images = avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    return np.asarray(images[:, 0])


def _lit(crops: Floats, rng: np.random.Generator) -> Floats:
    slope = np.exp(rng.normal(0, 0.35, 2) @ (pixel_positions() - 0.5)).reshape(MOUTH_SHAPE)
    lit = (crops / 255) ** np.float32(np.exp(rng.normal(0, 0.4))) * slope.astype(np.float32)
    noise = rng.standard_normal(lit.shape, np.float32) * np.float32(rng.uniform(0, 0.15))
    return np.asarray(20 * (lit / lit.std() + noise))


def _blotches(rng: np.random.Generator) -> Floats:
    """What stays put on a face, such as a beard or a shadow."""
    coarse = torch.randn(1, 1, *rng.integers(3, 9, 2).tolist()) * rng.uniform(0, 0.8)
    return np.asarray(interpolate(coarse, THUMBNAIL, mode="bicubic")[0, 0])


def varied(clip: Filmed, rng: np.random.Generator) -> tuple[Floats, Floats, Ints]:
    """Lip frames, thumbnails and labels, from the step at which the face is first seen."""
    seen = [mouth for mouth in clip.mouths if mouth.crop is not None]
    seen = seen[rng.integers(len(seen) // (2 if rng.random() < 0.25 else 8)) :]
    times = np.array([mouth.time for mouth in seen])
    if rng.random() < 0.25:
        ticks = (times * rng.uniform(8, 24) / SAMPLE_RATE + rng.random()).astype(int)
        kept = np.flatnonzero(np.diff(ticks, prepend=-1))
        seen, times = [seen[i] for i in kept], times[kept]
    crops = _lit(_framed(np.array([mouth.crop for mouth in seen], np.float32), rng), rng)
    statics = statics_of(crops, thumbnails=True)
    statics = statics[0] + np.float32(np.exp(rng.normal(0, 0.2))) * (statics - statics[0])
    tempo = np.exp(rng.uniform(-0.25, 0.3))
    times = (times / tempo + to_samples(rng.normal(0, 0.008))).astype(int)
    labels = clip.labels[((np.arange(int(len(clip.labels) / tempo)) + 0.5) * tempo).astype(int)]
    front_end = LipFrontEnd(clip.step, width=WITH_THUMBNAIL)
    front_end.add(times, statics, np.ones(len(times), np.float32))
    frames, qualities = front_end.advance(len(labels))
    frames, images = split_thumbnails(frames[qualities > 0])
    images[..., 0] += _blotches(rng)
    return frames, images, labels[qualities > 0]
