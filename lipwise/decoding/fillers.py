"""Words that may be said around a command, or within it, and that add nothing to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lipwise.decoding.alignment import align, arcs_taken
from lipwise.decoding.graph import WordArc, build_graph
from lipwise.errors import LipwiseError
from lipwise.lexicon import rivals as english
from lipwise.models.units import Chain, Units
from lipwise.numeric import Flags, Floats
from lipwise.text import normalise_words

_LOG_PRIOR = -4.0
_DRAWN_OUT = 7
"""A hesitation lasts at least this many steps, so that it cannot pass for a quick "up" or "not"."""

Words = tuple[str, ...]


@dataclass(frozen=True)
class Fillers:
    openings: list[Words]
    closings: list[Words]
    hesitations: list[Words]
    chains: Mapping[str, Sequence[Chain]]

    @classmethod
    def of(cls, typed: Sequence[str] | None, units: Units) -> Fillers:
        """Of the English ones, a model gets those that it can say. A user's own may open or close."""
        lists: Sequence[Sequence[str]] = (english.OPENINGS, english.CLOSINGS, english.HESITATIONS)
        if typed is not None:
            lists = (typed, typed, [phrase for phrase in typed if phrase.lower() in english.HESITATIONS])
        phrases = [[words for phrase in part if (words := normalise_words(phrase))] for part in lists]
        needed = {word for part in phrases for words in part for word in words}
        chains = units.chains(needed)
        if typed and (missing := needed - chains.keys()):
            raise LipwiseError(f"fillers: the model lacks these words: {', '.join(sorted(missing))}")
        for word in chains.keys() & english.HESITATIONS:
            chains[word] = [
                tuple(np.repeat(chain, -(-2 * _DRAWN_OUT // len(chain))).tolist()) for chain in chains[word]
            ]
        openings, closings, hesitations = ([w for w in part if chains.keys() >= set(w)] for part in phrases)
        return cls(openings, closings, hesitations, chains)

    def holds(self, word: str) -> bool:
        """As a whole filler."""
        return (word,) in (*self.openings, *self.closings, *self.hesitations)

    def around(
        self, words: Words, chains: Mapping[str, Sequence[Chain]], scores: Floats, skippable: Flags
    ) -> list[tuple[str, int | None]]:
        """`words`, with any fillers that `scores` hold among them. A filler comes with its first step."""
        if not self.chains:
            return [(word, None) for word in words]
        arcs: list[WordArc] = [(i, i + 1, word, 0.0) for i, word in enumerate(words)]
        loops = [(0, phrase) for phrase in self.openings] + [(len(words), phrase) for phrase in self.closings]
        # Whoever hesitates after the last word has more to say.
        loops += [(node, phrase) for node in range(len(words)) for phrase in self.hesitations]
        spare = len(words) + 1
        for node, phrase in loops:
            nodes, spare = [node, *range(spare, spare + len(phrase) - 1), node], spare + len(phrase) - 1
            arcs += [
                (a, b, f" {word}", _LOG_PRIOR / len(phrase))
                for a, b, word in zip(nodes, nodes[1:], phrase, strict=False)
            ]
        # The space keeps a filler apart from the same word in the sentence.
        forms = {word: chains[word] for word in words} | {f" {word}": c for word, c in self.chains.items()}
        graph, names = build_graph(arcs, {len(words): 0.0}, forms, skippable)
        if (cells := align(graph, scores)) is None:
            return [(word, None) for word in words]
        said = [(names[graph.word[cells[step]]], step) for step in arcs_taken(graph, cells)]
        return [(name.lstrip(), step if name[0] == " " else None) for name, step in said]
