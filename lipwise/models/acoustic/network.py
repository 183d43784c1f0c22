"""The streaming network that scores sound for the bundled model."""

from dataclasses import dataclass

import numpy as np

from lipwise.models.layers import Layers, Projection, run_layers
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
    own_voice: Layers = ()
    """From the same rows as `last`: the log odds that this step's voice also spoke 1, 2, ... steps ago."""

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
def _contract(hidden: Floats, weights: Floats, out: Floats) -> None:
    """out += max(hidden, 0) ** 2 @ weights. Most units are off, and their weights are never read."""
    units, squares = np.zeros(hidden.shape[1] + 8, np.uint64), np.zeros(hidden.shape[1] + 8, np.float32)
    for t in range(len(hidden)):
        on = 0
        for unit in range(hidden.shape[1]):
            units[on], squares[on] = unit, hidden[t, unit] * hidden[t, unit]
            on += hidden[t, unit] > 0
        squares[on : on + 8] = 0
        for k in range(0, on, 8):
            u0, u1, u2, u3, u4, u5, u6, u7 = units[k : k + 8]
            a0, a1, a2, a3, a4, a5, a6, a7 = squares[k : k + 8]
            for j in range(out.shape[1]):
                low = a0 * weights[u0, j] + a1 * weights[u1, j] + a2 * weights[u2, j] + a3 * weights[u3, j]
                high = a4 * weights[u4, j] + a5 * weights[u5, j] + a6 * weights[u6, j] + a7 * weights[u7, j]
                out[t, j] += low + high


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
        start = held + taps - 1 - lags[block]
        rows = inputs[start : start + count]
        _contract(hidden, contract[block], rows)
    _normalise(rows)
    return rows


class NetworkStream:
    def __init__(self, network: Network) -> None:
        self._network = network
        blocks, taps, width = network.filters.shape
        self._past = np.zeros((blocks, taps - 1, width), np.float32)
        self._owed = network.lags.astype(np.int64)

    def push(self, frames: Floats, sources: Ints, last: bool = False) -> tuple[Floats, Floats]:
        """Scores and `own_voice`, from each step's middle source. They lag by the look-ahead until `last`."""
        frames = frames[sources[:, sources.shape[1] // 2]]
        net = self._network
        weights = net.filters, net.lags, net.expand, net.expand_bias, net.contract
        rows = _run_blocks(net.first(frames), self._past, self._owed, last, *weights)
        return net.last(rows), run_layers(net.own_voice, rows) if net.own_voice else rows[:, :0]
