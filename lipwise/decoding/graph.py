"""A grammar spelt out in HMM states, word by word, as flat arrays for alignment."""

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


class Spelt(NamedTuple):
    """Arcs in the order of their sources, with a row for each way to say each."""

    source: Ints
    target: Ints
    word: Ints
    """A place in `words`."""
    chain: Ints
    """A place in `chains`."""
    weight: Floats
    words: list[str]
    chains: list[Chain]
    final_weight: Floats


def spell(
    arcs: Sequence[WordArc], finals: Mapping[int, float], chains: Mapping[str, Sequence[Chain]]
) -> Spelt:
    numbers = {word: number for number, word in enumerate(dict.fromkeys(arc[2] for arc in arcs))}
    if missing := sorted(numbers.keys() - chains.keys()):
        raise LipwiseError(f"the model lacks these words: {', '.join(missing)}")
    forms, counts = [form for word in numbers for form in chains[word]], [len(chains[w]) for w in numbers]
    table = np.array([(arc[0], arc[1], numbers[arc[2]], arc[3]) for arc in arcs]).reshape(-1, 4)
    table = table[np.argsort(table[:, 0], kind="stable")]
    ways = np.array(counts, np.int64)[table[:, 2].astype(int)]
    table = table.repeat(ways, axis=0)
    source, target, word = np.ascontiguousarray(table[:, :3].T, np.int32)
    chain = np.cumsum([0, *counts])[word] + _places_within(ways)
    if (cells := np.array([len(form) for form in forms])[chain].sum()) > MOST_CELLS:
        raise LipwiseError(f"the grammar needs {cells:,} HMM states; the limit is {MOST_CELLS:,}")
    final_weight = np.full(target.max(initial=0) + 1, -np.inf, np.float32)
    final_weight[list(finals)] = list(finals.values())
    return Spelt(source, target, word, chain, table[:, 3].astype(np.float32), [*numbers], forms, final_weight)


def _places_within(lengths: Ints) -> Ints:
    """0, 1, ... along each of some runs."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def build_graph(
    arcs: Sequence[WordArc],
    finals: Mapping[int, float],
    chains: Mapping[str, Sequence[Chain]],
    skippable: Flags,
) -> tuple[Graph, list[str]]:
    """The graph, and the words that it numbers."""
    spelt = spell(arcs, finals, chains)
    nodes, lengths = len(spelt.final_weight), np.array([len(chain) for chain in spelt.chains], np.int64)
    length = lengths[spelt.chain]
    entry, position = np.repeat(np.arange(len(length)), length), _places_within(length)
    states = np.array([state for chain in spelt.chains for state in chain], np.int64)
    state = states[(np.cumsum(lengths) - lengths)[spelt.chain[entry]] + position]
    left = length[entry] - 1 - position
    stride = 1 + np.append(skippable[state[1:]], False)

    def after_pauses(pauses: Ints | int, others: Ints) -> Ints:
        cells = np.empty(nodes + len(others), np.int32)
        cells[:nodes], cells[nodes:] = pauses, others
        return cells

    return Graph(
        state=after_pauses(SILENCE, state),
        reach=after_pauses(0, np.minimum(stride, left)),
        exit=after_pauses(np.arange(nodes), np.where(stride > left, spelt.target[entry], -1)),
        word=after_pauses(PAUSE, spelt.word[entry]),
        entry_bounds=np.searchsorted(spelt.source, np.arange(nodes + 1)).astype(np.int32),
        entry_cell=(nodes + np.cumsum(length) - length).astype(np.int32),
        entry_weight=spelt.weight,
        final_weight=spelt.final_weight,
    ), spelt.words


def sentence_graph(words: Sequence[str], chains: Mapping[str, Sequence[Chain]], skippable: Flags) -> Graph:
    """One sentence, with an optional pause around each word."""
    arcs = [(i, i + 1, word, 0.0) for i, word in enumerate(words)]
    return build_graph(arcs, {len(words): 0.0}, chains, skippable)[0]
