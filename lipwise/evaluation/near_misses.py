"""Near misses: a command edited so that what its speaker really said is no longer quite that command."""

from collections.abc import Callable, Sequence

import numpy as np

from lipwise.evaluation.references import Words
from lipwise.lexicon.rivals import ARTICLES, NEGATIONS

COMMAND_WORDS = (
    "on", "off", "up", "down", "left", "right", "open", "close", "stop", "start", "turn", "set", "play",
    "next", "all", "light", "door", "kitchen", "volume", "timer", "lock", "more", "two", "five", "ten",
    "red", "back",
)  # fmt: skip
_POLITE = frozenset(("please", "thanks", "okay"))

Edit = Callable[[Words, Sequence[str], np.random.Generator], Words | None]
"""From what was said and some words to edit with, the grammar's sentence; None if the kind cannot apply."""


def _counts(word: str) -> bool:
    return len(word) > 2 and word not in ARTICLES | _POLITE


def _dropped(said: Words, places: Sequence[int], rng: np.random.Generator) -> Words | None:
    places = [place for place in places if _counts(said[place]) and len(said) > 1]
    return (*said[: (place := rng.choice(places))], *said[place + 1 :]) if places else None


def _replaced(
    said: Words, start: int, end: int, others: Sequence[str], rng: np.random.Generator
) -> Words | None:
    new = [word for word in others if word not in said]
    return (*said[:start], new[rng.integers(len(new))], *said[end:]) if new else None


KINDS: dict[str, Edit] = {
    "a word swapped": lambda said, others, rng: _replaced(
        said, place := int(rng.integers(len(said))), place + 1, others, rng
    ),
    "a word left out": lambda said, others, rng: _replaced(
        said, place := int(rng.integers(len(said) + 1)), place, others, rng
    ),
    "an extra word before": lambda said, _, rng: _dropped(said, [0], rng),
    "an extra word inside": lambda said, _, rng: _dropped(said, range(1, len(said) - 1), rng),
    "an extra word after": lambda said, _, rng: _dropped(said, [len(said) - 1], rng),
    "a negation": lambda said, _, rng: _dropped(said, [i for i, w in enumerate(said) if w in NEGATIONS], rng),
}
"""Named for what the speaker did, as the grammar sees it."""
