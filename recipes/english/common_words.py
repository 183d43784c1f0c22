"""The words that the second look tries in and around a command."""

import math
from collections import Counter
from collections.abc import Iterable

from lipwise.models.units import PhoneUnits
from lipwise.models.word_tree import WordTree

COUNT = 5000
COMMAND_WORDS = """
on off up down left right open close stop start go turn set play pause next back all light lights door
window kitchen room volume music timer alarm fan heat lock switch make call show move add cancel more
less now later again only except in out to for with at by one two three four five six seven eight nine ten
""".split()  # noqa: SIM905
_COMMAND_SHARE = 0.3
"""Books say little of lights and timers, so this much of the prior goes to the words of commands."""


def common_words(transcripts: Iterable[Iterable[str]], units: PhoneUnits) -> WordTree:
    counts = Counter(word for words in transcripts for word in words)
    priors = {
        word: (1 - _COMMAND_SHARE) * count / counts.total() for word, count in counts.most_common(COUNT)
    }
    for word in COMMAND_WORDS:
        priors[word] = priors.get(word, 0) + _COMMAND_SHARE / len(COMMAND_WORDS)
    return WordTree.of(
        {word: math.log(p) for word, p in priors.items()}, units.chains(priors), units.skippable
    )
