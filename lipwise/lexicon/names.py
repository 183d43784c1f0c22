"""How English speakers read out what is written: acronyms, numerals, units and symbols."""

import re
import unicodedata
from functools import lru_cache

from lipwise.lexicon import numerals
from lipwise.lexicon.pronunciations import as_letters, in_dictionary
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
from lipwise.text import normalise_words, split_words, unquoted

_SYMBOLS = {
    "%": "percent", "&": "and", "+": "plus", "@": "at", "=": "equals", "\u00b0": "degrees|degree",
    "\u00d7": "by|times", "\u00f7": "divided by", "\u00b1": "plus or minus|plus minus",
    "\u03a9": "ohm|ohms|omega", "\u266f": "sharp", "\u266d": "flat", "$": "dollar", "\u00a3": "pound",
    "\u20ac": "euro",
}  # fmt: skip
_CHANGE = {"$": "cents|", "\u00a3": "pence|", "\u20ac": "cents|"}
_UNITS = {
    "mm": "millimetre|mil", "cm": "centimetre", "km": "kilometre", "mg": "milligram", "kg": "kilogram|kilo",
    "ml": "millilitre|mil", "oz": "ounce", "lb": "pound", "lbs": "pound", "ft": "foot|feet", "kw": "kilowatt",
    "kwh": "kilowatt hour", "mah": "milliamp hour", "hz": "hertz", "khz": "kilohertz", "mhz": "megahertz",
    "ghz": "gigahertz", "kb": "kilobyte", "mb": "megabyte|meg", "gb": "gigabyte|gig", "tb": "terabyte",
    "mph": "miles per hour|miles an hour", "tsp": "teaspoon", "tbsp": "tablespoon", "hr": "hour",
    "hrs": "hour", "db": "decibel", "\u03bcm": "micron|micrometre", "\u03bcf": "microfarad",
}  # fmt: skip
_UNITS_AFTER_A_NUMBER = {
    "m": "metre", "g": "gram", "l": "litre", "L": "litre", "V": "volt", "v": "volt", "W": "watt", "w": "watt",
    "A": "amp", "mA": "milliamp", "Ah": "amp hour", "h": "hour", "min": "minute", "s": "second",
    "sec": "second", "ms": "millisecond", "in": "inch", "Nm": "newton metre", "hp": "horsepower",
    "pc": "piece", "pcs": "piece", "pk": "pack",
}  # fmt: skip
_ALSO_WORDS = ("A", "in")
"""These are units only where they touch the number."""
_NO_PLURAL = ("z", "foot", "feet", "per hour", "an hour", "mil", "power")
_SCALES = {"C": "celsius|centigrade|", "F": "fahrenheit|"}
_SHORT_FOR = {"jr": "junior", "sr": "senior", "ave": "avenue", "rd": "road", "rm": "room", "vol": "volume"}
_NUMBERED = ("mark", "mk", "part", "phase", "type", "class", "level", "stage", "chapter", "volume", "episode")
"""After these, even I and V are numerals."""
_NEVER_SPELT = frozenset(
    "the and for you all off set get put run not yes now top new old red two six ten one out how "  # noqa: SIM905
    "on to of in is at up go no my me we do an by or".split()
)
"""Capitals here are emphasis, or a grammar written all in capitals."""
NEVER_A_SLOT = ("the", "my", "to")
_PLURALS = ("s", "es", "'s")
_AFFIXES = (*_PLURALS, "ed", "ing", "ies", "er", "est", "ly", "un", "re", "de", "dis")

