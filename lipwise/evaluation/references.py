"""What each file of a manifest should be recognised as, in a form that can be compared with events."""

import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lipwise.corpus.manifest import Row, read_manifest
from lipwise.events import Result
from lipwise.grammar.language import Grammar
from lipwise.lexicon.numerals import spoken
from lipwise.lexicon.wording import Series, first_form
from lipwise.text import normalise_words

Words = tuple[str, ...]

_MINUS = re.compile(r"(?<!\S)[-\u2212](?=[0-9])")


@dataclass(frozen=True)
class Reference:
    name: str
    """The path from the manifest's folder, which stays the same when the corpus is moved."""
    path: Path
    """Absolute, as a worker may have another working folder."""
    row: Row


def read_references(manifest: str | Path, columns: Sequence[str] = ()) -> list[Reference]:
    return [
        Reference(Path(os.path.relpath(row.path, Path(manifest).parent)).as_posix(), row.path.absolute(), row)
        for row in read_manifest(manifest, columns)
    ]


def _spelt(words: Iterable[str], keep: Container[str] = ()) -> Words:
    """With numerals written out."""
    return first_form(Series(tuple(word if word in keep else spoken(word) or word for word in words)))


def normalise_slots(slots: Mapping[str, str]) -> dict[str, Words]:
    """Letter case, punctuation and 21 against "twenty one" make no difference. An empty slot is none."""
    return {
        name.strip().casefold(): _spelt(normalise_words(_MINUS.sub("minus ", value))) or (value.strip(),)
        for name, value in slots.items()
        if value.strip()
    }


@dataclass(frozen=True)
class Expected:
    words: Words
    intent: str | None
    """Only where the manifest gives it, or the slots come from the grammar."""
    slots: dict[str, Words]
    is_command: bool

    @classmethod
    def of(cls, row: Row, grammar: Grammar) -> "Expected":
        """Slots that the manifest does not label are those that the grammar gives its text."""
        said = _spelt(row.words, grammar.words)
        # Events leave the wake phrase out, and a manifest may too.
        words = said[len(grammar.prefix) :] if said[: len(grammar.prefix)] == grammar.prefix else said
        meaning = grammar.interpret((*grammar.prefix, *words)) if words else None
        slots, intent = row.slots, row.intent
        if meaning and meaning.slots and not slots:
            slots, intent = meaning.slots, intent or meaning.intent
        return cls(words, intent, normalise_slots(slots), bool(meaning or intent or slots))

    def has_intent(self, result: Result) -> bool:
        return not self.intent or self.intent.casefold() == (result.intent or "").casefold()

    def slots_held(self, result: Result) -> set[str]:
        return {name for name, _ in self.slots.items() & normalise_slots(result.slots).items()}

    def is_met_by(self, result: Result) -> bool:
        """Every slot is right and none is added. Without slots, the text is right."""
        if not self.has_intent(result):
            return False
        if self.words and not self.slots:
            return tuple(result.text.split()) == self.words
        return self.is_command and normalise_slots(result.slots) == self.slots
