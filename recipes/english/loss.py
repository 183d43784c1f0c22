"""Lattice-free MMI against a bigram of states, with cross-entropy beside it."""

import numpy as np
import scipy.sparse
import torch

from lipwise.models.units import SILENCE, PhoneUnits
from lipwise.numeric import compiled
from recipes.english.batches import Batch
from recipes.english.corpus import Recording, piece_states

ACOUSTIC_SCALE = 0.5
"""The gradient takes a square root for it."""
CROSS_ENTROPY_WEIGHT = 0.2
LANES = 32
"""A batch is cut into this many parts, which the denominator runs through side by side."""
_LEAK = np.float32(1e-4)


def state_bigram(recordings: list[Recording], units: PhoneUnits) -> np.ndarray:
    counts = np.zeros((units.state_count,) * 2)
    for recording in recordings:
        states = np.concatenate([[SILENCE], piece_states(units, recording.pieces), [SILENCE]])
        # Read speech has few pauses, and commands have many: every word may start or end at one.
        np.add.at(counts, (states[:-1], states[1:]), 1 if recording.corpus == "librispeech" else 0.3)
    first, second = units.halves[:, :, -1]
    counts[SILENCE, first] += 0.3 * counts[:, first].sum(axis=0) + 1
    counts[second, SILENCE] += 0.3 * counts[second].sum(axis=1) + 1
    moves = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    moves += (moves * units.skippable) @ moves
    moves[moves < 1e-4] = 0
    np.fill_diagonal(moves, 1)
    return moves.astype(np.float32)


@compiled
def _numerator(likelihoods, states, windows, optional, moves):
    """Occupancy of each (step, state) within its window, and the log total."""
    steps = len(likelihoods)
    offsets = np.concatenate((np.zeros(1, np.int64), np.cumsum(windows[:, 1] - windows[:, 0] + 1)))
    forward, backward = np.zeros(offsets[-1]), np.zeros(offsets[-1])
    low = np.searchsorted(windows[:, 1], np.arange(steps))
    high = np.searchsorted(windows[:, 0], np.arange(steps), "right")
    place = offsets[:-1] - windows[:, 0]
    total = 0.0
    for t in range(steps):
        for j in range(low[t], high[t]):
            arriving = 1e-30
            for i in range(j, low[t - 1] - 1 if t else j, -1):
                if i < high[t - 1]:
                    arriving += forward[place[i] + t - 1] * max(moves[states[i], states[j]], 1e-4)
                if i < j and not optional[i]:
                    break
            forward[place[j] + t] = arriving * likelihoods[t, states[j]]
        here = place[low[t] : high[t]] + t
        scale = forward[here].sum()
        forward[here] /= scale
        total += np.log(scale) if scale > 1e-28 else 0.0
    rows, columns, shares = [0], [0], [0.0]
    for t in range(steps - 1, -1, -1):
        for i in range(low[t], high[t]):
            leaving = 1e-30
            for j in range(i, high[t + 1] if t + 1 < steps else i):
                if j >= low[t + 1]:
                    move = max(moves[states[i], states[j]], 1e-4)
                    leaving += backward[place[j] + t + 1] * move * likelihoods[t + 1, states[j]]
                if j > i and not optional[j]:
                    break
            backward[place[i] + t] = leaving
        here = place[low[t] : high[t]] + t
        backward[here] /= backward[here].sum()
        both = forward[here] * backward[here]
        for k in range(len(here)):
            rows.append(t)
            columns.append(states[low[t] + k])
            shares.append(both[k] / both.sum())
    return np.array(rows), np.array(columns), np.array(shares), total


