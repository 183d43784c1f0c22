"""Many words as one prefix tree of states, so that the best of them can be found quickly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lipwise.models.prefix_tree import prefix_tree
from lipwise.models.units import Chain
from lipwise.numeric import Flags, Floats, Ints, compiled

_BEAM = 9.0  # nats
_MOST_PATHS, _MOST_WORDS = 2000, 6
_NO_WORDS, _NO_TOTALS = np.full(_MOST_WORDS, -1), np.full(_MOST_WORDS, -np.inf)


@dataclass(frozen=True)
class WordTree:
    """The fields of a `PrefixTree` with one root, whose merits are log priors and whose ends are words."""

    spellings: Ints
    """The words in UTF-8, a line each."""
    log_priors: Floats
    state: Ints
    promise: Floats
    move_bounds: Ints
    moves: Ints
    end_bounds: Ints
    ends: Ints

    @classmethod
    def of(
        cls, log_priors: Mapping[str, float], chains: Mapping[str, Sequence[Chain]], skippable: Flags
    ) -> WordTree:
        """Words without a chain are left out."""
        words = [word for word in log_priors if word in chains]
        forms = [chain for word in words for chain in chains[word]]
        owners = np.repeat(np.arange(len(words), dtype=np.int32), [len(chains[word]) for word in words])
        priors = np.array([log_priors[word] for word in words], np.float32)
        tree = prefix_tree(1, 0 * owners, forms, np.arange(len(forms)), priors[owners], skippable)
        spellings = np.frombuffer("\n".join(words).encode(), np.uint8).copy()
        return cls(spellings, priors, *tree._replace(ends=owners[tree.ends]))

    @cached_property
    def words(self) -> list[str]:
        return self.spellings.tobytes().decode().split("\n")

    def contenders(self, scores: Floats, before: Floats, after: Floats, pace: Floats) -> dict[str, float]:
        """The best words to put between `before` and `after`, with their totals, priors included.

        Those score all up to a step and all from it on, and are a step longer than `scores`.
        So is `pace`, the score of a known path, which a word may not fall far behind.
        """
        tree = self.state, self.promise, self.move_bounds, self.moves, self.end_bounds, self.ends
        nodes, paths = np.empty((2, _MOST_PATHS + 1), np.int32), np.empty((2, _MOST_PATHS + 1), np.float32)
        slots, words, totals = np.empty_like(self.state), _NO_WORDS.copy(), _NO_TOTALS.copy()
        _search(scores, before, after, pace, self.log_priors, *tree, nodes, paths, slots, words, totals)
        found = zip(words.tolist(), totals.tolist(), strict=True)
        return {self.words[word]: total for word, total in found if word >= 0}


@compiled
def _search(
    scores: Floats, before: Floats, after: Floats, pace: Floats, log_priors: Floats,
    state: Ints, promise: Floats, move_bounds: Ints, moves: Ints, end_bounds: Ints, ends: Ints,
    nodes: Ints, paths: Floats, slots: Ints, words: Ints, totals: Floats,
) -> None:  # fmt: skip
    count, best, worst = 0, -np.inf, 0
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
                    for k in range(_MOST_WORDS):
                        worst = k if totals[k] < totals[worst] else worst
