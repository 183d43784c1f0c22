"""A made-up language: each word is a whistled glide, with a mouth that moves to it."""

from functools import cache

import numpy as np

from lipwise.corpus.clips import Clip
from lipwise.media.stream import MOUTH_SHAPE, SAMPLE_RATE, Mouth, Sound, to_samples
from lipwise.training.train import train_model

GLIDES = {"ein": (400, 900), "zwei": (1500, 700), "drei": (2000, 2600), "fünf": (3200, 1800)}
SHAPES = {"ein": (4, 16), "zwei": (15, 5), "drei": (8, 9), "fünf": (17, 17)}
"""The mouth's half width at the start and at the end of each word."""


def _mouth(time, width, height, rng):
    down, across = np.indices(MOUTH_SHAPE) - np.array(MOUTH_SHAPE)[:, None, None] / 2
    darkness = np.exp(-((down / height) ** 2) - (across / width) ** 2)
    return Mouth(time, (170 - 110 * darkness + rng.normal(0, 1, MOUTH_SHAPE)).astype(np.uint8), 1.0)


def say(words, rng, fps=25):
    pieces, spans = [np.zeros(to_samples(rng.uniform(0.3, 0.6)))], []
    for word in words:
        length, start = to_samples(rng.uniform(0.25, 0.35)), sum(map(len, pieces))
        pitch = np.linspace(*GLIDES[word], length) * rng.uniform(0.97, 1.03)
        pieces += [0.2 * np.sin(2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE), np.zeros(to_samples(0.06))]
        spans.append((word, start, length))
    sound = np.concatenate([*pieces, np.zeros(to_samples(0.5))])
    mouths = []
    for time in np.arange(0, len(sound), SAMPLE_RATE / fps).astype(int).tolist():
        width, height = 11, 1.5
        for word, start, length in spans:
            if 0 <= (share := (time - start) / length) < 1:
                width, height = np.interp(share, [0, 1], SHAPES[word]), 3 + 5 * np.sin(np.pi * share)
        mouths.append(_mouth(time, width, height, rng))
    sound = (sound + rng.normal(0, 1e-3, len(sound))).astype(np.float32)
    return Clip(" ".join(words), tuple(words), sound, mouths)


def corpus(count, seed=0):
    rng = np.random.default_rng(seed)
    return [say(rng.choice(list(GLIDES), rng.integers(1, 4)).tolist(), rng) for _ in range(count)]


@cache
def trained_model():
    return train_model(corpus(30), components=2)


def cut_up(sound, mouths, cuts):
    """The sound in blocks that end at `cuts`, each after the mouths that fall in it."""
    start = 0
    for end in [*sorted(cuts), len(sound)]:
        yield from (mouth for mouth in mouths if start <= mouth.time < end)
        yield Sound(sound[start:end])
        start = end