@compiled
def _spread(matrix, values, out):
    """out = matrix @ values + a leak, for values (states, lanes) that are scaled here to sum to one."""
    bounds, others, weights = matrix
    lanes = values.shape[1]
    sums = np.zeros(lanes, np.float32)
    for s in range(len(values)):
        for b in range(lanes):
            sums[b] += values[s, b]
    scales = np.float32(1) / sums
    for s in range(len(out)):
        row = out[s]
        row[:] = 0
        for arc in range(bounds[s], bounds[s + 1], 4):
            w0, w1, w2, w3 = weights[arc], weights[arc + 1], weights[arc + 2], weights[arc + 3]
            v0, v1 = values[others[arc]], values[others[arc + 1]]
            v2, v3 = values[others[arc + 2]], values[others[arc + 3]]
            for b in range(lanes):
                row[b] += w0 * v0[b] + w1 * v1[b] + w2 * v2[b] + w3 * v3[b]
        for b in range(lanes):
            row[b] = row[b] * scales[b] + _LEAK / np.float32(len(out))
    return np.log(sums).sum()


@compiled
def _denominator(likelihoods, into, out_of, occupancy):
    """Both arrays are (steps, states, lanes)."""
    steps, states, lanes = likelihoods.shape
    total = 0.0
    weighted = np.empty((states, lanes), np.float32)
    occupancy[0] = 1 / states
    backward = np.ones((states, lanes), np.float32)
    for t in range(steps):
        for s in range(states):
            for b in range(lanes):
                occupancy[t, s, b] *= likelihoods[t, s, b]
        total += _spread(into, occupancy[t], occupancy[t + 1] if t + 1 < steps else weighted)
    for t in range(steps - 1, -1, -1):
        for s in range(states):
            for b in range(lanes):
                occupancy[t, s, b] *= backward[s, b]
                weighted[s, b] = backward[s, b] * likelihoods[t, s, b]
        _spread(out_of, weighted, backward)
    return total


def _in_fours(matrix):
    """Sparse rows, padded with zeros to multiples of four."""
    rows = scipy.sparse.csr_array(matrix)
    ends = np.repeat(rows.indptr[1:], -np.diff(rows.indptr) % 4)
    bounds = np.append(0, np.cumsum(-(-np.diff(rows.indptr) // 4) * 4))
    return (
        bounds.astype(np.uint32),
        np.insert(rows.indices, ends, 0).astype(np.uint32),
        np.insert(rows.data, ends, 0),
    )


@torch.compile
def _posteriors(logits, inside, prior):
    posteriors = torch.softmax(logits.float(), dim=1)
    likelihoods = (posteriors + 1e-20).sqrt() * prior.rsqrt()
    likelihoods = torch.where(inside[:, None], likelihoods, (torch.arange(len(prior)) == SILENCE) + 1e-10)
    return posteriors, likelihoods, likelihoods.view(LANES, -1, len(prior)).permute(1, 2, 0).contiguous()


@torch.compile
def _expected(posteriors, occupancy, inside):
    rivals = (occupancy / occupancy.sum(dim=1, keepdim=True)).permute(2, 0, 1).reshape(posteriors.shape)
    return (rivals + CROSS_ENTROPY_WEIGHT * posteriors) * inside[:, None]


class SequenceLoss:
    def __init__(self, moves: np.ndarray, units: PhoneUnits):
        self._moves, self._into, self._out_of = moves, _in_fours(moves.T), _in_fours(moves)
        self._optional = units.skippable | (np.arange(units.state_count) == SILENCE)

    def gradient(self, logits: torch.Tensor, batch: Batch, prior: torch.Tensor):
        """The gradient at the logits and the loss per step. `prior` follows the states' occupancy."""
        inside = torch.from_numpy(batch.inside)
        posteriors, likelihoods, in_lanes = _posteriors(logits.detach(), inside, prior)
        optional = self._optional[batch.states]
        rows, columns, shares, right = _numerator(
            likelihoods.numpy(), batch.states, batch.windows, optional, self._moves
        )
        shares *= batch.inside[rows]
        occupancy = torch.empty_like(in_lanes)
        anything = _denominator(in_lanes.numpy(), self._into, self._out_of, occupancy.numpy())
        gradient = _expected(posteriors, occupancy, inside).contiguous()
        np.subtract.at(gradient.numpy(), (rows, columns), ((1 + CROSS_ENTROPY_WEIGHT) * shares).astype("f"))
        seen = np.bincount(columns, shares, len(prior)) / shares.sum() + 2e-5
        prior.lerp_(torch.from_numpy(seen).float(), 0.005)
        return gradient.to(logits.dtype), (anything - right) / len(logits)
