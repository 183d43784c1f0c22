"""Typed text as the words that are said: phrases, number ranges and files of names."""

import logging
import re
from collections.abc import Container, Iterator
from pathlib import Path

from lipwise.errors import LipwiseError
from lipwise.grammar.expansions import Choice, Expansion, GrammarError, Series, Written
from lipwise.grammar.numerals import spoken
from lipwise.text import normalise_words, read_text, resolve_path

log = logging.getLogger(__name__)

LARGEST_FILE = 4 << 20
MOST_NUMBERS = 20_000
"""In all of a grammar's different ranges together."""

_BOUNDS = r"(-?[0-9]{1,12})[ \t]*(?:\.\.\.?|\u2026)[ \t]*(-?[0-9]{1,12})(?:,([0-9]{1,12}))?"
_RANGE = re.compile(rf"(?<![\w.]){_BOUNDS}(?!\w|\.[0-9])")
_NEGATIVE = re.compile(r"(?<!\S)[-\u2212](?=[0-9])")
_SYMBOLS = str.maketrans({"%": " percent ", "&": " and ", "\u00b0": " degrees "})
_NOT_SAID = re.compile(r"^\s*[0-9]+[.)]\s|(?:^|\s)(?:#(?![0-9])|//).*")
_NUMERAL_IN_WORD = re.compile(r"([0-9]+(?:[.,:][0-9]+)*(?:(?:st|nd|rd|th)$)?)")


class Phrases:
    def __init__(self, known: Container[str], folder: Path | None) -> None:
        self._known = known
        self._folder = folder
        self._ranges: dict[range, Expansion] = {}
        self.lists: dict[Path, Expansion] = {}

    def phrase(self, text: str, line: int) -> Series:
        parts: list[Expansion] = []
        done = 0
        for match in _RANGE.finditer(text):
            parts += [*self._words(text[done : match.start()], line), self._range(match, line)]
            done = match.end()
        return Series((*parts, *self._words(text[done:], line)))

    def names(self, name: str, line: int) -> Expansion:
        """Any one line of a file."""
        if self._folder is None:
            raise GrammarError(f"only a grammar that is itself a file can read the list {name!r}", line)
        path = resolve_path(name, self._folder)
        if path not in self.lists:
            try:
                text = read_text(path, LARGEST_FILE)
            except LipwiseError as error:
                raise GrammarError(str(error), line) from None
            try:
                names = [self.phrase(entry, number) for number, entry in entries(text)]
            except GrammarError as error:
                raise GrammarError(f"{path}: {error}", line) from None
            names = [name for name in names if name.parts]
            if not names:
                log.warning("%s lists no names, so the phrases that use it cannot be said", path)
            self.lists[path] = Choice(tuple(names))
        return self.lists[path]

    def _words(self, text: str, line: int) -> Iterator[Expansion]:
        for index, piece in enumerate(_NEGATIVE.split(text.translate(_SYMBOLS))):
            for place, word in enumerate(normalise_words(piece)):
                yield self._word("-" + word if index and not place else word, line)

    def _word(self, word: str, line: int) -> Expansion:
        if word.isalpha() or word in self._known:
            return word
        if numeral := spoken(word):
            return numeral
        pieces = [piece for piece in _NUMERAL_IN_WORD.split(word) if piece]
        if not re.search("[0-9]", word):
            return word
        if len(pieces) == 1:
            raise GrammarError(
                f"cannot tell how {word[:40]!r} is said; write it in words, or as 2.5 or 1,000", line
            )
        return Written(Series(tuple("minus" if p == "-" else self._word(p, line) for p in pieces)), word)

    def _range(self, match: re.Match[str], line: int) -> Expansion:
        first, last, step = (int(group) for group in match.groups("1"))
        if first > last or not step:
            raise GrammarError(f"the range {match[0]} is empty; write it as 0..100, or 0..100,5", line)
        numbers = range(first, last + 1, step)
        if numbers not in self._ranges:
            if len(numbers) + sum(map(len, self._ranges)) > MOST_NUMBERS:
                raise GrammarError(
                    f"ranges may hold {MOST_NUMBERS:,} numbers in all; {match[0]} goes over", line
                )
            self._ranges[numbers] = Choice(tuple(self._word(str(number), line) for number in numbers))
        return self._ranges[numbers]


def entries(text: str) -> Iterator[tuple[int, str]]:
    """A list's lines with their numbers, less comments, numbering and blank lines."""
    for number, line in enumerate(text.split("\n"), 1):
        if entry := _NOT_SAID.sub("", line).strip():
            yield number, entry
