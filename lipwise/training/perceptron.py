"""Trains small stacks of layers in numpy, so that `train` needs no deep-learning framework."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from lipwise.models.layers import Layers, Projection
from lipwise.numeric import Floats, Ints, compiled

_MOMENTUM, _SQUARES_MOMENTUM = np.float32(0.9), np.float32(0.99)
_WARM_UP = 50

Batch = tuple[Floats, Callable[[Floats], Floats]]
"""Rows, and the function from their outputs to the gradient of the loss there."""


@compiled
def _adam(values: Floats, gradient: Floats, moments: Floats, rate: np.float32, keep: np.float32) -> None:
    mean, square = moments[0], moments[1]
    one, tiny = np.float32(1), np.float32(1e-12)
    for i in range(len(values)):
        slope = gradient[i] + tiny  # Keeps unused weights' moments from turning subnormal, which is slow.
        mean[i] = _MOMENTUM * mean[i] + (one - _MOMENTUM) * slope
        square[i] = _SQUARES_MOMENTUM * square[i] + (one - _SQUARES_MOMENTUM) * slope * slope
        values[i] = keep * values[i] - rate * mean[i] / np.sqrt(square[i] + tiny)


def classifying(
    labels: Ints, others: Ints | None = None, shares: Floats | float = 0.0, smoothing: float = 0.05
) -> Callable[[Floats], Floats]:
    """The gradient of the cross-entropy. A row may be a blend, with its share of `others`' label."""

    def gradient(outputs: Floats) -> Floats:
        outputs -= outputs.max(axis=1, keepdims=True)
        np.exp(np.maximum(outputs, -25, out=outputs), out=outputs)
        outputs /= outputs.sum(axis=1, keepdims=True)
        outputs -= smoothing / outputs.shape[1]
        outputs[np.arange(len(labels)), labels] -= (1 - smoothing) * (1 - shares)
        if others is not None:
            outputs[np.arange(len(labels)), others] -= (1 - smoothing) * shares
        return outputs

    return gradient


def random_layers(sizes: Sequence[int], rng: np.random.Generator) -> Layers:
    return tuple(
        Projection.of(rng.standard_normal((inputs, outputs)) / np.sqrt(inputs), np.zeros(outputs))
        for inputs, outputs in pairwise(sizes)
    )


def shuffled_batches(places: Ints, size: int, rng: np.random.Generator) -> list[Ints]:
    return np.array_split(rng.permutation(places), max(1, len(places) // size))


def fit_layers(
    layers: Layers, batches: Iterator[Batch], updates: int, rate: float = 3e-3, decay: float = 0.1
) -> None:
    """AdamW, in place, with a rate that falls to zero."""
    arrays = [array for layer in layers for array in (layer.weights, layer.bias)]
    moments = {id(array): np.zeros((2, array.size), np.float32) for array in arrays}
    for update, (rows, loss_gradient) in zip(range(updates), batches, strict=False):
        step = np.float32(rate * min((update + 1) / _WARM_UP, 1 - update / updates))
        inputs = [rows]
        for layer in layers[:-1]:
            hidden = inputs[-1] @ layer.weights
            hidden += layer.bias
            inputs.append(np.maximum(hidden, 0, out=hidden))
        slope = loss_gradient(inputs[-1] @ layers[-1].weights + layers[-1].bias)
        for layer in reversed(layers):
            given = inputs.pop()
            changes = (layer.weights, given.T @ slope, decay), (layer.bias, slope.sum(axis=0), 0.0)
            if inputs:
                slope = slope @ layer.weights.T
                slope *= given > 0
            for array, change, pull in changes:
                _adam(array.ravel(), change.ravel(), moments[id(array)], step, np.float32(1 - step * pull))
