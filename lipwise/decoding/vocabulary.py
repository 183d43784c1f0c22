"""A grammar made ready for one model, with the wake phrases and priority commands that go with it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from lipwise.config import Config
from lipwise.decoding.confidence import Calibration, bundled_calibration
from lipwise.decoding.fillers import Fillers
from lipwise.decoding.rivals import Rivals
from lipwise.decoding.search_graph import SearchGraph, search_graph
from lipwise.errors import LipwiseError
from lipwise.grammar.language import Grammar, Meaning, one_sentence, parse_grammar
from lipwise.models.model import Model
from lipwise.models.units import Chain, WordUnits
from lipwise.text import normalise_words

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    model: Model
    grammar: Grammar
    chains: dict[str, list[Chain]]
    """Of every word that a result may hold."""
    graph: SearchGraph
    words: list[str]
    fillers: Fillers
    rivals: Rivals
    calibration: Calibration
    wake: Vocabulary | None = None
    priority: Mapping[str, Vocabulary] = field(default_factory=dict)
    meaning: Meaning | None = None
    """Of a priority phrase, in the grammar that it was taken from."""

    @classmethod
    def of(
        cls, grammar: Grammar, model: Model, config: Config | None = None, earlier: Vocabulary | None = None
    ) -> Vocabulary:
        """A priority command that `grammar` lacks is kept from the `earlier` vocabulary."""
        config, units = config or Config(), model.units
        fillers, rivals = (
            (earlier.fillers, earlier.rivals)
            if earlier
            else (Fillers.of(config.fillers, units), Rivals(model))
        )
        calibration = bundled_calibration("words" if isinstance(units, WordUnits) else "phones")

        def ready(part: Grammar) -> Vocabulary:
            chains = units.chains(part.words)
            graph, words = search_graph(part.arcs, part.finals, chains, units.skippable)
            return cls(model, part, chains, graph, words, fillers, rivals, calibration)

        def priority_command(name: str) -> Vocabulary:
            if intent := grammar.of_intent(name):
                return ready(intent)
            if not (words := normalise_words(name)):
                raise LipwiseError(f"priority: {name!r} is neither an intent nor a phrase")
            if meaning := grammar.interpret(words):
                return replace(ready(one_sentence(words)), meaning=meaning)
            if earlier:
                return earlier.priority[name]
            log.warning(
                "priority: the grammar has no intent or sentence %r, so it is taken as a phrase", name
            )
            return ready(one_sentence(words))

        def wake_phrases() -> Vocabulary | None:
            typed = [config.wake_phrase] if isinstance(config.wake_phrase, str) else config.wake_phrase or ()
            lines = "\n".join(" ".join(normalise_words(phrase)) for phrase in typed).strip()
            known = units.lengths if isinstance(units, WordUnits) else ()
            return ready(parse_grammar(lines, known)) if lines else None

        own, priority = ready(grammar), {name: priority_command(name) for name in config.priority}
        wake = earlier.wake if earlier else wake_phrases()
        for part in filter(None, (wake, *priority.values())):
            own.chains.update(part.chains)
        return replace(own, wake=wake, priority=priority)
