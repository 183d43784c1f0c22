"""From a network of states to the smallest deterministic automaton over its words."""

import heapq
import math
from collections import defaultdict
from typing import NamedTuple

from lipwise.grammar.expansions import GrammarError
from lipwise.grammar.rule_network import END, RuleNetwork

SPARE_STEPS = 300_000
STEPS_PER_STATE = 4
"""Ambiguity can make an automaton exponentially larger than its network. This bounds the work spent."""
_DECIMALS = 6

_Subset = tuple[tuple[int, float], ...]
"""States of the network, each with how far its log weight lies below the best one's."""


class Arc(NamedTuple):
    source: int
    target: int
    word: str
    log_weight: float


class Automaton(NamedTuple):
    arcs: list[Arc]
    finals: dict[int, float]
    node_count: int


def determinise(network: RuleNetwork) -> Automaton:
    """A sentence with several readings takes the weight of its best."""
    live = _live_states(network)
    if network.start not in live:
        raise GrammarError("the grammar holds nothing that can be said")
    subsets: list[_Subset] = [((network.start, 0.0),)]
    nodes = {subsets[0]: 0}
    arcs, finals = [], {}
    steps_left = SPARE_STEPS + STEPS_PER_STATE * len(network)
    for node, subset in enumerate(subsets):
        reached = _closure(network, subset)
        steps_left -= len(reached)
        if steps_left < 0:
            raise GrammarError(
                "the grammar is too ambiguous to compile: too many of its repeats and optional parts "
                "can take the same words"
            )
        if END in reached:
            finals[node] = round(reached[END], _DECIMALS)
        moves: dict[str, dict[int, float]] = defaultdict(dict)
        for state, weight in reached.items():
            if state in live and (step := network.steps.get(state)):
                moves[step[0]][step[1]] = weight
        for word, targets in moves.items():
            best = max(targets.values())
            after = tuple(sorted([(s, w - best and round(w - best, _DECIMALS)) for s, w in targets.items()]))
            target = nodes.setdefault(after, len(subsets))
            if target == len(subsets):
                subsets.append(after)
            arcs.append(Arc(node, target, word, best and round(best, _DECIMALS)))
    return Automaton(arcs, finals, len(subsets))


def _live_states(network: RuleNetwork) -> set[int]:
    """Those from which a sentence can end."""
    sources = defaultdict(list)
    for state, (_, target) in network.steps.items():
        sources[target].append(state)
    for state, branches in network.forks.items():
        for target, _ in branches:
            sources[target].append(state)
    live, stack = {END}, [END]
    while stack:
        for state in sources[stack.pop()]:
            if state not in live:
                live.add(state)
                stack.append(state)
    return live


def _closure(network: RuleNetwork, subset: _Subset) -> dict[int, float]:
    """The best weight of each state within reach without a word. No weight is positive, so: Dijkstra."""
    reached = dict(subset)
    heap = sorted([(-weight, state) for state, weight in subset if state in network.forks])
    while heap:
        cost, state = heapq.heappop(heap)
        for target, weight in network.forks[state]:
            if weight - cost > reached.get(target, -math.inf):
                reached[target] = weight - cost
                if target in network.forks:
                    heapq.heappush(heap, (cost - weight, target))
    return reached


def minimise(automaton: Automaton) -> Automaton:
    """Hopcroft's refinement, with a word and its weight as one label. Node 0 stays the start."""
    arcs, finals, count = automaton
    incoming: list[list[Arc]] = [[] for _ in range(count)]
    for arc in arcs:
        incoming[arc.target].append(arc)
    by_ending = defaultdict(set)
    for node in range(count):
        by_ending[finals.get(node)].add(node)
    groups = list(by_ending.values())
    group_of = {node: index for index, group in enumerate(groups) for node in group}
    waiting = list(range(len(groups)))
    while waiting:
        by_label = defaultdict(list)
        for node in groups[waiting.pop()]:
            for source, _, word, weight in incoming[node]:
                if len(groups[group_of[source]]) > 1:
                    by_label[word, weight].append(source)
        for sources in by_label.values():
            touched = defaultdict(set)
            for source in sources:
                touched[group_of[source]].add(source)
            for index, part in touched.items():
                if len(part) < len(groups[index]):
                    groups[index] -= part
                    if len(part) > len(groups[index]):
                        groups[index], part = part, groups[index]
                    group_of.update(dict.fromkeys(part, len(groups)))
                    waiting.append(len(groups))
                    groups.append(part)
    first_nodes: dict[int, int] = {}
    for node in range(count):
        first_nodes.setdefault(group_of[node], node)
    kept = {node: number for number, node in enumerate(first_nodes.values())}
    return Automaton(
        [Arc(kept[s], kept[first_nodes[group_of[t]]], word, w) for s, t, word, w in arcs if s in kept],
        {kept[node]: weight for node, weight in finals.items() if node in kept},
        len(kept),
    )
