"""When the search stops for its best words to be judged. The rules are data; any one of them is enough."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipwise.config import Endpoints
from lipwise.media.stream import Seconds
from lipwise.numeric import Ints, compiled

IDLE, UNFINISHED, EXTENDABLE, FINISHED, SPEAKING = range(5)
"""Where the best path stands: in a pause with no words, part of a sentence, a sentence that could go on, or
one that cannot; or inside a word."""

LEAST_SPEECH: Seconds = 0.12
"""Less than this opens no utterance."""
_IN_DOUBT: Seconds = 0.3
_CLOSING_WORDS: Seconds = 1.0
"""Room for a "thank you". Speech that goes on for longer is something else."""


class Rule(NamedTuple):
    stands: int
    held: bool = False
    """It applies to words that were judged once, and left for more evidence."""
    since_word: Seconds = 0.0
    silence: Seconds = 0.0
    """Unbroken, up to now."""
    stray: Seconds = 0.0
    """Speech since the last word."""


def command_rules(waits: Endpoints) -> list[Rule]:
    return [
        Rule(FINISHED, since_word=waits.finished),
        Rule(FINISHED, held=True, since_word=_IN_DOUBT, silence=waits.finished),
        Rule(FINISHED, held=True, since_word=_CLOSING_WORDS + waits.finished),
        Rule(EXTENDABLE, since_word=waits.extendable),
        Rule(EXTENDABLE, stray=LEAST_SPEECH),  # Before a second command can overtake it.
        Rule(EXTENDABLE, held=True, since_word=waits.extendable, silence=waits.finished),
        Rule(EXTENDABLE, held=True, since_word=max(_CLOSING_WORDS, waits.extendable)),
        Rule(UNFINISHED, silence=waits.unfinished),
        Rule(UNFINISHED, since_word=2 * waits.unfinished),
        Rule(IDLE, silence=waits.unfinished),
    ]


PHRASE_RULES = [Rule(FINISHED, since_word=0.03), Rule(EXTENDABLE, since_word=0.03)]
"""For wake phrases and priority commands, which wait for no pause."""


def in_steps(seconds: Seconds, step: Seconds) -> int:
    return max(1, round(seconds / step)) if seconds else 0


def as_table(rules: Sequence[Rule], step: Seconds) -> Ints:
    rows = [(rule.stands, rule.held, *(in_steps(time, step) for time in rule[2:])) for rule in rules]
    return np.array(rows, np.int64).reshape(-1, len(Rule._fields))


@compiled
def is_due(table: Ints, stands: int, held: bool, since_word: int, silence: int, stray: int) -> bool:
    for rule in table:
        if (
            rule[0] == stands
            and rule[1] == held
            and since_word >= rule[2]
            and silence >= rule[3]
            and stray >= rule[4]
        ):
            return True
    return False
