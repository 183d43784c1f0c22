"""Linear maps, alone and stacked."""

from dataclasses import dataclass

import numpy as np

from lipwise.numeric import Floats
from lipwise.products import affine


@dataclass(frozen=True)
class Projection:
    weights: Floats
    """(inputs, outputs)"""
    bias: Floats

    @classmethod
    def of(cls, weights: Floats, bias: Floats) -> Projection:
        """From arrays of any layout and precision."""
        return cls(np.ascontiguousarray(weights, np.float32), np.ascontiguousarray(bias, np.float32))

    def __call__(self, rows: Floats) -> Floats:
        return affine(rows, self.weights, self.bias)

    def after_standardising(self, centre: Floats, spread: Floats) -> Projection:
        """The same map, for rows that have not yet had `centre` taken away and been divided by `spread`."""
        return Projection.of(self.weights / spread[:, None], self.bias - centre / spread @ self.weights)


Layers = tuple[Projection, ...]


def hidden_output(layers: Layers, rows: Floats) -> Floats:
    """With a rectifier after each layer."""
    for layer in layers:
        rows = np.maximum(layer(rows), 0)
    return rows


def run_layers(layers: Layers, rows: Floats) -> Floats:
    """With a rectifier after each layer but the last."""
    return layers[-1](hidden_output(layers[:-1], rows))


def logistic(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds.clip(-30, 30))))
