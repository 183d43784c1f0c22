"""Sets a sentence against those that differ from it by one word, whether or not the grammar has them."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lipwise.lexicon import rivals as english
from lipwise.models.model import Model
from lipwise.models.units import SILENCE, Chain, WordUnits
from lipwise.models.word_tree import WordTree
from lipwise.numeric import Flags, Floats, Ints, compiled

LEAST_ODDS = -5.0
"""In nats. Rivals that are less likely than this are not looked for."""
_LEFT_OUT = -2.0
"""The log prior odds that a word was not said."""

_FILLER_DOUBT = 2.0
"""A filler is not needed as a command's words are, so other words in its place count for more."""

Words = tuple[str, ...]


class RivalOdds(NamedTuple):
    """For each word, or each gap, the odds of the rivals there against the sentence."""

    swapped: Floats
    kin: Floats
    """Opposites, negations and words of the same kind; and any word in place of a filler."""
    added: Floats
    left_out: Floats


@compiled
def _prefix_scores(
    scores: Floats,
    states: Ints,
    bounds: Ints,
    owners: Ints,
    skippable: Flags,
    chain_paths: Floats,
    best: Floats,
) -> None:
    """Raises `best` (words + 1, steps + 1) to the first words' score up to each step, with true silence.

    Chain c lies from bound c to bound c + 1 of `states`, and is a way to say word `owners[c]`.
    """
    steps = len(scores)
    best[0, 0] = 0
    for word in range(len(best)):
        for chain in range(len(owners)):
            if owners[chain] != word - 1:
                continue
            cells = states[bounds[chain] : bounds[chain + 1]]
            paths = chain_paths[bounds[chain] + chain : bounds[chain + 1] + chain + 1]
            for t in range(steps):
                paths[0] = best[word - 1, t]
                for j in range(len(cells), 0, -1):
                    skipping = paths[j - 2] if j > 1 and skippable[cells[j - 2]] else paths[j]
                    paths[j] = max(paths[j], paths[j - 1], skipping) + scores[t, cells[j - 1]]
                ending = paths[-2] if skippable[cells[-1]] else paths[-1]
                best[word, t + 1] = max(best[word, t + 1], paths[-1], ending)
        for t in range(steps):
            best[word, t + 1] = max(best[word, t + 1], best[word, t] + scores[t, SILENCE])


class Rivals:
    """For one model. Nothing is built for a word until a sentence with it is heard."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._kin_trees: dict[tuple[str, Chain], WordTree] = {}

    def _tree(self, odds: Mapping[str, float], unlike: Sequence[Chain] = ()) -> WordTree:
        units = self._model.units
        chains = {w: forms for w, forms in units.chains(odds).items() if set(forms).isdisjoint(unlike)}
        return WordTree.of({word: math.log(odds[word]) for word in odds}, chains, units.skippable)

    def _kin(self, word: str, forms: Sequence[Chain]) -> WordTree:
        if (key := (word, forms[0])) not in self._kin_trees:
            self._kin_trees[key] = self._tree(english.kin(word), forms)
        return self._kin_trees[key]

    @cached_property
    def _common(self) -> WordTree:
        """A model of whole words can set only its own words against each other."""
        units = self._model.units
        own = units.lengths if isinstance(units, WordUnits) else {}
        return self._model.common_words or self._tree({word: 1 / len(own) for word in own})

    @cached_property
    def _negations(self) -> WordTree:
        return self._tree(dict.fromkeys(english.NEGATIONS, english.NEGATION_ODDS))

    def _prefixes(self, forms: Sequence[Sequence[Chain]], scores: Floats, way: int) -> Floats:
        """With `way` -1, everything runs backwards: the scores of the last words, from each step on."""
        chains = [(place, chain[::way]) for place, word in enumerate(forms[::way]) for chain in word]
        states = np.array([state for _, chain in chains for state in chain])
        bounds, owners = (
            np.cumsum([0, *(len(chain) for _, chain in chains)]),
            np.array([p for p, _ in chains]),
        )
        paths = np.full(len(states) + len(chains), -np.inf, np.float32)
        best = np.full((len(forms) + 1, len(scores) + 1), -np.inf, np.float32)
        _prefix_scores(
            np.ascontiguousarray(scores[::way]),
            states,
            bounds,
            owners,
            self._model.units.skippable,
            paths,
            best,
        )
        return np.ascontiguousarray(best[::way, ::way])

    def against(
        self,
        words: Words,
        forms: Sequence[Sequence[Chain]],
        fillers: Sequence[bool],
        scores: Floats,
        path: Floats,
        spans: Sequence[slice],
        is_rival: Callable[[int, int, Words], bool],
    ) -> RivalOdds:
        """`path` and `spans` are the sentence's alignment: its score at each step, and each word's steps.

        `is_rival(start, end, others)` says whether other words in place of `words[start:end]` matter.
        """
        before, after = self._prefixes(forms, scores, 1), self._prefixes(forms, scores, -1)
        total, common = float(before[-1, -1]), self._common

        pace = np.append(np.float32(0), np.cumsum(path, dtype=np.float32))
        # A rival may take in half of each neighbour.
        reach = [0, *((span.start + span.stop) // 2 for span in spans), len(scores)]

        def odds(tree: WordTree, start: int, end: int) -> float:
            first, last = reach[start], reach[end + 1]
            near = slice(first, last + 1)
            found = tree.contenders(scores[first:last], before[start, near], after[end, near], pace[near])
            chances = [
                math.exp(min(score - total, 30))
                for word, score in found.items()
                if score > total + LEAST_ODDS
                and word not in words[start:end]
                and not english.ARTICLES.issuperset((word, *words[start:end]))
                and is_rival(start, end, (word,))
            ]
            return sum(chances)

        def left_out(i: int) -> float:
            gain = float((before[i] + after[i + 1]).max()) - total + _LEFT_OUT
            matters = gain > LEAST_ODDS and words[i] not in english.ARTICLES and is_rival(i, i + 1, ())
            return math.exp(min(gain, 30)) if matters else 0.0

        places, gaps = range(len(words)), range(len(words) + 1)
        swapped, added = (
            np.array([odds(common, i, i + width) for i in spots]) for spots, width in ((places, 1), (gaps, 0))
        )
        meant = english.with_one_for_a(words)
        kin = [
            odds(self._negations if fillers[i] else self._kin(meant[i], forms[i]), i, i + 1) for i in places
        ]
        kin += [odds(self._negations, i, i) for i in places]
        # Where some unrelated word fits far better still, the sound is garbled and says nothing of them.
        kin = [
            own * min(1, own / (any_word + 1e-9))
            for own, any_word in zip(kin, (*swapped, *added[:-1]), strict=True)
        ]
        runs = [list(run) for filler, run in groupby(places, fillers.__getitem__) if filler]
        stretches = [(start, end) for run in runs for start in run for end in range(start + 1, run[-1] + 2)]
        kin += [_FILLER_DOUBT * odds(common, start, end) for start, end in stretches]
        return RivalOdds(swapped, np.array(kin), added, np.array([left_out(i) for i in places]))
