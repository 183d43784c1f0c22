"""Near misses: a command edited so that what its speaker really said is no longer quite that command."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from lipwise.core.engine import Engine
from lipwise.corpus.manifest import Row
from lipwise.decoding.second_look import same_meaning
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.evaluation.references import Command, Expected, Extras, Words, commands_in
from lipwise.grammar.language import one_sentence
from lipwise.lexicon.rivals import ARTICLES, NEGATIONS
from lipwise.models.units import WordUnits

COMMAND_WORDS = (
    "on", "off", "up", "down", "left", "right", "open", "close", "stop", "start", "turn", "set", "play",
    "next", "all", "light", "door", "kitchen", "volume", "timer", "lock", "more", "two", "five", "ten",
    "red", "back",
)  # fmt: skip
_POLITE = frozenset(("please", "thanks", "okay"))
EXACT = "the exact sentence"
"""The control: a recogniser that accepted nothing would pass every near miss."""
_ENOUGH_WORDS = 10
_DRAWS = 10

Edit = Callable[[Words, Sequence[str], np.random.Generator], Words | None]
"""From what was said and some words to edit with, the grammar's sentence; None if the kind cannot apply."""


def _counts(word: str) -> bool:
    return len(word) > 2 and word not in ARTICLES | _POLITE


def _dropped(said: Words, places: Sequence[int], rng: np.random.Generator) -> Words | None:
    places = [place for place in places if _counts(said[place]) and len(said) > 1]
    return (*said[: (place := rng.choice(places))], *said[place + 1 :]) if places else None


def _replaced(
    said: Words, start: int, end: int, others: Sequence[str], rng: np.random.Generator
) -> Words | None:
    new = [word for word in others if word not in said]
    return (*said[:start], new[rng.integers(len(new))], *said[end:]) if new else None


KINDS: dict[str, Edit] = {
    "a word swapped": lambda said, others, rng: _replaced(
        said, place := int(rng.integers(len(said))), place + 1, others, rng
    ),
    "a word left out": lambda said, others, rng: _replaced(
        said, place := int(rng.integers(len(said) + 1)), place, others, rng
    ),
    "an extra word before": lambda said, _, rng: _dropped(said, [0], rng),
    "an extra word inside": lambda said, _, rng: _dropped(said, range(1, len(said) - 1), rng),
    "an extra word after": lambda said, _, rng: _dropped(said, [len(said) - 1], rng),
    "a negation": lambda said, _, rng: _dropped(said, [i for i, w in enumerate(said) if w in NEGATIONS], rng),
}
"""Named for what the speaker did, as the grammar sees it."""


def spoken_command(row: Row, vocabulary: Vocabulary) -> Command | None:
    """If the row's text is one sentence of the grammar."""
    commands = Expected.of(row, vocabulary.grammar, Extras.of(vocabulary)).commands
    return commands[0] if len(commands) == 1 and commands[0].words else None


def _words_to_edit_with(vocabulary: Vocabulary) -> list[str]:
    def telling(words: frozenset[str]) -> list[str]:
        return sorted(word for word in words - ARTICLES - _POLITE if not vocabulary.fillers.holds(word))

    own, units = telling(vocabulary.grammar.words), vocabulary.model.units
    others = units.lengths if isinstance(units, WordUnits) else COMMAND_WORDS
    return own if len(own) >= _ENOUGH_WORDS else telling(frozenset(others))


def edits(command: Command, vocabulary: Vocabulary, rng: np.random.Generator) -> dict[str, Words]:
    """By kind, where it applies. None is a sentence that it would be right to accept."""
    others, extras = _words_to_edit_with(vocabulary), replace(Extras.of(vocabulary), priority=())

    def misses(words: Words) -> bool:
        harmless = same_meaning(vocabulary.grammar.interpret(words), command.meaning)
        return not (harmless or commands_in(command.words, one_sentence(words), extras))

    found = {EXACT: command.words}
    for kind, edit in KINDS.items():
        drawn = (edit(command.words, others, rng) for _ in range(_DRAWS))
        if words := next((words for words in drawn if words and misses(words)), None):
            found[kind] = words
    return found


def edited_engines(engine: Engine, row: Row, rng: np.random.Generator) -> dict[str, Engine]:
    """By kind, the engine with an edit of the row's text as its whole grammar."""
    command = spoken_command(row, engine.vocabulary)
    # A priority command would outlive the change of grammar, and be rightly accepted.
    plain = replace(engine, config=msgspec.structs.replace(engine.config, priority=()))
    edited = edits(command, engine.vocabulary, rng) if command else {}
    return {kind: plain.with_grammar(one_sentence(words)) for kind, words in edited.items()}
