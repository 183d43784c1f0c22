"""Numerals as English speakers say them, one at a time or a whole range at once, and the way back."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from lipwise.lexicon.wording import (
    NULL,
    VOID,
    Wording,
    first_form,
    from_text,
    maybe,
    one_of,
    or_loosely,
    series,
)

Numbers = range | tuple[int, ...]
"""In rising order."""

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = ("", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = {"billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
_VALUES = (
    {word: value for value, word in enumerate(_SMALL)}
    | {word: 10 * value for value, word in enumerate(_TENS) if word}
    | {"oh": 0, "nought": 0, "a": 1}
)
_ORDINALS = {
    "one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth",
    "twelve": "twelfth",
}  # fmt: skip
_PARTS = {"5": "a half", "25": "a quarter", "75": "three quarters"}
"""By their decimals."""
DENOMINATORS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 32, 64)

WHOLE = r"[1-9][0-9]{0,2}(?:,[0-9]{3}){1,3}|[1-9][0-9]{0,11}|0"
_NUMBER = re.compile(rf"({WHOLE})?(?:\.([0-9]+)|(st|nd|rd|th))?")
_TIME = re.compile(r"([01]?[0-9]|2[0-4]):([0-5][0-9])")
_ROMAN = {
    "X" * tens + units: 10 * tens + value
    for tens in range(4)
    for value, units in enumerate(["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"])
}
MINUS = from_text("minus|negative")
_ZERO = from_text("zero|oh")
_NO_UNITS = from_text("zero|oh|nought|")
_AND = maybe("and")
_ARTICLE = from_text("a|an")


def _between(numbers: Numbers, low: int, high: float = math.inf) -> Numbers:
    return numbers[bisect_left(numbers, low) : bisect_left(numbers, high)]


def _divide(numbers: Numbers, scale: int) -> list[tuple[Numbers, Numbers]]:
    """Quotients, grouped by the remainders that go with them. This is what keeps a range small."""
    groups = defaultdict(list)
    while numbers:
        count = numbers[0] // scale
        base, end = count * scale, bisect_left(numbers, (count + 1) * scale)
        rests: Numbers
        if isinstance(numbers, range):
            rests = range(numbers[0] - base, numbers[end - 1] - base + 1, numbers.step)
        else:
            rests = tuple(number - base for number in numbers[:end])
        groups[rests].append(count)
        numbers = numbers[end:]
    return [(tuple(counts), rests) for rests, counts in groups.items()]


@lru_cache(4096)
def _cardinal(numbers: Numbers, leading: bool = False) -> Wording:
    """Longer readings come first, so that "twenty one" is one number where it could be two."""
    options = []
    for name, scale in _SCALES.items():
        if numbers and numbers[-1] >= scale:
            for counts, rests in _divide(_between(numbers, scale), scale):
                count = one_of(_cardinal(counts, leading), "a" if leading and counts[0] == 1 else VOID)
                options.append(series(count, name, _rest(rests)))
            numbers = _between(numbers, 0, scale)
    for tens, units in _divide(_between(numbers, 20), 10):
        after = one_of(*(_SMALL[unit] for unit in units if unit), VOID if units[0] else NULL)
        options.append(series(one_of(*(_TENS[ten] for ten in tens)), after))
    return one_of(*options, *(_SMALL[number] for number in _between(numbers, 0, 20)))


@lru_cache(4096)
def _rest(numbers: Numbers) -> Wording:
    """What follows "hundred" or "thousand"."""
    small = _between(numbers, 1, 100)
    return one_of(
        _cardinal(_between(numbers, 100)),
        series(_AND, _cardinal(small)) if small else VOID,
        VOID if numbers[0] else NULL,
    )


def _two_digits(numbers: Numbers) -> Wording:
    """From "oh one" to "ninety nine"."""
    units = _between(numbers, 1, 10)
    return one_of(_cardinal(_between(numbers, 10)), series("oh", _cardinal(units)) if units else VOID)


def _in_hundreds(numbers: Numbers) -> Wording:
    """As in two oh five, three sixty, nineteen eighty four and fifteen hundred."""
    options = []
    for counts, rests in _divide(_between(numbers, 100, 10_000), 100):
        if rests[-1]:
            options.append(series(_cardinal(counts), _two_digits(rests)))
        if uneven := tuple(count for count in counts if count > 10 and count % 10):
            options.append(series(_cardinal(uneven), "hundred", _rest(rests)))
    return one_of(*options)


def whole(numbers: Numbers) -> Wording:
    return or_loosely(_cardinal(numbers, True), _in_hundreds(numbers))


@lru_cache(1024)
def _digits(strings: tuple[str, ...]) -> Wording:
    """Any of the strings, digit by digit."""
    tails, heads = defaultdict(list), defaultdict(list)
    for string in filter(None, strings):
        tails[string[0]].append(string[1:])
    for digit, after in tails.items():
        heads[tuple(after)].append(_digit(digit))
    options = [series(one_of(*digits), _digits(after)) for after, digits in heads.items()]
    return one_of(*options, NULL if "" in strings else VOID)


def _digit(digit: str) -> Wording:
    return _ZERO if digit == "0" else _SMALL[int(digit)]


def _one_by_one(digits: str) -> Wording:
    double = or_loosely(series(_ZERO, _ZERO), series("double", _ZERO))
    return series(*(double if run == "00" else _digit(run) for run in re.findall("00|.", digits)))


def _with_decimals(wholes: Numbers, decimals: Sequence[str]) -> Wording:
    """Each of the whole numbers, followed by each of the strings of decimals."""
    short = [digits.rstrip("0") for digits in decimals]
    forms = tuple(sorted({*decimals, *short} - {""}))
    point = series(
        "point",
        or_loosely(_digits(forms), _cardinal(tuple(int(f) for f in forms if len(f) == 2 and f >= "10"))),
    )
    parts = one_of(*(from_text(words) for digits, words in _PARTS.items() if digits in short))
    ending = one_of(point, VOID if parts is VOID else series("and", parts), NULL if "" in short else VOID)
    options = [series(whole(above), ending)] if (above := _between(wholes, 1)) else []
    if wholes[0] == 0:
        options += [series(_NO_UNITS, point), parts]
        options += [
            series("half", maybe(_ARTICLE)) if "5" in short else VOID,
            "zero" if "" in short else VOID,
        ]
    return one_of(*options)


def _unsigned(numbers: range, places: int) -> Wording:
    if not places:
        return whole(numbers)
    unit = 10**places
    period = unit // math.gcd(unit, numbers.step)
    groups = defaultdict(list)
    for start in range(min(period, len(numbers))):
        alike = numbers[start::period]
        wholes = range(alike[0] // unit, alike[-1] // unit + 1, alike.step // unit)
        groups[wholes].append(f"{alike[0] % unit:0{places}}")
    return one_of(*(_with_decimals(wholes, decimals) for wholes, decimals in groups.items()))


def any_number(numbers: range, places: int = 0, padded: bool = False) -> Wording:
    """The ways to say any number of a range, which counts in units of its last decimal place.

    `padded` is for numbers that are written with a leading zero. `digits_of` reads the words back.
    """
    zero = bisect_left(numbers, 0)
    below, others = numbers[:zero], numbers[zero:]
    options = [_unsigned(others, places)] if others else []
    if below and others:
        options = [series(maybe("plus"), options[0])]
    if below:
        options.append(series(MINUS, _unsigned(range(-below[-1], 1 - below[0], below.step), places)))
    if padded and not places and (units := _between(others, 0, 10)):
        options.insert(0, _digits(tuple(f"0{unit}" for unit in units)))
    return one_of(*options)


def digits_of(words: Sequence[str]) -> str:
    """The number that these words of `any_number` say, such as -2.5."""
    sign = "-" if words[0] in ("minus", "negative") else ""
    said = " ".join(words[bool(sign) or words[0] == "plus" :])
    before, _, after = said.partition("point")
    decimals = _run_together(after.split()).rstrip("0")
    if part := re.search("(?:a |three )?(half|quarters?).*", said):
        before = said[: part.start()]
        decimals = next(digits for digits, name in _PARTS.items() if name.endswith(part[1]))
    counted = [word for word in before.split() if word != "and"]
    if _SCALES.keys().isdisjoint(counted):
        total = int(_run_together(counted) or 0)
    else:
        total = group = 0
        for word in counted:
            if word == "hundred":
                group *= 100
            elif word in _SCALES:
                total, group = total + group * _SCALES[word], 0
            else:
                group += _VALUES[word]
        total += group
    return f"{sign}{total}.{decimals}".rstrip(".")


def _run_together(words: Sequence[str]) -> str:
    """The digits of "nineteen eighty four" or "two oh five"."""
    groups: list[int] = []
    for value in map(_VALUES.__getitem__, words):
        if groups and groups[-1] >= 20 and groups[-1] % 10 == 0 and 0 < value < 10:
            groups[-1] += value
        else:
            groups.append(value)
    return "".join(map(str, groups))


def _ordinal(value: int, ending: str = "") -> Wording:
    *head, last = first_form(_cardinal((value,)))
    parts = [_AND if word == "and" else word for word in head]
    if value >= 100 and head[0] == "one":
        parts[0] = one_of("one", "a")
    return series(*parts, _ORDINALS.get(last, re.sub("y$", "ie", last) + "th") + ending)


def fraction(numerator: int, denominator: int, alone: bool = False) -> Wording:
    """As in "a half" and "three eighths". With no whole number before it, "half" is enough."""
    names = [_ordinal(denominator), _ordinal(denominator, "s")] if denominator > 2 else ["half", "halves"]
    if denominator == 4:
        names = [one_of("quarter", names[0]), one_of("quarters", names[1])]
    if numerator == 1:
        return series(one_of("one", "an" if denominator == 8 else "a", NULL if alone else VOID), names[0])
    return series(_cardinal((numerator,)), one_of(names[1], names[0]))


def roman(letters: str) -> Wording:
    """VOID unless these are the capitals of a number from I to XXXIX."""
    value = _ROMAN.get(letters)
    return one_of(_cardinal((value,)), series("the", _ordinal(value))) if value else VOID


def _time(hour: int, minute: int) -> Wording:
    said = _cardinal((hour,))
    if not minute:
        return or_loosely(series(said, maybe("o'clock")), series(said, "hundred") if hour > 12 else VOID)
    loose: Wording = VOID
    if minute in (15, 30, 45) and 0 < hour <= 12:
        words = {15: "quarter past", 30: "half past", 45: "quarter to"}[minute]
        named = _cardinal((hour % 12 + 1,)) if minute == 45 else said
        loose = series(NULL if minute == 30 else maybe("a"), from_text(words), named)
    return or_loosely(series(said, _two_digits((minute,))), loose)


@lru_cache(4096)
def spoken(numeral: str) -> Wording | None:
    """The ways to say 21, 2.5, 3rd, 007 or 7:30, the plain reading first. None for what is no numeral."""
    if (number := _NUMBER.fullmatch(numeral)) and (number[1] or number[2]):
        digits, decimals, ordinal = number.groups("")
        value = int(digits.replace(",", "") or 0)
        if ordinal:
            return _ordinal(value)
        if decimals:
            plain = series(_cardinal((value,), True), "point", *map(_digit, decimals))
            return or_loosely(plain, _with_decimals((value,), [decimals]) if len(decimals) < 4 else VOID)
        as_code = _one_by_one(digits) if value > 100 and value % 100 and digits.isdigit() else VOID
        return or_loosely(_cardinal((value,), True), _in_hundreds((value,)), as_code)
    if time := _TIME.fullmatch(numeral):
        return _time(*map(int, time.groups()))
    return _one_by_one(numeral) if numeral.isascii() and numeral.isdigit() else None
