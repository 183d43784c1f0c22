"""Many words as one prefix tree of states, so that the best of them can be found quickly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lipwise.models.units import SILENCE, Chain
from lipwise.numeric import Flags, Floats, Ints, compiled

_BEAM = 9.0  # nats
_MOST_PATHS, _MOST_WORDS = 2000, 6


@dataclass(frozen=True)
class WordTree:
    """Node 0 is the root. A node's moves and ends lie from its bound to the next node's."""

    spellings: Ints
    """The words in UTF-8, a line each."""
    log_priors: Floats
    state: Ints
    promise: Floats
    """The highest log prior of the words that a node leads to."""
    move_bounds: Ints
    moves: Ints
    end_bounds: Ints
    ends: Ints
    """The words that may end at a node."""

    @classmethod
    def of(
        cls, log_priors: Mapping[str, float], chains: Mapping[str, Sequence[Chain]], skippable: Flags
    ) -> "WordTree":
        """Words without a chain are left out."""
        words = [word for word in log_priors if word in chains]
        children: dict[tuple[int, int], int] = {}
        state, promise = [SILENCE], [0.0]
        moves: list[set[int]] = [set()]
        ends: list[set[int]] = [set()]
        for number, word in enumerate(words):
            for chain in chains[word]:
                sources = [0]
                for next_state in chain:
                    node = children.setdefault((sources[-1], next_state), len(state))
                    if node == len(state):
                        state.append(next_state)
                        promise.append(-np.inf)
                        moves.append(set())
                        ends.append(set())
                    promise[node] = max(promise[node], log_priors[word])
                    for source in sources:
                        moves[source].add(node)
                    sources = [sources[-1], node] if skippable[next_state] else [node]
                for source in sources:
                    ends[source].add(number)
        return cls(
            np.frombuffer("\n".join(words).encode(), np.uint8).copy(),
            np.array([log_priors[word] for word in words], np.float32),
            np.array(state, np.int32),
            np.array(promise, np.float32),
            *_flat(moves),
            *_flat(ends),
        )

    @cached_property
    def words(self) -> list[str]:
        return self.spellings.tobytes().decode().split("\n")

    def contenders(self, scores: Floats, before: Floats, after: Floats, pace: Floats) -> dict[str, float]:
        """The best words to put between `before` and `after`, with their totals, priors included.

        Those score all up to a step and all from it on, and are a step longer than `scores`.
        So is `pace`, the score of a known path, which a word may not fall far behind.
        """
        arrays = (
            self.log_priors,
            self.state,
            self.promise,
            self.move_bounds,
            self.moves,
            self.end_bounds,
            self.ends,
        )
        words, totals = _search(scores, before, after, pace, *arrays)
        return {self.words[word]: total for word, total in zip(words.tolist(), totals.tolist(), strict=True)}


def _flat(sets: list[set[int]]) -> tuple[Ints, Ints]:
    bounds = np.cumsum([0, *map(len, sets)], dtype=np.int32)
    return bounds, np.array([item for items in sets for item in sorted(items)], np.int32)


@compiled
def _search(
    scores: Floats, before: Floats, after: Floats, pace: Floats,
    log_priors: Floats, state: Ints, promise: Floats,
    move_bounds: Ints, moves: Ints, end_bounds: Ints, ends: Ints,
) -> tuple[Ints, Floats]:  # fmt: skip
    nodes, paths = np.empty((2, _MOST_PATHS + 1), np.int32), np.empty((2, _MOST_PATHS + 1), np.float32)
    words, totals = np.full(_MOST_WORDS, -1), np.full(_MOST_WORDS, -np.inf)
    slots, count, best, worst = np.empty(len(state), np.int32), 0, -np.inf, 0
    for t in range(len(scores)):
        old, new, sources, least, count = t % 2, 1 - t % 2, count + 1, max(pace[t], best) - _BEAM, 0
        nodes[old, sources - 1], paths[old, sources - 1], best = 0, before[t], pace[t + 1]
        for source in range(sources):
            node, path = nodes[old, source], paths[old, source]
            if path + promise[node] < least:
                continue
            for move in range(move_bounds[node] - (node > 0), move_bounds[node + 1]):
                target = moves[move] if move >= move_bounds[node] else node
                score = path + scores[t, state[target]]
                if score + promise[target] < best - _BEAM or count == _MOST_PATHS:
                    continue
                best = max(best, score + promise[target])
                # `slots` is never cleared: an entry counts only if its slot points back to it.
                if not (0 <= slots[target] < count and nodes[new, slots[target]] == target):
                    slots[target], nodes[new, count], paths[new, count] = count, target, score
                    count += 1
                paths[new, slots[target]] = max(paths[new, slots[target]], score)
        for slot in range(count):
            for end in range(end_bounds[nodes[new, slot]], end_bounds[nodes[new, slot] + 1]):
                total = paths[new, slot] + log_priors[ends[end]] + after[t + 1]
                if total > totals[worst]:
                    place = worst
                    for k in range(_MOST_WORDS):
                        place = k if words[k] == ends[end] else place
                    words[place], totals[place] = ends[end], max(total, totals[place])
                    worst = int(totals.argmin())
    return words[words >= 0], totals[words >= 0]
