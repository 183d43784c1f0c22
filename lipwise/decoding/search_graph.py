"""A grammar spelt out for the search: the words that leave each node form one prefix tree."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lipwise.decoding.graph import WordArc, spell
from lipwise.models.prefix_tree import prefix_tree
from lipwise.models.units import Chain
from lipwise.numeric import Flags, Floats, Ints


class SearchGraph(NamedTuple):
    """As in `PrefixTree`. Cell n is the pause at the grammar's node n, and the root of its tree."""

    state: Ints
    may_end: Flags
    """A sentence can end here, or with a word that passes through here."""
    move_bounds: Ints
    moves: Ints
    end_bounds: Ints
    end_word: Ints
    """A place in the list of words."""
    end_node: Ints
    end_weight: Floats
    final_weight: Floats
    """(nodes,) Minus infinity where no sentence ends."""


def search_graph(
    arcs: Sequence[WordArc],
    finals: Mapping[int, float],
    chains: Mapping[str, Sequence[Chain]],
    skippable: Flags,
) -> tuple[SearchGraph, list[str]]:
    """The graph, and the words that it numbers."""
    spelt = spell(arcs, finals, chains)
    nodes, closing = len(spelt.final_weight), spelt.final_weight[spelt.target]
    tree = prefix_tree(nodes, spelt.source, spelt.chains, spelt.chain, closing, skippable)
    return SearchGraph(
        tree.state,
        np.append(spelt.final_weight, tree.promise[nodes:]) > -np.inf,
        tree.move_bounds,
        tree.moves,
        tree.end_bounds,
        spelt.word[tree.ends],
        spelt.target[tree.ends],
        spelt.weight[tree.ends],
        spelt.final_weight,
    ), spelt.words
