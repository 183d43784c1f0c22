"""What can be said, as the search needs it, and what each sentence means."""

import gc
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from lipwise.errors import LipwiseError
from lipwise.grammar.automaton import Arc, Automaton, determinise, minimise
from lipwise.grammar.expansions import Choice, Expansion, GrammarError, Repeat, Rules, Series, match_name
from lipwise.grammar.meaning import Meaning
from lipwise.grammar.phrases import Phrases
from lipwise.grammar.rule_network import RuleNetwork
from lipwise.grammar.sources import LARGEST_FILE, Sources
from lipwise.text import read_text

__all__ = [
    "DEFAULT_GRAMMAR",
    "Arc",
    "Grammar",
    "Meaning",
    "any_sequence",
    "compile_rules",
    "load_grammar",
    "one_sentence",
    "parse_grammar",
    "shipped_grammars",
]

DEFAULT_GRAMMAR = "home"
_LONG_SAMPLE = 40
"""Words. Past this a sample takes the shortest way out, as a loop may otherwise never be left."""
_SHIPPED = Path(__file__).parents[1] / "data" / "grammars"


class Grammar:
    """The smallest deterministic automaton over the words. It starts at node 0; arcs are in source order."""

    def __init__(self, automaton: Automaton, network: RuleNetwork, files: tuple[Path, ...]) -> None:
        smallest = minimise(automaton)
        self.arcs: Sequence[Arc] = smallest.arcs
        self.finals: Mapping[int, float] = smallest.finals
        """The nodes where a sentence may end, with the log weight of ending there."""
        self.node_count = smallest.node_count
        self.words = frozenset(arc.word for arc in self.arcs)
        self.files = files
        """Every file that was read."""
        self.name = ""
        """Its path or built-in name, as given."""
        self._network = network

    def interpret(self, words: Sequence[str]) -> Meaning | None:
        """None if the words are not a sentence."""
        return self._network.interpret(words)

    @property
    def rules(self) -> Rules:
        return self._network.rules

    @property
    def intents(self) -> tuple[str, ...]:
        """The public rules' names, in order. A list of phrases has none."""
        return tuple(name for name, _ in self.rules.public if name is not None)

    def of_intent(self, name: str) -> Grammar | None:
        """One public rule alone, or None. Letter case counts only between names that differ by no more."""
        if (intent := match_name(name, self.intents)) is None:
            return None
        named, public = self.rules
        grammar = compile_rules(Rules(named, [rule for rule in public if rule[0] == intent]), self.files)
        grammar.name = self.name
        return grammar

    def sample(self, rng: np.random.Generator) -> tuple[str, ...]:
        """A random sentence of one word or more: at each node, an arc or the end is drawn by its weight."""
        words: list[str] = []
        node = 0
        while True:
            arcs = self.leaving[node]
            if len(words) >= _LONG_SAMPLE:
                arcs = [arc for arc in arcs if self._to_end[arc.target] < self._to_end[node]]
            ending = self.finals.get(node, -math.inf) if words else -math.inf
            weights = np.array([*(arc.log_weight for arc in arcs), ending])
            if ending > -math.inf and arcs:
                # Ending competes with going on, not with each word, or a loop of many words would run long.
                weights[:-1] -= math.log(len(arcs))
            pick = int(np.argmax(weights + rng.gumbel(size=len(weights))))
            if pick == len(arcs):
                return tuple(words)
            words.append(arcs[pick].word)
            node = arcs[pick].target

    def accepts(self, words: Sequence[str]) -> bool:
        """Quicker than `interpret`, where the meaning is not wanted."""
        node = 0
        for word in words:
            if (node := self._targets.get((node, word), -1)) < 0:
                return False
        return node in self.finals

    @cached_property
    def _targets(self) -> dict[tuple[int, str], int]:
        return {(arc.source, arc.word): arc.target for arc in self.arcs}

    @cached_property
    def leaving(self) -> list[list[Arc]]:
        """Each node's arcs."""
        leaving: list[list[Arc]] = [[] for _ in range(self.node_count)]
        for arc in self.arcs:
            leaving[arc.source].append(arc)
        return leaving

    @cached_property
    def _to_end(self) -> dict[int, int]:
        """The fewest words from each node to the end of a sentence."""
        sources = defaultdict(list)
        for arc in self.arcs:
            sources[arc.target].append(arc.source)
        distances, queue = dict.fromkeys(self.finals, 0), list(self.finals)
        for node in queue:
            for source in sources[node]:
                if source not in distances:
                    distances[source] = distances[node] + 1
                    queue.append(source)
        return distances


def shipped_grammars() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.jsgf"))}


def load_grammar(path_or_shipped_name: str | Path, known: Collection[str] = ()) -> Grammar:
    """A JSGF file or a list of phrases. `known` is all the words of a model that has only some."""
    path = Path(path_or_shipped_name)
    if not path.is_file():
        shipped = shipped_grammars()
        path = shipped.get(str(path).lower(), path)
        if not path.exists():
            raise LipwiseError(f"{path}: no such grammar file; the built-in ones are {', '.join(shipped)}")
    text = read_text(path, LARGEST_FILE)
    try:
        grammar = parse_grammar(text, known, path.parent)
    except GrammarError as error:
        raise GrammarError(f"{path}: {error}") from None
    grammar.name = str(path_or_shipped_name)
    grammar.files = (path, *grammar.files)
    return grammar


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes millions of tuples and no cycles: the collector would walk them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_without_collection()
def parse_grammar(text: str, known: Collection[str] = (), folder: Path | None = None) -> Grammar:
    """Lists and imports are read from `folder`. With none, as for text from the network, no file is read."""
    if len(text) > LARGEST_FILE:
        raise GrammarError(f"the grammar is larger than the limit of {LARGEST_FILE >> 20} MB")
    sources = Sources(Phrases(known))
    rules = sources.read(text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff"), folder)
    return compile_rules(rules, sources.files)


def any_sequence(words: Iterable[str]) -> Grammar:
    """One or more of the words, in any order."""
    return _anonymous(Repeat(Choice(tuple(sorted(words)))))


def one_sentence(words: Iterable[str]) -> Grammar:
    return _anonymous(Series(tuple(words)))


def _anonymous(part: Expansion) -> Grammar:
    return compile_rules(Rules({}, [(None, part)]))


@_without_collection()
def compile_rules(rules: Rules, files: tuple[Path, ...] = ()) -> Grammar:
    """For rules that a program has made. `Phrases` turns its text into their parts."""
    network = RuleNetwork(rules)
    automaton = determinise(network)
    if not automaton.arcs:
        raise GrammarError("the grammar holds nothing that can be said")
    return Grammar(automaton, network, files)
