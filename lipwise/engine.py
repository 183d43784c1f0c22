"""What all streams share: the model, the compiled grammar and the enrolled people."""

from dataclasses import dataclass, replace
from pathlib import Path

from lipwise.config import Config
from lipwise.decoding.grammar import DEFAULT_GRAMMAR, Grammar, any_sequence, load_grammar, parse_grammar
from lipwise.decoding.graph import Graph, build_graph
from lipwise.errors import LipwiseError
from lipwise.models.lips import LipModel
from lipwise.models.model import BUNDLED, Model
from lipwise.models.pronunciations import parse_entry
from lipwise.models.units import Chain, WordUnits
from lipwise.text import normalise_words


@dataclass(frozen=True)
class Vocabulary:
    """A grammar in the states of one model."""

    grammar: Grammar
    chains: dict[str, list[Chain]]
    graph: Graph
    words: list[str]

    @classmethod
    def of(cls, grammar: Grammar, model: Model, wake_phrase: str | None = None) -> "Vocabulary":
        if wake_phrase:
            grammar = grammar.with_prefix(normalise_words(wake_phrase))
        chains = model.units.chains(grammar.words)
        return cls(grammar, chains, *build_graph(grammar.arcs, grammar.finals, chains, model.units.skippable))


def load_model(config: Config) -> Model:
    model = Model.load(Path(config.model) if config.model else BUNDLED)
    if isinstance(model.units, WordUnits):
        return model
    entries = {
        " ".join(normalise_words(word)): [
            parse_entry(word, f) for f in ([forms] if isinstance(forms, str) else forms)
        ]
        for word, forms in config.pronunciations.items()
    }
    return replace(model, units=replace(model.units, own_entries=entries))


def _known_words(model: Model) -> dict[str, int]:
    return model.units.lengths if isinstance(model.units, WordUnits) else {}


@dataclass(frozen=True)
class Engine:
    config: Config
    model: Model
    vocabulary: Vocabulary
    lips: LipModel | None = None

    @classmethod
    def load(cls, config: Config) -> "Engine":
        model = load_model(config)
        known = _known_words(model)
        if known and not config.grammar:
            grammar = any_sequence(known)
        else:
            grammar = load_grammar(config.grammar or DEFAULT_GRAMMAR, known)
        engine = cls(config, model, Vocabulary.of(grammar, model, config.wake_phrase), model.lips)
        r, n = engine.frames_kept
        if r > n:
            raise LipwiseError(f"frames: cannot keep {r} of each {n}")
        return engine

    @property
    def grammar(self) -> Grammar:
        return self.vocabulary.grammar

    @property
    def frames_kept(self) -> tuple[int, int]:
        """NmRMR's r and n."""
        return self.config.frames.r or self.model.tuning.r, self.config.frames.n or self.model.tuning.n

    @property
    def watches(self) -> bool:
        """Pictures are of use."""
        return "lips" in self.config.require or (self.config.streams != "audio" and self.lips is not None)

    def with_grammar(self, grammar: Grammar) -> "Engine":
        return replace(self, vocabulary=Vocabulary.of(grammar, self.model, self.config.wake_phrase))

    def read_grammar(self, path_or_name: str | Path) -> "Engine":
        return self.with_grammar(load_grammar(path_or_name, _known_words(self.model)))

    def parse_grammar(self, text: str) -> "Engine":
        return self.with_grammar(parse_grammar(text, _known_words(self.model)))

    def save_learned(self) -> None:
        pass
