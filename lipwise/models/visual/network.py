"""The bundled lip model, which reads anyone: convolutions over the mouth and its change, then over time."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise.media.stream import Samples, to_samples
from lipwise.models import storage
from lipwise.models.layers import Layers, Projection
from lipwise.models.units import PhoneUnits
from lipwise.models.visual.lips import LipInputs
from lipwise.numeric import Flags, Floats, Ints

BUNDLED_LIPS = Path(__file__).parents[2] / "data" / "lips"
STEP: Samples = to_samples(0.03)
KERNELS = ((4, 2), (3, 1), (3, 2))
"""The size and the stride of each convolution over the thumbnail."""
TAPS = ((-2, -1, 0, 1), (-2, 0, 1), (-4, -2, 0, 2))
"""The steps that each layer over time reads."""
PAST, FUTURE = (sum(abs(taps[end]) for taps in TAPS) for end in (0, -1))
_PRACTISED = 3  # steps


@cache
def _patches(shape: tuple[int, int], size: int, stride: int) -> Ints:
    """(rows, columns, size * size): the pixels under each position of a kernel."""
    windows = sliding_window_view(np.arange(shape[0] * shape[1]).reshape(shape), (size, size))[
        ::stride, ::stride
    ]
    return windows.reshape(*windows.shape[:2], -1)


@dataclass(frozen=True)
class LipNetwork:
    inputs: LipInputs
    """The SRFC mask. Its offsets are not used."""
    spatial: Layers
    embedding: Projection
    """From the last convolution and the masked DCTs."""
    temporal: Layers
    """Each adds to the row at its tap 0."""
    last: Projection
    """Log likelihoods, up to a constant, of silence and of each half of each phone."""
    practice: Ints
    """Steps of training for each half-phone beside each neighbour, laid out as `PhoneUnits.halves`."""

    def embed(self, frames: Floats, images: Floats, qualities: Floats) -> Floats:
        """One row for each step, from that step alone. It is zero where no face is seen."""
        rows, seen = np.zeros((len(frames), len(self.embedding.bias)), np.float32), qualities > 0
        if count := int(seen.sum()):
            shape, maps = images.shape[1:3], images[seen].reshape(count, -1, images.shape[3])
            for layer, kernel in zip(self.spatial, KERNELS, strict=True):
                patches = _patches(shape, *kernel)
                under = maps.take(patches.ravel(), axis=1).reshape(-1, len(layer.weights))
                shape, maps = (
                    patches.shape[:2],
                    np.maximum(layer(under), 0).reshape(count, -1, len(layer.bias)),
                )
            both = np.hstack([maps.reshape(count, -1), self.inputs.masked(frames[seen], qualities[seen])])
            rows[seen] = np.maximum(self.embedding(both), 0)
        return rows

    def scores(self, rows: Floats) -> Floats:
        """For all of `embed`'s rows but the first `PAST` and the last `FUTURE`."""
        for layer, taps in zip(self.temporal, TAPS, strict=True):
            count = len(rows) - taps[-1] + taps[0]
            shifted = [rows[tap - taps[0] :][:count] for tap in taps]
            rows = shifted[taps.index(0)] + np.maximum(layer(np.hstack(shifted)), 0)
        return self.last(rows)

    def practised(self, units: PhoneUnits) -> Flags:
        states = np.zeros(units.state_count, bool)
        states[units.halves[self.practice >= _PRACTISED]] = True
        return states

    def save(self, folder: Path) -> None:
        arrays = storage.flatten(self)
        halved = {name: array.astype(np.float16) for name, array in arrays.items() if "weights" in name}
        storage.save(folder, "lips of strangers", arrays | halved)

    @classmethod
    def load(cls, folder: Path = BUNDLED_LIPS) -> LipNetwork:
        return storage.rebuild(cls, storage.load(folder, str)[1])
