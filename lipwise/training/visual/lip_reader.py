"""A lip model from many clips: two perceptrons, trained on the sound's alignment."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.linalg import block_diag

from lipwise.models.layers import Layers, Projection, run_layers
from lipwise.models.units import SILENCE
from lipwise.models.visual.lips import LipInputs, LipModel
from lipwise.numeric import Floats
from lipwise.training.perceptron import Batch, classifying, fit_layers, random_layers, shuffled_batches
from lipwise.training.visual.mouths import Filmed, choose_inputs, fit_appearance

_MASK_SIZE = 96
_HIDDEN = (288, 240)
_BATCH, _EPOCHS, _FEWEST_UPDATES, _MOST_UPDATES = 256, 15, 200, 7000
_CLIPS_AT_ONCE = 350
_SILENCE_KEPT = 0.25
_MOST_BLENDED = 0.4
_HELD_OUT_ONE_IN, _MOST_HELD_OUT = 10, 80
SCALE = 0.5
ROUNDS = 3


def _batches(clips: Sequence[Filmed], inputs: LipInputs, rng: np.random.Generator) -> Iterator[Batch]:
    """Each row is blended with another, which keeps the layers from learning the clips by heart."""
    margins = -inputs.offsets[0], inputs.offsets[-1]
    while True:
        for group in shuffled_batches(np.arange(len(clips)), _CLIPS_AT_ONCE, rng):
            varied = [clips[i].varied(rng) for i in group]
            masked = np.concatenate(
                [inputs.padded(inputs.masked(frames, seen)) for frames, seen, _ in varied]
            )
            labels = np.concatenate(
                [
                    np.pad(np.where(seen > 0, states, -1), margins, constant_values=-1)
                    for _, seen, states in varied
                ]
            )
            used = (labels > SILENCE) | ((labels == SILENCE) & (rng.random(len(labels)) < _SILENCE_KEPT))
            for steps in shuffled_batches(np.flatnonzero(used), _BATCH, rng):
                rows, shares = (
                    inputs.in_context(masked, steps),
                    _MOST_BLENDED * rng.random(len(steps), np.float32),
                )
                rows += shares[:, None] * (np.roll(rows, 1, axis=0) - rows)
                yield rows, classifying(labels[steps], np.roll(labels[steps], 1), shares)


def _as_likelihoods(layers: Layers, counts: Floats) -> Layers:
    # Label smoothing already lifts the rare states, so only half of the prior is divided out.
    bias = layers[-1].bias - 0.5 * np.log((counts + 1) / counts.sum())
    return (*layers[:-1], Projection.of(SCALE * layers[-1].weights, SCALE * bias))


def _averaged(first: Layers, second: Layers) -> Layers:
    """One stack that gives the mean of both outputs. They make different mistakes."""
    weights = [(a.weights, b.weights) for a, b in zip(first, second, strict=True)]
    biases = [np.stack([a.bias, b.bias]) for a, b in zip(first, second, strict=True)]
    return (
        Projection.of(np.hstack(weights[0]), biases[0].ravel()),
        *(Projection.of(block_diag(*w), b.ravel()) for w, b in zip(weights[1:-1], biases[1:-1], strict=True)),
        Projection.of(np.vstack(weights[-1]) / 2, biases[-1].mean(axis=0)),
    )


def fit_lip_reader(
    clips: Sequence[Filmed], states: int, seed: int, after_round: Callable[[], object]
) -> tuple[LipModel, list[tuple[Filmed, Floats]]]:
    """The model, as yet without stream weighting, and clips with scores from a half that never saw them."""
    rng = np.random.default_rng(seed)
    inputs, appearance = choose_inputs(clips, _MASK_SIZE, rng), fit_appearance(clips, rng)
    after_round()
    counts = np.bincount(np.concatenate([clip.labels for clip in clips]), minlength=states).astype(float)
    counts[SILENCE] *= _SILENCE_KEPT
    updates = int(np.clip(_EPOCHS * counts.sum() / _BATCH, _FEWEST_UPDATES, _MOST_UPDATES))
    shuffled = [clips[i] for i in rng.permutation(len(clips))]
    held = min(1 + len(clips) // _HELD_OUT_ONE_IN, _MOST_HELD_OUT)
    halves = []
    for shown in shuffled[held:] or shuffled, shuffled:
        layers = random_layers([len(inputs.mask) * len(inputs.offsets), *_HIDDEN, states], rng)
        fit_layers(layers, _batches(shown, inputs, rng), updates)
        halves.append(_as_likelihoods(layers, counts))
        after_round()
    unseen = [(clip, run_layers(halves[0], inputs.of_clip(*clip.frames()))) for clip in shuffled[:held]]
    return LipModel(inputs, _averaged(*halves), appearance), unseen
