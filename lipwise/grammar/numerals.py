"""Numerals as English speakers say them."""

import re

from lipwise.grammar.expansions import Choice, Expansion, Series, Written, optional

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = ((10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred"))
_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_WHOLE = r"0|[1-9][0-9]{0,11}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,3}"
_NUMBER = re.compile(rf"(-)?({_WHOLE})(?:\.([0-9]+)|(st|nd|rd|th))?")
_TIME = re.compile(r"([01]?[0-9]|2[0-4]):([0-5][0-9])")
_ZERO = Choice(("zero", "oh"))


def spoken(token: str) -> Expansion | None:
    """The ways to say a numeral, such as 21, -5, 2.5, 3rd, 007 or 7:30. None for any other token."""
    parts: list[Expansion]
    if number := _NUMBER.fullmatch(token):
        minus, whole, decimals, ordinal = number.groups()
        value = int(whole.replace(",", ""))
        parts = _cardinal(value)
        if ordinal:
            last = str(parts.pop())
            parts.append(_ORDINALS.get(last, re.sub("y$", "ie", last) + "th"))
        if parts[0] == "one" and value >= 100:
            parts[0] = Choice(("one", "a"))
        if 1100 <= value < 2100 and whole.isdigit() and not ordinal and (pairs := _in_pairs(value)):
            parts = [Choice((Series(tuple(parts)), pairs))]
        if decimals:
            parts += ["point", *_digits(decimals)]
        if minus:
            parts.insert(0, Choice(("minus", "negative")))
    elif time := _TIME.fullmatch(token):
        hour, minute = map(int, time.groups())
        parts = [*_cardinal(hour), *(_second_pair(minute) if minute else [optional("o'clock")])]
    elif token.isascii() and token.isdigit():
        parts = _digits(token)
    else:
        return None
    return Written(Series(tuple(parts)), token.replace(",", ""))


def _cardinal(value: int) -> list[Expansion]:
    for scale, name in _SCALES:
        if value >= scale:
            count, rest = divmod(value, scale)
            link = [optional("and")] if 0 < rest < 100 else []
            return [*_cardinal(count), name, *link, *(_cardinal(rest) if rest else [])]
    if value < 20:
        return [_SMALL[value]]
    return [_TENS[value // 10 - 2], *(_cardinal(value % 10) if value % 10 else [])]


def _in_pairs(value: int) -> Expansion | None:
    """As years are said: nineteen eighty four, fifteen hundred."""
    high, low = divmod(value, 100)
    if value == 2000:
        return None
    return Series((*_cardinal(high), *(_second_pair(low) if low else ["hundred"])))


def _second_pair(value: int) -> list[Expansion]:
    return ["oh", _SMALL[value]] if value < 10 else _cardinal(value)


def _digits(digits: str) -> list[Expansion]:
    return [_ZERO if digit == "0" else _SMALL[int(digit)] for digit in digits]
