"""The audio scorer of a word model, fitted to noisy copies of the clips under the clean clips' alignment."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from lipwise.corpus.augment import NoiseMaker, change_speed, filtered, mix, power, random_room
from lipwise.corpus.parallel import map_shared
from lipwise.features.audio import DIMENSIONS, AudioFrontEnd
from lipwise.features.mfcc import HOP
from lipwise.models.acoustic.gaussians import GaussianScorer
from lipwise.models.acoustic.stream import FrameSelector
from lipwise.models.layers import Layers, hidden_output, run_layers
from lipwise.models.units import SILENCE
from lipwise.numeric import Floats, Ints
from lipwise.training.acoustic.flat_start import PROJECTED, fit_scorer
from lipwise.training.acoustic.frame_selector import fit_frame_selector
from lipwise.training.acoustic.gaussians import by_label, discriminant
from lipwise.training.acoustic.words import STRIDE
from lipwise.training.perceptron import Batch, classifying, fit_layers, random_layers, shuffled_batches

_NOISY_STEPS = 1_000_000
"""Copies are made until there are about this many steps."""
_FEWEST_COPIES, _MOST_COPIES = 2, 30
_SILENCE_KEPT = 0.35
_HIDDEN = (240, 240)
_BATCH, _EPOCHS = 384, 3
_SAMPLE = 100_000
_MIXTURE_ROUNDS = 4
ROUNDS = 2 + _MIXTURE_ROUNDS


def _disturbed(
    sound: Floats, labels: Ints, noises: NoiseMaker, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """The start is moved too, so that nothing is learned from the time into a clip."""
    cut = int(rng.integers(np.argmax(labels != SILENCE) + 1)) if rng.random() < 0.25 else 0
    added = int(rng.integers(40)) if rng.random() < 0.25 else 0
    sound = np.pad(sound[cut * STRIDE * HOP :], added * STRIDE * HOP)
    labels = np.pad(labels[cut:], added, constant_values=SILENCE)
    if rng.random() < 0.3:
        faster = change_speed(sound, rng.uniform(0.92, 1.08))
        sound, labels = (
            faster,
            labels[np.arange(len(labels) * len(faster) // len(sound)) * len(sound) // len(faster)],
        )
    if rng.random() < 0.5:
        room = random_room(rng) if rng.random() < 0.25 else None
        sound = filtered(sound, rng, ripple=2.5, room=room, narrow=rng.random() < 0.25)
    if rng.random() < 0.8:
        spoken_power = power(sound) / max(float(np.mean(labels != SILENCE)), 0.1)
        sound = mix(sound, noises.draw(len(sound), rng), rng.triangular(-6, 1, 30), spoken_power)
    return sound, labels


def _frames(sound: Floats, labels: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Either frame of a step may be the one that NmRMR keeps. Half precision halves the memory."""
    frames = AudioFrontEnd().push(sound)
    labels = labels[: len(frames) // STRIDE]
    steps = np.flatnonzero((labels != SILENCE) | (rng.random(len(labels)) < _SILENCE_KEPT))
    return frames[steps * STRIDE + rng.integers(STRIDE, size=len(steps))].astype(np.float16), labels[steps]


def _learn_hidden_layers(
    frames: Floats, labels: Ints, states: int, sample: Floats, rng: np.random.Generator
) -> Layers:
    """They learn to tell the states apart, and so to look past the noise."""
    centre, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-3

    def batches() -> Iterator[Batch]:
        while True:
            for rows in shuffled_batches(np.arange(len(labels)), _BATCH, rng):
                yield (frames[rows].astype(np.float32) - centre) / spread, classifying(labels[rows])

    layers = random_layers([DIMENSIONS, *_HIDDEN, states], rng)
    fit_layers(layers, batches(), max(200, _EPOCHS * len(labels) // _BATCH), rate=5e-3, decay=0.05)
    return (layers[0].after_standardising(centre, spread), *layers[1:-1])


def fit_audio(
    sounds: Sequence[Floats], alignments: Sequence[Ints], states: int, noises: NoiseMaker, components: int,
    seed: int, after_round: Callable[[], object],
) -> tuple[GaussianScorer, FrameSelector]:  # fmt: skip
    copies = int(np.clip(_NOISY_STEPS // sum(map(len, alignments)), _FEWEST_COPIES, _MOST_COPIES))

    def copies_of(i: int) -> list[tuple[Floats, Ints]]:
        rng, clean = np.random.default_rng([seed, i]), (sounds[i], alignments[i])
        return [
            _frames(*(_disturbed(*clean, noises, rng) if copy else clean), rng) for copy in range(copies + 1)
        ]

    made = [copy for clip in map_shared(copies_of, range(len(sounds))) for copy in clip]
    frames, labels = np.concatenate([copy[0] for copy in made]), np.concatenate([copy[1] for copy in made])
    del made
    after_round()
    rng = np.random.default_rng(seed)
    picked = rng.permutation(len(labels))[:_SAMPLE]
    sample = by_label(frames[picked].astype(np.float32), labels[picked], states)
    hidden = _learn_hidden_layers(frames, labels, states, np.concatenate(sample), rng)
    projection = (*hidden, discriminant([hidden_output(hidden, group) for group in sample], PROJECTED))
    after_round()
    frames = np.concatenate(
        [run_layers(projection, frames[at : at + 256]) for at in range(0, len(frames), 256)]
    )
    groups, scorer = by_label(frames, labels, states), None
    groups[SILENCE] = groups[SILENCE][:: 1 + len(groups[SILENCE]) // _SAMPLE]
    for left in reversed(range(_MIXTURE_ROUNDS)):
        scorer = fit_scorer(projection, groups, max(1, components >> max(0, left - 1)), scorer)
        after_round()
    assert scorer is not None
    return scorer, fit_frame_selector(sample)
