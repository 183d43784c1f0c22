"""Searches over scores that are written by hand, in a language of three words."""

import numpy as np

from lipwise.decoding.endpoints import as_table
from lipwise.decoding.history import History
from lipwise.decoding.observations import Observations
from lipwise.decoding.search import Search, Timing
from lipwise.decoding.search_graph import search_graph
from lipwise.models.units import WordUnits

UNITS = WordUnits({"a": 2, "b": 3, "c": 2})
CHAINS = UNITS.chains(UNITS.lengths)
STEP = 0.01


def scores_of(*parts):
    """Each part is a word, or a number of silent steps."""
    states = [np.repeat(CHAINS[part][0], 8) if isinstance(part, str) else [0] * part for part in parts]
    return 6 * np.eye(UNITS.state_count, dtype=np.float32)[np.concatenate(states)]


def search_of(grammar, scores, costs, rules=(), patience=10**9):
    graph, words = search_graph(grammar.arcs, grammar.finals, CHAINS, UNITS.skippable)
    history = History(len(scores), UNITS.state_count, costs.switch)
    search = Search(graph, words, costs, Timing(as_table(rules, STEP), 3, patience, 10**9), history)
    history.append(
        Observations(0, scores, np.ones(len(scores), np.float32), scores[:, :0], np.zeros(len(scores)))
    )
    return search


def advance(search, until):
    """Until an endpoint rule holds."""
    search.advance(until)
    while search.step < until and not search.due:
        search.advance(until)
