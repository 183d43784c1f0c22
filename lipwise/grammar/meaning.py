"""What a sentence means: its intent, its slots and how it is written."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lipwise.events import Value
from lipwise.grammar.expansions import Number, Tagged, Written
from lipwise.lexicon.names import in_slot
from lipwise.lexicon.numerals import DENOMINATORS, WHOLE, digits_of

_DECIMAL = re.compile(rf"(?:{WHOLE})(?:\.[0-9]+)?|\.[0-9]+")
_FRACTION = re.compile(r"(?:([1-9][0-9]?)[ -])?([1-9][0-9]?)[/\u2044]([1-9][0-9]?)")


@dataclass(frozen=True, slots=True)
class Meaning:
    intent: str | None
    slots: dict[str, str]
    written: str = field(default="", compare=False)
    values: dict[str, Value | list[Value]] = field(default_factory=dict, compare=False)


class Intent(NamedTuple):
    name: str | None


class RepeatedTag(NamedTuple):
    """Its value is a list, however often it is said."""

    tag: Tagged


Mark = Intent | Tagged | RepeatedTag | Written | Number | None
"""What opens at a place in a sentence. None closes the innermost."""


class _Piece(NamedTuple):
    written: str
    in_slot: str
    value: Value
    joined: bool = False


def meaning_of(events: Iterable[str | Mark]) -> Meaning:
    """From a sentence's words and the marks between them."""
    intent, slots = None, {}
    filled: dict[str, list[Value]] = {}
    repeated = set()
    pieces: list[_Piece] = []
    opened: list[tuple[Tagged | Written | Number, int]] = []
    for event in events:
        if isinstance(event, str):
            pieces.append(_Piece(event, event, _typed(event)))
        elif isinstance(event, Intent):
            intent = event.name
        elif isinstance(event, RepeatedTag):
            repeated.add(event.tag.slot)
            opened.append((event.tag, len(pieces)))
        elif event is not None:
            opened.append((event, len(pieces)))
        else:
            mark, first = opened.pop()
            if not isinstance(mark, Tagged):
                pieces[first:] = [_piece(mark, pieces[first:])]
            elif piece := _filling(mark, pieces[first:]):
                slots[mark.slot] = piece.in_slot
                filled.setdefault(mark.slot, []).append(piece.value)
    values = {slot: all_ if slot in repeated or len(all_) > 1 else all_[0] for slot, all_ in filled.items()}
    return Meaning(intent, slots, _written(pieces), values)


def _piece(mark: Written | Number, said: list[_Piece]) -> _Piece:
    words = [piece.in_slot for piece in said]
    if isinstance(mark, Number):
        digits = digits_of(words)
        return _Piece(digits.zfill(mark.width), digits, _typed(digits), mark.joined)
    value = mark.text if mark.is_name else _typed(mark.text)
    return _Piece(mark.text, in_slot(mark.text) or " ".join(words), value, mark.joined)


def _filling(tag: Tagged, pieces: list[_Piece]) -> _Piece | None:
    if tag.value is not None:
        return _Piece(tag.value, tag.value, tag.value if tag.is_name else _typed(tag.value))
    if len(pieces) < 2:
        return pieces[0] if pieces else None
    text = _written(pieces)
    return _Piece(text, " ".join(piece.in_slot for piece in pieces if piece.in_slot), text)


def _written(pieces: list[_Piece]) -> str:
    return "".join(piece.written if piece.joined else " " + piece.written for piece in pieces).lstrip()


def _typed(text: str) -> Value:
    """A number, if the text is one. 007 and 7:30 are not."""
    sign = -1 if text[:1] in ("-", "\u2212", "\u2013") else 1
    size = text[sign < 0 or text[:1] == "+" :].rstrip(".,!?")
    if _DECIMAL.fullmatch(size):
        return sign * (float if "." in size else int)(size.replace(",", ""))
    apart = unicodedata.normalize("NFKC", re.sub(r"(?<=[0-9])(?=[^\x00-\x7f\u2044])", " ", size))
    if (parts := _FRACTION.fullmatch(apart)) and int(parts[2]) < int(parts[3]) in DENOMINATORS:
        return sign * (int(parts[1] or 0) + int(parts[2]) / int(parts[3]))
    return text
