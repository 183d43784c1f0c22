"""The ways to say something, as series and choices of words. A plain `str` is one spoken word."""

from collections.abc import Container
from typing import Generic, NamedTuple, TypeVar

Part = TypeVar("Part", covariant=True)  # mypy infers no covariance for a named tuple.


class Series(NamedTuple, Generic[Part]):  # noqa: UP046
    parts: tuple[Part, ...]


class Choice(NamedTuple, Generic[Part]):  # noqa: UP046
    """Where a sentence fits several options, the heaviest gives its meaning, and then the earliest."""

    options: tuple[Part, ...]
    log_weights: tuple[float, ...] | None = None


type Wording = str | Series[Wording] | Choice[Wording]

NULL: Series[str] = Series(())
VOID: Choice[str] = Choice(())
_TIE_BREAK = -1e-8
"""A log weight that decides between meanings, and is too small to reach the search."""


def series(*parts: Wording) -> Wording:
    kept = tuple(part for part in parts if part is not NULL)
    return kept[0] if len(kept) == 1 else Series(kept) if kept else NULL


def one_of(*options: Wording) -> Wording:
    kept = tuple(option for option in options if option is not VOID)
    return kept[0] if len(kept) == 1 else Choice(kept) if kept else VOID


def maybe(*options: Wording) -> Wording:
    return Choice((*options, NULL))


def or_loosely(plain: Wording, *others: Wording) -> Wording:
    """The `others` give way to a text whose plain reading they are: "one twenty" is 1 20 before 120."""
    kept = [other for other in others if other is not VOID]
    return Choice((plain, *kept), (0.0, *[_TIE_BREAK] * len(kept))) if kept else plain


def from_text(text: str) -> Wording:
    """From "a b|c", for tables."""
    return one_of(*(series(*option.split()) for option in text.split("|")))


def first_form(wording: Wording) -> tuple[str, ...]:
    if isinstance(wording, str):
        return (wording,)
    parts = wording.parts if isinstance(wording, Series) else wording.options[:1]
    return tuple(word for part in parts for word in first_form(part))


def within(wording: Wording, words: Container[str]) -> Wording:
    """Only the ways that keep to these words, which may be VOID."""
    if isinstance(wording, str):
        return wording if wording in words else VOID
    if isinstance(wording, Choice):
        return one_of(*(within(option, words) for option in wording.options))
    parts = [within(part, words) for part in wording.parts]
    return VOID if any(part is VOID for part in parts) else series(*parts)
