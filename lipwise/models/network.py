"""The streaming network that scores sound for the bundled model."""

from dataclasses import dataclass

import numpy as np

from lipwise.models.layers import Projection
from lipwise.numeric import Floats, Ints, add_product, compiled

NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Network:
    """Residual blocks. Each filters every channel over time, normalises, expands, squares and contracts."""

    first: Projection
    filters: Floats
    """(blocks, taps, width)"""
    lags: Ints
    """(blocks,) Steps that each block looks ahead."""
    expand: Floats
    """(blocks, width, hidden)"""
    expand_bias: Floats
    contract: Floats
    """(blocks, hidden, width)"""
    last: Projection

    @property
    def state_count(self) -> int:
        return len(self.last.bias)

    def open(self) -> "NetworkStream":
        return NetworkStream(self)


@compiled
def _normalise(rows: Floats) -> None:
    for row in rows:
        total = np.float32(0)
        for value in row:
            total += value * value
        scale = np.float32(1 / np.sqrt(total / len(row) + NORM_EPSILON))
        for d in range(len(row)):
            row[d] *= scale


@compiled
def _run_blocks(
    rows: Floats, past: Floats, owed: Ints, last: bool,
    filters: Floats, lags: Ints, expand: Floats, expand_bias: Floats, contract: Floats,
) -> Floats:  # fmt: skip
    """`past` holds each block's latest inputs, and `owed` how many outputs it must still hold back."""
    taps, width = filters.shape[1:]
    for block in range(len(filters)):
        arrived = len(rows) + (lags[block] if last else 0)
        held = min(owed[block], arrived)
        owed[block] -= held
        count = arrived - held
        inputs = np.zeros((taps - 1 + arrived, width), np.float32)
        inputs[: taps - 1] = past[block]
        inputs[taps - 1 : taps - 1 + len(rows)] = rows
        past[block] = inputs[arrived:]
        mixed = np.zeros((count, width), np.float32)
        hidden = np.empty((count, expand.shape[2]), np.float32)
        for t in range(count):
            for tap in range(taps):
                for d in range(width):
                    mixed[t, d] += filters[block, tap, d] * inputs[held + t + tap, d]
            for h in range(hidden.shape[1]):
                hidden[t, h] = expand_bias[block, h]
        _normalise(mixed)
        add_product(mixed, expand[block], hidden)
        for t in range(count):
            for h in range(hidden.shape[1]):
                hidden[t, h] = max(hidden[t, h], np.float32(0)) * hidden[t, h]
        start = held + taps - 1 - lags[block]
        rows = inputs[start : start + count]
        add_product(hidden, contract[block], rows)
    _normalise(rows)
    return rows


class NetworkStream:
    def __init__(self, network: Network) -> None:
        self._network = network
        blocks, taps, width = network.filters.shape
        self._past = np.zeros((blocks, taps - 1, width), np.float32)
        self._owed = network.lags.astype(np.int64)

    def push(self, frames: Floats, sources: Ints, last: bool = False) -> Floats:
        """Scores (steps, states) from each step's middle source. They lag by the look-ahead until `last`."""
        frames = frames[sources[:, sources.shape[1] // 2]]
        net = self._network
        weights = net.filters, net.lags, net.expand, net.expand_bias, net.contract
        return net.last(_run_blocks(net.first(frames), self._past, self._owed, last, *weights))
