"""Typed text as the parts of a rule: phrases, names and ranges of numbers."""

import math
import re
from collections.abc import Collection
from decimal import Decimal

from lipwise.grammar.expansions import NULL, VOID, Choice, Expansion, GrammarError, Number, Series, Written
from lipwise.lexicon.names import in_slot, is_plain, readings
from lipwise.lexicon.numerals import any_number, spoken
from lipwise.lexicon.wording import Wording, first_form, series, within

MOST_NUMBERS = 200_000
"""In all of a grammar's different ranges together."""
_ROUND_RANGE = 1000
"""What a range with a round step counts for at most, since it is not listed number by number."""
MOST_DECIMALS = 3

_SIZE = r"(?:[0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12})"
_SIGN = r"[-+\u2212\u2013]"
_RANGE = re.compile(
    rf"((?:(?<!\w){_SIGN})?(?<![0-9.])(?<![0-9],){_SIZE})[ \t]*(?:\.\.\.?|\u2026)[ \t]*({_SIGN}?{_SIZE})"
    rf"(?:,({_SIZE}))?(?![.,]*[0-9])(?![ \t]*,[ \t]*-?\.?[0-9])"
)
_LIKE_A_RANGE = re.compile(
    r"[0-9][ \t]*(?:\.\.|\u2026)\.*[ \t]*[-+$]?[0-9]|\w\.\.\w|[0-9]\.\.(?!\.)|(?<!\.)\.\.[0-9]"
)
_NO_NUMBER = re.compile(r"(?<![0-9.,:])[0-9]+(?:[.,:][0-9]+)*,[0-9]+(?:[.,:][0-9]+)*")
_OTHER_SYNTAX = {
    re.compile(r"(?<!\S)\$[A-Za-z_]\S*"): "write a list of names as @file.txt",
    re.compile(r"(?<!\S)(?:[a-z']*:[A-Za-z_]|[a-z']+:[0-9]|[0-9]+:[a-z])\S*"): (
        "to say one thing and get another, write (enable = on)"
    ),
    re.compile(r"\b[a-z]{2,}/[a-z]{2,}\b"): "write alternatives as (on | off)",
}
_TOUCHES_THE_LAST = re.compile(r"[%\u00b0?!]|[,.](?![0-9])|'s\b")
_MINUS_SIGNS = str.maketrans("\u2212\u2013", "--")


def check_ranges(text: str, line: int | None) -> None:
    """Refuses what is nearly a range."""
    if (".." in text or "\u2026" in text) and _LIKE_A_RANGE.search(_RANGE.sub(" ", text)):
        raise GrammarError(
            f"cannot read the range in {text.strip()[:60]!r}; write it as 0..1000, or as 0..10,0.5",
            line,
        )


class Phrases:
    def __init__(self, known: Collection[str] = ()) -> None:
        """`known` is all the words of a model that has only some. Its numerals are words like any other."""
        self._known = known
        self._ranges: dict[tuple[range, int, int], Expansion] = {}
        self._numbers = 0

    def name(self, text: str) -> Expansion:
        """Any text, taken as it is: nothing in it is syntax. NULL if it holds nothing to say."""
        return self._words(text, is_name=True)

    def phrase(
        self, text: str, line: int | None = None, quoted: bool = False, is_name: bool = False
    ) -> Expansion:
        """Words that a user typed, with any ranges among them. NULL if they hold nothing to say."""
        if is_plain(text):
            return self._words(text, is_name)
        check_ranges(text, line)
        self._check_words(_RANGE.sub(" ", text), line, quoted)
        parts, done = [], 0
        for match in _RANGE.finditer(text):
            before = text[done : match.start()]
            if before.endswith(("$", "\u00a3", "\u20ac")):
                raise GrammarError(f"write the currency after the range, as in {match[0]} dollars", line)
            parts.append(self._words(before, after_number=done > 0))
            parts.append(self._range(match, line, joined=parts[-1] is not NULL and not before[-1].isspace()))
            done = match.end()
        parts.append(self._words(text[done:], is_name, after_number=done > 0))
        parts = [part for part in parts if part is not NULL]
        return parts[0] if len(parts) == 1 else Series(tuple(parts)) if parts else NULL

    def _check_words(self, text: str, line: int | None, quoted: bool) -> None:
        if quoted:
            return
        for numeral in _NO_NUMBER.findall(text):
            if not spoken(numeral) and numeral not in self._known:
                raise GrammarError(
                    f"cannot tell how {numeral[:40]!r} is said; write it in words, or as 2.5 or 1,000", line
                )
        for pattern, advice in _OTHER_SYNTAX.items():
            if found := pattern.search(text):
                raise GrammarError(f"cannot read {found[0][:40]!r}; {advice}, or put it in quotes", line)

    def _words(self, text: str, is_name: bool = False, after_number: bool = False) -> Expansion:
        joined = not text[:1].isspace() if after_number else bool(_TOUCHES_THE_LAST.match(text))
        text = " ".join(text.split())
        if is_plain(text) and not after_number:
            said = series(*text.lower().split())
            if text.islower():
                return said
        else:
            said = self._in_known_words(text) if self._known else readings(text, after_number)
        return said if said is NULL else Written(said, text, is_name, joined)

    def _in_known_words(self, text: str) -> Wording:
        """Only the readings that the model has words for or, so that an error names them, the plain one."""
        parts = []
        for word in in_slot(text).split():
            said = word if word in self._known else readings(word)
            usable = within(said, self._known)
            parts.append(series(*first_form(said)) if usable is VOID else usable)
        return series(*parts)

    def _range(self, match: re.Match[str], line: int | None, joined: bool) -> Expansion:
        typed = [text.translate(_MINUS_SIGNS) for text in match.groups() if text]
        places = max(len(text.partition(".")[2]) for text in typed)
        if places > MOST_DECIMALS:
            raise GrammarError(f"the range {match[0]} has more than {MOST_DECIMALS} decimal places", line)
        first, last, step = [*(int(Decimal(text).scaleb(places)) for text in typed), 1][:3]
        if re.fullmatch("[0-9]{3}", match[3] or "") and (match[3][0] == "0" or step > last - first):
            raise GrammarError(f"in the range {match[0]} a comma gives the step; write 1000, not 1,000", line)
        if first > last or not step:
            raise GrammarError(f"the range {match[0]} is empty; write it as 0..100, or 0..100,5", line)
        width = len(typed[0]) if re.fullmatch("0[0-9]+", typed[0]) else 0
        numbers = range(first, last + 1, step)
        if (key := (numbers, places, width)) not in self._ranges:
            is_round = step // math.gcd(step, 10**12) < 10 and not self._known
            count = (last - first) // step + 1
            self._numbers += min(count, _ROUND_RANGE) if is_round else count
            if self._numbers > MOST_NUMBERS:
                raise GrammarError(
                    f"ranges may hold {MOST_NUMBERS:,} numbers in all; {match[0]} goes over", line
                )
            self._ranges[key] = self._any_of(numbers, places, width)
        part = self._ranges[key]
        return part._replace(joined=joined) if isinstance(part, Number) else part

    def _any_of(self, numbers: range, places: int, width: int) -> Expansion:
        if not self._known:
            return Number(any_number(numbers, places, padded=width == 2), width)
        return Choice(tuple(self._words(f"{Decimal(n).scaleb(-places).normalize():f}") for n in numbers))
