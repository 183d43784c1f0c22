"""What English speakers say around a command, and what they may have said in place of one of its words."""

from collections.abc import Iterable, Iterator, Sequence

from lipwise.lexicon.pronunciations import in_dictionary

ARTICLES = frozenset(("a", "an", "the"))
"""Adding, dropping or exchanging one of these changes no command."""
OPENINGS = ("please", "can you", "could you", "would you", "okay")
CLOSINGS = ("please", "thanks", "thank you")
HESITATIONS = ("um", "uh", "er", "erm", "ah")
NEGATIONS = ("not", "don't", "no", "never", "can't", "won't")

_OPPOSITES = (
    "on off", "up down", "in out", "start stop", "open close shut", "opened closed", "left right",
    "forward back backward", "forwards backwards", "next previous last", "first last", "yes no", "go no",
    "raise lower", "higher lower", "high low", "more less", "louder quieter softer", "faster slower",
    "fast slow", "warmer cooler colder", "hot cold", "heat cool", "brighter dimmer darker", "brighten dim",
    "increase decrease", "play pause stop", "pause resume", "add remove", "plus minus", "positive negative",
    "push pull", "enable disable", "accept reject except", "confirm cancel", "allow deny", "show hide",
    "maximum minimum", "max min", "upstairs downstairs", "inside outside", "indoor outdoor", "top bottom",
    "front back rear", "before after", "above below", "with without", "all no", "do don't",
    "import export", "upload download", "include exclude", "ascend descend", "extend retract", "to from",
    "tighten loosen", "attach detach", "inflate deflate", "north south", "east west", "set reset",
    "clockwise counterclockwise anticlockwise",
)  # fmt: skip
_KINDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand",
    "first second third fourth fifth sixth seventh eighth ninth tenth",
    "b c d e f g h j k l m n o p q r s t u v w x y z",
    "metres centimetres millimetres kilometres inches feet",
    "meters centimeters millimeters kilometers inches feet",
    "seconds minutes hours days weeks", "second minute hour day week",
    "grams milligrams kilograms ounces pounds litres millilitres",
    "single double triple", "small medium large", "light medium dark",
    "red green blue yellow white black brown grey orange pink purple",
    "monday tuesday wednesday thursday friday saturday sunday",
    "bedroom bathroom ballroom boardroom restroom",
)  # fmt: skip
_OPPOSITE_ODDS, _KIND_ODDS, _PAST_ODDS = 0.3, 0.05, 0.003
NEGATION_ODDS = 0.01


def _groups_of(word: str, groups: tuple[str, ...]) -> Iterator[str]:
    return (other for group in groups if word in (members := group.split()) for other in members)


def _undoings(word: str) -> Iterable[str]:
    """Such as "unlock" for "lock", and the reverse."""
    prefixes = ("un", "dis", "de") if len(word) > 5 else ("un", "dis")  # Many short ones are surnames.
    made = {prefix + word for prefix in prefixes} | {word.removeprefix(prefix) for prefix in prefixes}
    return [other for other in sorted(made) if min(len(other), len(word)) > 2 and in_dictionary(other)]


def with_one_for_a(words: Sequence[str]) -> list[str]:
    """In "a hundred" it is a number, and has the other numbers for rivals."""
    counted = [word in ("hundred", "thousand", "million") for word in (*words[1:], "")]
    return ["one" if word == "a" and counts else word for word, counts in zip(words, counted, strict=True)]


def kin(word: str) -> dict[str, float]:
    """The prior odds that someone said each of these instead."""
    odds = dict.fromkeys(_groups_of(word, _KINDS), _KIND_ODDS)
    odds |= dict.fromkeys([*_groups_of(word, _OPPOSITES), *_undoings(word)], _OPPOSITE_ODDS)
    # A report, such as "turned on the light", is no order.
    odds |= {
        past: _PAST_ODDS for past in [word.removesuffix("e") + "ed"] if len(word) > 3 and in_dictionary(past)
    }
    odds.pop(word, None)
    return odds
