"""Trains small stacks of layers in numpy, so that `train` needs no deep-learning framework."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np

from lipwise.models.layers import Layers, Projection
from lipwise.numeric import Floats, Ints, compiled

_MOMENTUM, _SQUARES_MOMENTUM = np.float32(0.9), np.float32(0.99)
_WARM_UP = 50
_SMOOTHING = 0.05


@compiled
def _adam(values: Floats, gradient: Floats, moments: Floats, rate: np.float32, keep: np.float32) -> None:
    mean, square = moments[0], moments[1]
    one, tiny = np.float32(1), np.float32(1e-12)
    for i in range(len(values)):
        slope = gradient[i] + tiny  # Keeps unused weights' moments from turning subnormal, which is slow.
        mean[i] = _MOMENTUM * mean[i] + (one - _MOMENTUM) * slope
        square[i] = _SQUARES_MOMENTUM * square[i] + (one - _SQUARES_MOMENTUM) * slope * slope
        values[i] = keep * values[i] - rate * mean[i] / np.sqrt(square[i] + tiny)


def classifying(labels: Ints) -> Callable[[Floats], Floats]:
    """The gradient of the cross-entropy with these labels, as a function of the outputs."""

    def gradient(outputs: Floats) -> Floats:
        outputs -= outputs.max(axis=1, keepdims=True)
        np.exp(np.maximum(outputs, -25, out=outputs), out=outputs)
        outputs /= outputs.sum(axis=1, keepdims=True)
        outputs -= _SMOOTHING / outputs.shape[1]
        outputs[np.arange(len(labels)), labels] -= 1 - _SMOOTHING
        return outputs

    return gradient


def fit_layers(
    batches: Iterable[tuple[Floats, Callable[[Floats], Floats]]], updates: int, sizes: Sequence[int],
    rng: np.random.Generator, rate: float = 3e-3, decay: float = 0.1, dropout: float = 0.0,
) -> Layers:  # fmt: skip
    """AdamW. A batch is rows, with the function from their outputs to the loss's gradient there."""
    layers = tuple(
        Projection.of(rng.standard_normal((inputs, outputs)) / np.sqrt(inputs), np.zeros(outputs))
        for inputs, outputs in pairwise(sizes)
    )
    moments = {
        id(a): np.zeros((2, a.size), np.float32) for layer in layers for a in (layer.weights, layer.bias)
    }
    kept = ((rng.random((4096, max(sizes))) >= dropout) / (1 - dropout)).astype(np.float32)
    for update, (rows, loss_gradient) in zip(range(updates), batches, strict=False):
        step = rate * min((update + 1) / _WARM_UP, 1 - update / updates)
        inputs, gates = [rows], []
        for layer in layers[:-1]:
            hidden = inputs[-1] @ layer.weights
            hidden += layer.bias
            start = rng.integers(len(kept) - len(rows)) if dropout else 0
            gates.append(
                kept[start : start + len(rows), : hidden.shape[1]] * (hidden > 0) if dropout else hidden > 0
            )
            hidden *= gates[-1]
            inputs.append(hidden)
        slope = loss_gradient(inputs[-1] @ layers[-1].weights + layers[-1].bias)
        for layer in reversed(layers):
            changes = (layer.weights, inputs.pop().T @ slope, decay), (layer.bias, slope.sum(axis=0), 0.0)
            if gates:
                slope = slope @ layer.weights.T
                slope *= gates.pop()
            for array, change, pull in changes:
                _adam(
                    array.ravel(),
                    change.ravel(),
                    moments[id(array)],
                    np.float32(step),
                    np.float32(1 - step * pull),
                )
    return layers
