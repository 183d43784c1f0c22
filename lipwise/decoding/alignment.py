"""Forced alignment: the best state for each step of a known sentence."""

import numpy as np

from lipwise.decoding.graph import Graph
from lipwise.numeric import Floats, Ints, compiled


@compiled
def _best_cells(graph: Graph, scores: Floats, path: Ints) -> float:
    cells, nodes = len(graph.state), len(graph.final_weight)
    came_from = np.empty((len(scores), cells), np.int32)
    score, moved = np.full(cells, -np.inf), np.empty(cells)
    at_node, node_from = np.full(nodes, -np.inf), np.zeros(nodes, np.int32)
    at_node[0] = 0
    for t in range(len(scores)):
        back = came_from[t]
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
        at_node[:] = -np.inf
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
        cell = came_from[t, cell]
    return total


def align(graph: Graph, scores: Floats) -> Ints | None:
    """The cell at each step of `scores` (steps, states), or None if the steps are too few."""
    path = np.empty(len(scores), np.int32)
    total = _best_cells(graph, np.ascontiguousarray(scores, np.float32), path)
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
