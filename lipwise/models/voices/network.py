"""A small convolutional network that turns speech into a vector in which like voices lie close."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise.features.voice import network_input
from lipwise.models.storage import Arrays
from lipwise.numeric import Floats
from lipwise.products import add_product, affine


class Layer(NamedTuple):
    """A square convolution over time and frequency, then a rectifier."""

    channels: int
    size: int
    stride: tuple[int, int] = (1, 1)

    @property
    def residual(self) -> bool:
        return self.stride == (1, 1)


LAYERS = (
    Layer(16, 5, (2, 2)),
    Layer(32, 3, (1, 2)),
    Layer(32, 3),
    Layer(64, 3, (2, 2)),
    Layer(64, 3),
    Layer(64, 3),
)
VARIANCE_FLOOR = 1e-3


def _convolve(maps: Floats, layer: Layer, weights: Floats, bias: Floats) -> Floats:
    """Maps are (channels, bands, frames). Positions, not the few channels, make the long inner loop."""
    channels, bands, frames = maps.shape
    margin = layer.size // 2
    padded = np.zeros((channels, bands + 2 * margin, frames + 2 * margin), np.float32)
    padded[:, margin:-margin, margin:-margin] = maps
    patches = sliding_window_view(padded, (layer.size, layer.size), axis=(1, 2))
    patches = patches[:, :: layer.stride[1], :: layer.stride[0]].transpose(4, 3, 0, 1, 2)
    out = np.empty((layer.channels, *patches.shape[3:]), np.float32)
    out[:] = bias[:, None, None]
    columns = np.ascontiguousarray(patches).reshape(weights.shape[1], -1)
    add_product(weights, columns, out.reshape(layer.channels, -1))
    np.maximum(out, 0, out=out)
    return out + maps if layer.residual else out


@dataclass(frozen=True)
class VoiceNetwork:
    arrays: Arrays
    """`NAME.weights` and `NAME.bias` for each layer's number, for `frame` and for `embedding`."""

    def _layer(self, name: object) -> tuple[Floats, Floats]:
        return self.arrays[f"{name}.weights"], self.arrays[f"{name}.bias"]

    def pool(self, powers: Floats) -> Floats:
        """The last layer's means and deviations over the band powers of speech, 10 ms apart."""
        maps = network_input(powers).T[None]
        for number, layer in enumerate(LAYERS):
            maps = _convolve(maps, layer, *self._layer(number))
        frames = np.maximum(affine(maps.T.reshape(maps.shape[2], -1), *self._layer("frame")), 0)
        return np.concatenate([frames.mean(axis=0), np.sqrt(frames.var(axis=0) + VARIANCE_FLOOR)])

    def embed(self, powers: Floats) -> Floats:
        return np.asarray(affine(self.pool(powers)[None], *self._layer("embedding"))[0])
