"""The parts that a grammar's rules are made of. A plain `str` is one spoken word."""

from collections.abc import Collection
from typing import NamedTuple, TypeAlias

from lipwise.errors import LipwiseError


class Series(NamedTuple):
    parts: "tuple[Expansion, ...]"


class Choice(NamedTuple):
    """Where a sentence fits several options, the heaviest gives its meaning, and then the earliest."""

    options: "tuple[Expansion, ...]"
    log_weights: tuple[float, ...] | None = None


class Repeat(NamedTuple):
    """Once or more."""

    part: "Expansion"


class RuleReference(NamedTuple):
    name: str
    line: int


class Tagged(NamedTuple):
    """Fills `slot` with `value` or, where that is None, with the words of `part`."""

    part: "Expansion"
    slot: str
    value: str | None


class Written(NamedTuple):
    """Words that a slot holds as `text`: "twenty one" as 21."""

    part: "Expansion"
    text: str


Expansion: TypeAlias = str | Series | Choice | Repeat | RuleReference | Tagged | Written

NULL = Series(())
VOID = Choice(())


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
