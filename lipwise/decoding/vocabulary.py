"""A grammar made ready for one model."""

from dataclasses import dataclass

from lipwise.config import Config
from lipwise.decoding.graph import Graph, build_graph
from lipwise.grammar.language import Grammar
from lipwise.models.model import Model
from lipwise.models.units import Chain
from lipwise.text import normalise_words


@dataclass(frozen=True)
class Vocabulary:
    grammar: Grammar
    chains: dict[str, list[Chain]]
    graph: Graph
    words: list[str]

    @classmethod
    def of(cls, grammar: Grammar, model: Model, config: Config | None = None) -> "Vocabulary":
        if config and (wake := config.wake_phrase):
            grammar = grammar.with_prefix(normalise_words(wake if isinstance(wake, str) else wake[0]))
        chains = model.units.chains(grammar.words)
        return cls(grammar, chains, *build_graph(grammar.arcs, grammar.finals, chains, model.units.skippable))
