"""The parts that a grammar's rules are made of. A plain `str` is one spoken word."""

from collections.abc import Collection
from typing import NamedTuple

from lipwise.errors import LipwiseError
from lipwise.lexicon.wording import NULL, VOID, Choice, Series

__all__ = [
    "NULL", "VOID", "Choice", "Expansion", "GrammarError", "Number", "Repeat", "RuleReference", "Rules",
    "Series", "Tagged", "Written", "match_name", "optional",
]  # fmt: skip


class Repeat(NamedTuple):
    """Once or more."""

    part: Expansion


class RuleReference(NamedTuple):
    name: str
    line: int | None = None


class Tagged(NamedTuple):
    """Fills `slot` with `value` or, where that is None, with the words of `part`."""

    part: Expansion
    slot: str
    value: str | None = None
    is_name: bool = False
    """The value is text, even if it looks like a number."""


class Written(NamedTuple):
    """Words that stand for a piece of text: "wi fi plug two" for Wi-Fi Plug 2."""

    part: Expansion
    text: str
    is_name: bool = False
    """Its value is text, even if it looks like a number."""
    joined: bool = False
    """No space comes before it."""


class Number(NamedTuple):
    """Any number of a range. Which one is worked out from the words."""

    part: Expansion
    width: int = 0
    """Digits, where it is written with leading zeros."""
    joined: bool = False


type Expansion = (
    str | Series["Expansion"] | Choice["Expansion"] | Repeat | RuleReference | Tagged | Written | Number
)


def optional(part: Expansion) -> Expansion:
    return Choice((part, NULL))


class Rules(NamedTuple):
    named: dict[str, Expansion]
    public: list[tuple[str | None, Expansion]]
    """Each intent, and what says it."""


def match_name(typed: str, names: Collection[str]) -> str | None:
    """The name as typed or, failing that, the only one that differs from it by letter case."""
    if typed in names:
        return typed
    alike = {name for name in names if name.casefold() == typed.casefold()}
    return alike.pop() if len(alike) == 1 else None


class GrammarError(LipwiseError):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message if line is None else f"line {line}: {message}")
