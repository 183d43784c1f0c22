"""Endless training batches: the features of scenes, end to end, with what the network should say of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lipwise.features.audio import DIMENSIONS, HEIGHT, STATICS, AudioFrontEnd
from lipwise.features.mfcc import BANDS, HOP, dct_basis
from lipwise.media.stream import to_samples
from lipwise.models.units import SILENCE
from lipwise.numeric import Flags, Floats, Ints
from recipes.english.scenes import Scene, Scenes

STRIDE = 3
GAP = 6
"""Blank steps between scenes, which the filters cannot see across."""
SLACK = to_samples(0.05)
"""How far the network may move a boundary of the Gaussian alignment."""
OWN_VOICE_STEPS = 40


@dataclass
class Batch:
    frames: Floats
    """(steps, DIMENSIONS)"""
    inside: Flags
    """(steps,) False in the gaps."""
    voices: Ints
    """(steps,) A number for whoever is to be heard, new in each scene. 0 is no one."""
    states: Ints
    """The states to pass through, in order."""
    windows: Ints
    """(states, 2) The first and last step open to each."""

    @property
    def rough_states(self) -> Ints:
        """One for each step inside a scene."""
        return self.states[np.searchsorted(self.windows[:, 1] - 1, np.flatnonzero(self.inside))]

    @property
    def own_voice(self) -> Flags:
        """(steps, `OWN_VOICE_STEPS`): this step's voice also spoke one step ago, two steps ago, and so on."""
        past = np.lib.stride_tricks.sliding_window_view(
            np.pad(self.voices, (OWN_VOICE_STEPS, 0)), OWN_VOICE_STEPS
        )
        return np.asarray(past[:-1, ::-1] == self.voices[:, None])


def _warp(frames: Floats, rng: np.random.Generator) -> Floats:
    """Move and mask mel bands. Every feature is linear in them, so it is done on the cepstra."""
    bands = np.arange(BANDS)
    moved = np.clip(bands + np.interp(bands, np.linspace(0, BANDS - 1, 5), rng.normal(0, 0.55, 5)), 0, 39)
    warp = np.maximum(1 - np.abs(bands[:, None] - moved), 0)
    for _ in range(rng.integers(3)):
        start = rng.integers(1, BANDS - 2)
        end = min(start + rng.integers(1, 7), BANDS - 1)
        warp[:, start:end] = np.linspace(warp[:, start - 1], warp[:, end], end - start + 2, axis=1)[:, 1:-1]
    basis = dct_basis(BANDS, HEIGHT)
    transform = np.eye(STATICS, dtype=np.float32)
    transform[:HEIGHT, :HEIGHT] = basis.T @ warp @ basis
    return (frames.reshape(-1, STATICS) @ transform).reshape(frames.shape)


def _each_twice(scenes: Scenes) -> Iterator[tuple[Scene, Floats]]:
    """Scenes with their features. Making one costs a third of what learning from it does, so it returns."""
    while True:
        pool = [(scene := scenes.draw(), AudioFrontEnd().push(scene.sound)) for _ in range(600)]
        for _ in range(2):
            yield from (pool[i] for i in scenes.rng.permutation(len(pool)))


def batches(scenes: Scenes, steps: int) -> Iterator[Batch]:
    featured = _each_twice(scenes)
    while True:
        yield _batch(featured, steps, scenes.rng)


def _batch(featured: Iterator[tuple[Scene, Floats]], steps: int, rng: np.random.Generator) -> Batch:
    frames, inside, voices = (
        np.zeros((steps, DIMENSIONS), np.float32),
        np.zeros(steps, bool),
        np.zeros(steps, int),
    )
    all_states, all_windows, used = [], [], 0
    while used < steps:
        scene, features = next(featured)
        stride = STRIDE * (rng.uniform(0.82, 1.18) if rng.random() < 0.6 else 1)
        count = int(len(features) / stride)
        if count < 3:
            continue
        # Any frame of a segment may be the one that NmRMR keeps.
        features = features[((np.arange(count) + rng.random(count)) * stride).astype(int)]
        if rng.random() < 0.7:
            features = _warp(features, rng)
        for start in rng.integers(count, size=rng.poisson(count / 100)):
            features[start : start + rng.integers(1, 3)] = 0
        room, ends = min(count, steps - used), np.cumsum(scene.lengths)
        frames[used : used + room], inside[used : used + room] = features[:room], True
        pieces = np.searchsorted(ends[:-1], (np.arange(room) + 0.5) * stride * HOP)
        voices[used : used + room] = np.where(scene.states == SILENCE, 0, scene.voices + 10 * used + 1)[
            pieces
        ]
        windows = np.stack([ends - scene.lengths - SLACK, ends + SLACK], axis=1) / (stride * HOP) - 0.5
        windows = np.clip(np.stack([np.ceil(windows[:, 0]), windows[:, 1]], axis=1), 0, count - 1)
        all_states += [scene.states, [SILENCE]]
        all_windows += [used + windows.astype(int), [[used + count, used + count + GAP - 1]]]
        used += count + GAP
    return Batch(frames, inside, voices, np.concatenate(all_states), np.concatenate(all_windows))
