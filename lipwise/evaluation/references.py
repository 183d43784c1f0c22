"""What each file of a manifest should be recognised as, in a form that can be compared with events."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lipwise.corpus.manifest import Row, read_manifest
from lipwise.decoding.vocabulary import Vocabulary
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


@dataclass(frozen=True)
class Extras:
    """What the settings allow beside the grammar. Events leave the wake phrase and fillers out."""

    wake: Grammar | None = None
    fillers: Sequence[Words] = ()
    hesitations: Container[Words] = ()
    """These fillers may also come within a sentence."""
    priority: Sequence[Grammar] = ()

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Extras:
        wake, fillers = vocabulary.wake, vocabulary.fillers
        return cls(
            wake.grammar if wake else None,
            [*fillers.openings, *fillers.closings, *fillers.hesitations],
            fillers.hesitations,
            [command.grammar for command in vocabulary.priority.values()],
        )

    def sentences_opening(self, words: Words, grammar: Grammar) -> Iterator[tuple[int, Words]]:
        """Each sentence that the words start with, after how many of them it takes up."""
        node, sentence = 0, Words()
        for length, word in enumerate(words, 1):
            if arc := next((arc for arc in grammar.leaving[node] if arc.word == word), None):
                node, sentence = arc.target, (*sentence, word)
                if node in grammar.finals:
                    yield length, sentence
            elif (word,) not in self.hesitations:
                return

    def wake_length(self, words: Words) -> int:
        phrases = self.sentences_opening(words, self.wake) if self.wake else ()
        return max((length for length, _ in phrases), default=0)


NO_EXTRAS = Extras()


@dataclass(frozen=True)
class Command:
    """What one `final` should hold. Without a text it has only labels."""

    words: Words = ()
    meaning: Meaning | None = None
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
        if meaning is None:
            return True  # Labels may leave slots out, and only a text can show that one was not said.
        if self.slots:
            return normalise_slots(result.slots) in (self.slots, normalise_slots(meaning.slots))
        as_written = not result.slots and result.written == meaning.written != ""
        return tuple(result.text.split()) == self.words or as_written


def commands_in(words: Words, grammar: Grammar, extras: Extras) -> list[Command]:
    """The fewest that, with extras, make up all the words. None do for other talk."""
    up_to: dict[int, list[Command]] = {0: []}
    starts = [0]
    for start in starts:
        rest = words[start:]
        ways: list[tuple[int, list[Command]]] = [(extras.wake_length(rest), [])]
        ways += [
            (length, [Command(sentence, part.interpret(sentence))])
            for part in (grammar, *extras.priority)
            for length, sentence in extras.sentences_opening(rest, part)
            if start + length not in up_to
        ]
        ways += [(len(filler), []) for filler in extras.fillers if rest[: len(filler)] == filler]
        for length, found in ways:
            if start + length not in up_to:
                up_to[start + length] = up_to[start] + found
                starts.append(start + length)
    return up_to.get(len(words), [])


@dataclass(frozen=True)
class Expected:
    words: Words
    commands: list[Command]
    """In order. A file of other talk, or of noise, has none."""

    @classmethod
    def of(cls, row: Row, grammar: Grammar, extras: Extras = NO_EXTRAS) -> Expected:
        """Slots that the manifest does not label are those that the grammar gives its text."""
        said = _spelt(row.words, grammar.words)
        rest = said[extras.wake_length(said) :]
        commands = commands_in(rest, grammar, extras) or commands_in(said, grammar, extras)
        words = tuple(word for command in commands for word in command.words) or rest
        if row.intent or row.slots:
            only = commands[0] if len(commands) == 1 else Command()
            commands = [replace(only, intent=row.intent, labelled_slots=normalise_slots(row.slots))]
        return cls(words, commands)

    @property
    def slots(self) -> dict[str, Words]:
        return {name: value for command in self.commands for name, value in command.slots.items()}

    def is_met_by(self, result: Result) -> bool:
        return any(command.is_met_by(result) for command in self.commands)
