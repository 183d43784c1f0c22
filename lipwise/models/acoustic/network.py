"""The streaming network that scores sound for the bundled model."""

from dataclasses import dataclass

import numpy as np

from lipwise.models.layers import Layers, Projection, run_layers
from lipwise.numeric import Floats, Ints, add_product, compiled, copy_rows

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
def _contract(hidden: Floats, weights: Floats, units: Ints, squares: Floats, out: Floats) -> None:
    """out += max(hidden, 0) ** 2 @ weights. Most units are off, and their weights are never read."""
    for t in range(len(hidden)):
        on = 0
        for unit in range(hidden.shape[1]):
            units[on], squares[on] = unit, hidden[t, unit] * hidden[t, unit]
            on += hidden[t, unit] > 0
        for k in range(on, on + 4):
            squares[k] = 0
        row = out[t]
        for k in range(0, on, 4):
            w0, w1, w2, w3 = (
                weights[units[k]],
                weights[units[k + 1]],
                weights[units[k + 2]],
                weights[units[k + 3]],
            )
            a0, a1, a2, a3 = squares[k], squares[k + 1], squares[k + 2], squares[k + 3]
            for j in range(len(row)):
                row[j] += a0 * w0[j] + a1 * w1[j] + a2 * w2[j] + a3 * w3[j]


@compiled
def _filter(line: Floats, filters: Floats, out: Floats) -> None:
    for t in range(len(out)):
        row = out[t]
        for d in range(len(row)):
            row[d] = 0
        for tap in range(len(filters)):
            weights, inputs = filters[tap], line[t + tap]
            for d in range(len(row)):
                row[d] += weights[d] * inputs[d]


@compiled
def _run_blocks(
    line: Floats, count: int, last: bool, past: Floats, owed: Ints,
    filters: Floats, lags: Ints, expand: Floats, expand_bias: Floats, contract: Floats,
    mixed: Floats, hidden: Floats, units: Ints, squares: Floats,
) -> int:  # fmt: skip
    """In place, on the `count` rows that follow a block's memory in `line`. Gives how many come out.

    `past` holds each block's latest inputs, and `owed` how many outputs it must still hold back.
    """
    memory = past.shape[1]
    for block in range(len(filters)):
        arrived = count + (lags[block] if last else 0)
        for t in range(memory + count, memory + arrived):
            for d in range(line.shape[1]):
                line[t, d] = 0
        held = min(owed[block], arrived)
        owed[block] -= held
        count = arrived - held
        copy_rows(past[block], line)
        copy_rows(line[arrived : arrived + memory], past[block])
        _filter(line[held:], filters[block], mixed[:count])
        _normalise(mixed[:count])
        for t in range(count):
            copy_rows(expand_bias[block : block + 1], hidden[t:])
        add_product(mixed[:count], expand[block], hidden[:count])
        start = held + memory - lags[block]
        copy_rows(line[start : start + count], mixed)
        _contract(hidden[:count], contract[block], units, squares, mixed)
        copy_rows(mixed[:count], line[memory:])
    _normalise(line[memory : memory + count])
    return count


class NetworkStream:
    def __init__(self, network: Network) -> None:
        self._network = network
        blocks, taps, width = network.filters.shape
        self._past = np.zeros((blocks, taps - 1, width), np.float32)
        self._owed, self._lag = network.lags.astype(np.int64), int(network.lags.sum())
        self._active = tuple(np.zeros(network.expand.shape[2] + 4, kind) for kind in (np.uint64, np.float32))

    def push(self, frames: Floats, sources: Ints, last: bool = False) -> tuple[Floats, Floats]:
        """Scores and `own_voice`, from each step's middle source. They lag by the look-ahead until `last`."""
        net, (_, memory, width), count = self._network, self._past.shape, len(sources)
        line, mixed = np.empty((2, memory + count + self._lag, width), np.float32)
        hidden = np.empty((len(line), net.expand.shape[2]), np.float32)
        line[memory : memory + count] = net.first(frames[sources[:, sources.shape[1] // 2]])
        weights = net.filters, net.lags, net.expand, net.expand_bias, net.contract
        count = _run_blocks(line, count, last, self._past, self._owed, *weights, mixed, hidden, *self._active)
        rows = line[memory : memory + count]
        return net.last(rows), run_layers(net.own_voice, rows) if net.own_voice else rows[:, :0]
