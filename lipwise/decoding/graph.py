"""A grammar spelt out in HMM states, as flat arrays for compiled code."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lipwise.errors import LipwiseError
from lipwise.models.units import SILENCE, Chain
from lipwise.numeric import Flags, Floats, Ints

PAUSE = -1
MOST_CELLS = 5_000_000

WordArc = tuple[int, int, str, float]
"""Source node, target node, word and log weight."""


class Graph(NamedTuple):
    """A cell is one place of a state in the graph. Cell n is the pause at the grammar's node n."""

    state: Ints
    """(cells,)"""
    reach: Ints
    """(cells,) How many of the cells that follow can be moved to."""
    exit: Ints
    """(cells,) The node that can be moved to, or -1."""
    word: Ints
    """(cells,) A place in the list of words, or `PAUSE`."""
    entry_bounds: Ints
    """(nodes + 1,) Node n's entries lie from bound n to bound n + 1."""
    entry_cell: Ints
    entry_weight: Floats
    final_weight: Floats
    """(nodes,) Minus infinity where no sentence ends."""


def build_graph(
    arcs: Sequence[WordArc],
    finals: Mapping[int, float],
    chains: Mapping[str, Sequence[Chain]],
    skippable: Flags,
) -> tuple[Graph, list[str]]:
    """The graph, and the words that it numbers."""
    words = list(dict.fromkeys(arc[2] for arc in arcs))
    if missing := sorted(word for word in words if word not in chains):
        raise LipwiseError(f"the model lacks these words: {', '.join(missing)}")
    spellings = [(number, chain) for number, word in enumerate(words) for chain in chains[word]]
    by_word: dict[str, list[int]] = {word: [] for word in words}
    for place, (number, _) in enumerate(spellings):
        by_word[words[number]].append(place)
    entries = sorted((arc[0], arc[1], place, arc[3]) for arc in arcs for place in by_word[arc[2]])
    source, target, spelling = (np.array([entry[i] for entry in entries], np.int64) for i in range(3))
    nodes = int(target.max(initial=0)) + 1

    lengths = np.array([len(chain) for _, chain in spellings], np.int64)
    length = lengths[spelling]
    if length.sum() > MOST_CELLS:
        raise LipwiseError(f"the grammar needs {length.sum():,} HMM states; the limit is {MOST_CELLS:,}")
    first = np.cumsum(length) - length
    entry = np.repeat(np.arange(len(entries)), length)
    position = np.arange(len(entry)) - first[entry]
    states = np.array([state for _, chain in spellings for state in chain], np.int64)
    state = states[(np.cumsum(lengths) - lengths)[spelling[entry]] + position]
    left = length[entry] - 1 - position
    stride = 1 + np.roll(skippable[state], -1)

    def after_pauses(pauses: Ints | int, others: Ints) -> Ints:
        return np.concatenate([np.broadcast_to(pauses, nodes), others]).astype(np.int32)

    final_weight = np.full(nodes, -np.inf, np.float32)
    final_weight[list(finals)] = list(finals.values())
    return Graph(
        state=after_pauses(SILENCE, state),
        reach=after_pauses(0, np.minimum(stride, left)),
        exit=after_pauses(np.arange(nodes), np.where(stride > left, target[entry], -1)),
        word=after_pauses(PAUSE, np.array([number for number, _ in spellings], np.int64)[spelling[entry]]),
        entry_bounds=np.searchsorted(source, np.arange(nodes + 1)).astype(np.int32),
        entry_cell=(nodes + first).astype(np.int32),
        entry_weight=np.array([entry[3] for entry in entries], np.float32),
        final_weight=final_weight,
    ), words


def sentence_graph(words: Sequence[str], chains: Mapping[str, Sequence[Chain]], skippable: Flags) -> Graph:
    """One sentence, with an optional pause around each word."""
    arcs = [(i, i + 1, word, 0.0) for i, word in enumerate(words)]
    return build_graph(arcs, {len(words): 0.0}, chains, skippable)[0]