_VULGAR = re.compile("[\u00bc-\u00be\u2150-\u215e]")
_BEFORE_NFKC = str.maketrans(
    {"\u00b2": " squared ", "\u00b3": " cubed ", "\u2122": " ", "\u2033": '"', "\u201d": '"', "\u2032": "'"}
    | {"\u00ba": "\u00b0", "\u2044": "/"}
)
_MINUS = r"(?<!\S)[-\u2212\u2013](?=\.?[0-9])"
_TOKEN = re.compile(
    rf"""(?=[^a-zA-Z ])(?:
        (?P<money>[$\u00a3\u20ac])[ ]?(?P<amount>{numerals.WHOLE})(?:\.(?P<change>[0-9]{{2}}))?(?![.,]?[0-9])
      | (?<![0-9]/)(?:(?P<units>[1-9][0-9]?)[ -]+)?(?P<above>[1-9][0-9]?)
        /(?P<below>[0-9]{{1,2}})(?![/.]?[0-9])
      | (?P<decade>(?:19|20)?[1-9]0)'?s\b
      | (?P<numeral>(?:(?<![\w.])\.)?[0-9]+(?:[.,:][0-9]+)*(?:(?i:st|nd|rd|th)(?![^\W\d]))?)
      | (?P<minus>{_MINUS})
      | (?P<plus>(?<!\S)\+(?=[0-9]))
      | (?P<sharp>(?<=\b[A-Ga-g])\#)
      | (?P<number>\#(?=[ ]?[0-9]))
      | (?P<inch>(?<=[0-9])(?:"|''))
      | (?P<foot>(?<=[0-9])'(?![^\W\d]))
      | (?P<star>(?<=[0-9])[ ]?\*(?=[ ]?[0-9]))
      | (?P<symbol>[{re.escape("".join(_SYMBOLS))}])
    )""",
    re.VERBOSE,
)
_MARKS = {
    "minus": "minus|negative", "plus": "plus|", "sharp": "sharp", "number": "number|", "star": "by|times",
    "inch": "inch|inches|", "foot": "foot|feet|",
}  # fmt: skip
_BETWEEN_NUMBERS = {"-": "to|dash|", "/": "slash|", ".": "point|dot", ",": "point|", ":": "by|to|"}
_MEASURE = re.compile(
    r'[ -]?(?:"|in|cup|tb?sp|t\w+spoon|pound|lb|ounce|oz|hour|mile|lit|met|pint|turn)', re.I
)
_CAPITALS = re.compile(r"[A-Z]{2,}(?:'?s)?")
_HUMPS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z']+")
_SAID_IN_SLOTS = str.maketrans({"%": " percent ", "&": " and ", "\u00b0": " degrees "})
_wording = lru_cache(256)(from_text)


def is_plain(text: str) -> bool:
    """It is said just as it is spelt. Most text is, and needs no closer look."""
    return bool(_PLAIN.fullmatch(text)) and _SPECIAL_WORDS.isdisjoint(text.lower().split())


_PLAIN = re.compile("[A-Za-z]?[a-z]*(?: [A-Z]?[a-z]+)*")
_SPECIAL_WORDS = frozenset((*_UNITS, *_SHORT_FOR))


def readings(text: str, after_number: bool = False) -> Wording:
    """The ways to say any text, such as `WD-40` or `1/2" drive`. NULL if it holds nothing to say."""
    text = _VULGAR.sub(lambda found: " " + unicodedata.normalize("NFKC", found[0]), text)
    text = unquoted(unicodedata.normalize("NFKC", text.translate(_BEFORE_NFKC)))
    text = re.sub(r"(?<!\S)- (?=[0-9]+/)", "-", text)  # The space that was just put before a fraction.
    parts, done = [], 0
    before = "numeral" if after_number else ""
    for token in _TOKEN.finditer(text):
        kind = token["symbol"] or token.lastgroup or ""
        kind = "numeral" if kind in ("amount", "change") else kind
        parts += _between(text[done : token.start()], before, kind)
        parts.append(_token(token))
        done, before = token.end(), kind
    return series(*parts, *_between(text[done:], before, ""))


def _token(token: re.Match[str]) -> Wording:
    if token["numeral"]:
        return _numeral(token["numeral"].lower())
    if token["decade"]:
        *head, last = first_form(series(*map(_numeral, re.findall("..", token["decade"]))))
        seconds = series(_numeral(token["decade"]), or_loosely("s", _unit("second")))
        return one_of(series(*head, re.sub("y$", "ie", last) + "s"), seconds)
    if token["money"]:
        return _money(token["money"], token["amount"], int(token["change"] or 0))
    if token["below"]:
        above, below = int(token["above"]), int(token["below"])
        units = _numeral(token["units"]) if token["units"] else NULL
        if above < below and below in numerals.DENOMINATORS:
            if units is not NULL:
                return series(units, "and" if above == 1 else maybe("and"), numerals.fraction(above, below))
            is_measure = _MEASURE.match(token.string, token.end())
            part = numerals.fraction(above, below, alone=True)
            return series(part, _wording("|a|an|of a|of an") if is_measure else NULL)
        return series(units, _numeral(token["above"]), _wording("slash|"), _numeral(token["below"]))
    return _wording(_SYMBOLS[token[0]] if token["symbol"] else _MARKS[str(token.lastgroup)])


