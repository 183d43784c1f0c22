"""The streaming network that scores sound for the bundled model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lipwise.models.layers import Layers, Projection, run_layers
from lipwise.numeric import Floats, Ints, compiled, copy_rows
from lipwise.products import add_product

NORM_EPSILON = 1e-5


def _quantised(weights: Floats, axis: int) -> tuple[Ints, Floats]:
    scales = np.abs(weights).max(axis, keepdims=True) / 127 + 1e-12
    return np.rint(weights / scales).astype(np.int8), scales.squeeze(axis)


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

    @cached_property
    def in_bytes(self) -> tuple[Ints, Floats, Floats, Ints]:
        """`expand` in 8 bits, its bias, each hidden unit's gain, and `contract` in 8 bits.

        A live stream reads all the weights for a few steps, so their size is most of its cost.
        """
        (expand, into), (contract, out_of) = _quantised(self.expand, 1), _quantised(self.contract, 2)
        return expand, self.expand_bias / into, into * into * out_of, contract

    def open(self) -> NetworkStream:
        return NetworkStream(self)


@compiled
def _normalise(rows: Floats) -> None:
    for t in range(len(rows)):
        row, total = rows[t], np.float32(0)
        for d in range(len(row)):
            total += row[d] * row[d]
        scale = np.float32(1 / np.sqrt(total / len(row) + NORM_EPSILON))
        for d in range(len(row)):
            row[d] *= scale


@compiled
def _activate(hidden: Floats, bias: Floats, gains: Floats) -> None:
    for t in range(len(hidden)):
        row = hidden[t]
        for unit in range(len(row)):
            rectified = max(row[unit] + bias[unit], np.float32(0))
            row[unit] = rectified * rectified * gains[unit]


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
    filters: Floats, lags: Ints, expand: Ints, expand_bias: Floats, gains: Floats, contract: Ints,
    mixed: Floats, hidden: Floats,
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
            for unit in range(hidden.shape[1]):
                hidden[t, unit] = 0
        add_product(mixed[:count], expand[block], hidden[:count])
        _activate(hidden[:count], expand_bias[block], gains[block])
        start = held + memory - lags[block]
        copy_rows(line[start : start + count], mixed)
        add_product(hidden[:count], contract[block], mixed[:count])
        copy_rows(mixed[:count], line[memory:])
    _normalise(line[memory : memory + count])
    return count


class NetworkStream:
    def __init__(self, network: Network) -> None:
        self._network = network
        blocks, taps, width = network.filters.shape
        self._past = np.zeros((blocks, taps - 1, width), np.float32)
        self._owed, self._lag = network.lags.astype(np.int64), int(network.lags.sum())

    def push(self, frames: Floats, sources: Ints, last: bool = False) -> tuple[Floats, Floats]:
        """Scores and `own_voice`, from each step's middle source. They lag by the look-ahead until `last`."""
        net, (_, memory, width), count = self._network, self._past.shape, len(sources)
        line, mixed = np.empty((2, memory + count + self._lag, width), np.float32)
        hidden = np.empty((len(line), net.expand.shape[2]), np.float32)
        line[memory : memory + count] = net.first(frames[sources[:, sources.shape[1] // 2]])
        weights = net.filters, net.lags, *net.in_bytes
        count = _run_blocks(line, count, last, self._past, self._owed, *weights, mixed, hidden)
        rows = line[memory : memory + count]
        return net.last(rows), run_layers(net.own_voice, rows) if net.own_voice else rows[:, :0]
