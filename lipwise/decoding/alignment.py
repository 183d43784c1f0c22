"""Forced alignment: the best state for each step of a known sentence."""

import numpy as np

from lipwise.decoding.graph import Graph
from lipwise.numeric import Floats, Ints, compiled


@compiled
def _best_cells(graph: Graph, scores: Floats, totals: Floats, origins: Ints, path: Ints) -> float:
    """`totals` has three rows of minus infinity to work in, and `origins` one more than `scores`."""
    cells, nodes = len(graph.state), len(graph.final_weight)
    score, moved, at_node, node_from = totals[0], totals[1], totals[2], origins[-1]
    at_node[0] = 0
    for t in range(len(scores)):
        back = origins[t]
        for cell in range(cells):
            moved[cell], back[cell] = score[cell], cell
        for cell in range(nodes, cells):
            for ahead in range(cell + 1, cell + 1 + graph.reach[cell]):
                if score[cell] > moved[ahead]:
                    moved[ahead], back[ahead] = score[cell], cell
        for node in range(nodes):
            if at_node[node] > moved[node]:
                moved[node], back[node] = at_node[node], node_from[node]
            for entry in range(graph.entry_bounds[node], graph.entry_bounds[node + 1]):
                cell = graph.entry_cell[entry]
                if at_node[node] + graph.entry_weight[entry] > moved[cell]:
                    moved[cell], back[cell] = at_node[node] + graph.entry_weight[entry], node_from[node]
        for node in range(nodes):
            at_node[node] = -np.inf
        for cell in range(cells):
            score[cell] = moved[cell] + scores[t, graph.state[cell]]
            node = graph.exit[cell]
            if node >= 0 and score[cell] > at_node[node]:
                at_node[node], node_from[node] = score[cell], cell
    total, cell = -np.inf, 0
    for node in range(nodes):
        if at_node[node] + graph.final_weight[node] > total:
            total, cell = at_node[node] + graph.final_weight[node], node_from[node]
    for t in range(len(scores) - 1, -1, -1):
        path[t] = cell
        cell = origins[t, cell]
    return total


def align(graph: Graph, scores: Floats) -> Ints | None:
    """The cell at each step of `scores` (steps, states), or None if the steps are too few."""
    path, cells = np.empty(len(scores), np.int32), len(graph.state)
    totals, origins = np.full((3, cells), -np.inf), np.zeros((len(scores) + 1, cells), np.int32)
    total = _best_cells(graph, np.ascontiguousarray(scores, np.float32), totals, origins, path)
    return path if np.isfinite(total) else None


def word_spans(graph: Graph, cells: Ints) -> list[Ints]:
    """The steps of each word, on a path through a sentence's graph."""
    entries = np.searchsorted(graph.entry_cell, cells, "right") - 1
    places = np.searchsorted(graph.entry_bounds, entries, "right") - 1  # A pause comes out as -1.
    return [np.flatnonzero(places == place) for place in range(len(graph.final_weight) - 1)]


def arcs_taken(graph: Graph, cells: Ints) -> list[int]:
    """The step at which each word starts, on a path through any graph."""
    entered = np.isin(cells, graph.entry_cell) & (np.diff(cells, prepend=-1) != 0)
    return [int(step) for step in np.flatnonzero(entered)]
