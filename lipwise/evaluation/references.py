"""What each file of a manifest should be recognised as, in a form that can be compared with events."""

import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lipwise.corpus.manifest import Row, read_manifest
from lipwise.events import Result
from lipwise.grammar.language import Grammar, Meaning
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


def _sentences(words: Words, grammar: Grammar) -> list[Words]:
    """The fewest sentences that make up the words, or none."""
    up_to: dict[int, list[Words]] = {0: []}
    starts = [0]
    for start in starts:
        node: int | None = 0
        for end, word in enumerate(words[start:], start + 1):
            if node is None:
                break
            node = next((arc.target for arc in grammar.leaving[node] if arc.word == word), None)
            if node in grammar.finals and end not in up_to:
                up_to[end] = [*up_to[start], words[start:end]]
                starts.append(end)
    return up_to.get(len(words), [])


@dataclass(frozen=True)
class Command:
    """What one `final` should hold."""

    words: Words
    meaning: Meaning | None
    """Of the words."""
    intent: str | None = None
    labelled_slots: Mapping[str, Words] = field(default_factory=dict)

    @property
    def slots(self) -> Mapping[str, Words]:
        return self.labelled_slots or normalise_slots(self.meaning.slots if self.meaning else {})

    def slots_held(self, result: Result) -> set[str]:
        return {name for name, _ in self.slots.items() & normalise_slots(result.slots).items()}

    def is_met_by(self, result: Result) -> bool:
        """The intent and slots are right or, without slots, the sentence as written.

        This is what confidence is the probability of.
        """
        meaning = self.meaning
        intent = self.intent or (meaning and meaning.intent)
        if intent and intent.casefold() != (result.intent or "").casefold():
            return False
        if self.slots_held(result) != set(self.slots):
            return False
        if not self.words:
            return True  # Labels may leave slots out, and only a text can show that one was not said.
        if self.slots:
            return normalise_slots(result.slots) in (self.slots, meaning and normalise_slots(meaning.slots))
        as_written = meaning and not result.slots and result.written == meaning.written != ""
        return tuple(result.text.split()) == self.words or bool(as_written)


@dataclass(frozen=True)
class Expected:
    words: Words
    commands: list[Command]
    """In order. A file of other talk, or of noise, has none."""

    @classmethod
    def of(cls, row: Row, grammar: Grammar) -> "Expected":
        """Slots that the manifest does not label are those that the grammar gives its text."""
        said = _spelt(row.words, grammar.words)
        # Events leave the wake phrase out, and a manifest may too.
        words = said[len(grammar.prefix) :] if said[: len(grammar.prefix)] == grammar.prefix else said
        if row.intent or row.slots:
            meaning = grammar.interpret((*grammar.prefix, *words)) if words else None
            return cls(words, [Command(words, meaning, row.intent, normalise_slots(row.slots))])
        parts = _sentences((*grammar.prefix, *words), grammar)
        return cls(words, [Command(part[len(grammar.prefix) :], grammar.interpret(part)) for part in parts])

    def is_met_by(self, result: Result) -> bool:
        return any(command.is_met_by(result) for command in self.commands)