def _numeral(text: str) -> Wording:
    """One that is no number, as 192.168.1.1 or 16:9, is read piece by piece."""
    if said := numerals.spoken(text):
        return said
    pieces = re.findall(r"[0-9]+|[a-z]+|.", text)
    return series(*(numerals.spoken(p) or _wording(_BETWEEN_NUMBERS.get(p, p)) for p in pieces))


def _money(symbol: str, amount: str, change: int) -> Wording:
    name = _SYMBOLS[symbol]
    count, unit = _numeral(amount), one_of(name + "s", name)
    if not change:
        return series(count, maybe(unit))
    rest = series(_numeral(str(change)), _wording(_CHANGE[symbol]))
    short = rest if amount == "0" else series(count, _numeral(f"{change:02}"))
    return one_of(series(count, unit, maybe("and"), rest), short)


def _between(text: str, before: str, after: str) -> list[Wording]:
    """The words between two tokens, given the kinds of both."""
    counted = before in ("numeral", "below")
    if counted and after in ("numeral", "below") and text in _BETWEEN_NUMBERS:
        return [_wording(_BETWEEN_NUMBERS[text])]
    words = split_words(text)
    said = []
    for place, word in enumerate(words):
        first, last = place == 0, place == len(words) - 1
        other: Wording = VOID
        if last and after in ("numeral", "below"):
            if word in ("x", "X") and before:
                other = _wording("by|times")
            elif word.lower() == "no" and "." in text:
                other = "number"
        if first and before == "\u00b0" and word.upper() in _SCALES:
            other = _wording(_SCALES[word.upper()])
        elif (
            first
            and counted
            and word in _UNITS_AFTER_A_NUMBER
            and (text[0] != " " or word not in _ALSO_WORDS)
        ):
            other = _unit(_UNITS_AFTER_A_NUMBER[word])
        elif word in ("I", "V") and place and words[place - 1].lower() in _NUMBERED:
            other = numerals.roman(word)
        said.append(or_loosely(_word(word), other))
    return said


def _unit(names: str) -> Wording:
    singular = names.split("|")
    plural = [name + ("es" if name == "inch" else "s") for name in singular if not name.endswith(_NO_PLURAL)]
    return _wording("|".join(singular + plural))


@lru_cache(4096)
def _word(written: str) -> Wording:
    word = written.lower()
    others = [_SHORT_FOR.get(word, VOID), _unit(_UNITS[word]) if word in _UNITS else VOID]
    if _CAPITALS.fullmatch(written):
        others += [numerals.roman(written), VOID if word in _NEVER_SPELT else as_letters(word) or VOID]
    elif written.isascii() and re.search("[a-z][A-Z]|[A-Z]{2}", written) and not in_dictionary(word):
        humps = _HUMPS.findall(written)
        # A word that is only run together, as in HomePod, is sounded out from its parts anyway.
        if word not in _UNITS and any(len(hump) == 1 or hump.isupper() for hump in humps):
            others.append(series(*map(_word, humps)))
    return or_loosely(word, *others)


def in_slot(text: str) -> str:
    """The text as a slot holds it: lower-case words, with the digits of its numerals."""
    text = re.sub(f"([0-9]*) ?({_VULGAR.pattern})", _as_decimal, text) if not text.isascii() else text
    text = re.sub(r"(?<![\w.])(?=\.[0-9])", "0", text).translate(_SAID_IN_SLOTS)
    words = []
    for index, piece in enumerate(re.split(_MINUS, text)):
        for place, word in enumerate(normalise_words(piece)):
            plain = word.replace(",", "") if "," in word and numerals.spoken(word) else word
            words.append("-" + plain if index and not place else plain)
    return " ".join(words)


def _as_decimal(found: re.Match[str]) -> str:
    gap = " " if found[0][0] == " " else ""
    return gap + (found[1] or "0") + f"{unicodedata.numeric(found[2]):.3g}"[1:]


def is_one_word(pieces: list[list[str]], forms: list[str]) -> bool:
    """Whether pieces that touch, each with its options, make one word: light[s], but not turn(on|off)."""
    options = {option.lower() for piece in pieces for option in piece if " " not in option} - {""}
    if any({option.lower() for option in piece} - {""} <= {*_PLURALS} for piece in pieces[1:]):
        return True
    if any(len(option) > 1 and (option in _AFFIXES or option[0] == "'") for option in options):
        return True
    is_piece = any(len(option) == 1 or not in_dictionary(option) for option in options)
    return is_piece and all(in_dictionary(word) for form in forms for word in form.lower().split())
