"""Chains of states, merged as far as they begin alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipwise.models.units import SILENCE, Chain
from lipwise.numeric import Flags, Floats, Ints


class PrefixTree(NamedTuple):
    """The first cells are the roots. A cell's moves and ends lie from its bound to the next cell's."""

    state: Ints
    promise: Floats
    """The highest merit of the branches that a cell leads to."""
    move_bounds: Ints
    moves: Ints
    end_bounds: Ints
    ends: Ints
    """The branches that may end at a cell."""


def _by_cell(pairs: Sequence[tuple[Ints, Ints]], cells: int) -> tuple[Ints, Ints]:
    owners, items = (np.concatenate([np.zeros(0, np.int64), *(pair[i] for pair in pairs)]) for i in (0, 1))
    bounds = np.append(0, np.cumsum(np.bincount(owners, minlength=cells)))
    return bounds.astype(np.int32), items[np.argsort(owners, kind="stable")].astype(np.int32)


def prefix_tree(
    roots: int, root_of: Ints, chains: Sequence[Chain], chain_of: Ints, merits: Floats, skippable: Flags
) -> PrefixTree:
    """Branch b runs from `root_of[b]` through the states of `chains[chain_of[b]]`."""
    lengths = np.array([len(chain) for chain in chains], np.int64)
    spelt = np.array([state for chain in chains for state in chain], np.int64)
    first, length = (np.cumsum(lengths) - lengths)[chain_of], lengths[chain_of]
    branches, parent = np.arange(len(chain_of)), np.asarray(root_of, np.int64)
    grandparent = parent
    states, promises, cells = [np.full(roots, SILENCE)], [np.zeros(roots, np.float32)], roots
    moves, ends = [], []
    for depth in range(length.max(initial=0)):
        state = spelt[first[branches] + depth]
        _, one, place = np.unique(parent * len(skippable) + state, return_index=True, return_inverse=True)
        promises.append(np.full(len(one), -np.inf, np.float32))
        np.maximum.at(promises[-1], place, merits[branches])
        states.append(state[one])
        here, cells = cells + place, cells + len(one)
        moves.append((parent[one], here[one]))
        if depth:
            leaping = one[skippable[spelt[first[branches[one]] + depth - 1]]]
            moves.append((grandparent[leaping], here[leaping]))
        done = length[branches] == depth + 1
        early = done & skippable[state]
        ends += [(here[done], branches[done]), (parent[early], branches[early])]
        branches, grandparent, parent = branches[~done], parent[~done], here[~done]
    return PrefixTree(
        np.concatenate(states).astype(np.int32),
        np.concatenate(promises),
        *_by_cell(moves, cells),
        *_by_cell(ends, cells),
    )
