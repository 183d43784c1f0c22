"""How words become chains of HMM states. A state is a column of a scorer's output."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lipwise.models.pronunciations import PHONES, Pronunciation, pronounce, without_silent_r
from lipwise.numeric import Flags, Ints

SILENCE = 0
WORD_EDGE = len(PHONES)
_PHONE_NUMBERS = {phone: number for number, phone in enumerate(PHONES)}

Chain = tuple[int, ...]
"""States from left to right. Each may repeat, and all transitions are equally likely."""


@dataclass(frozen=True)
class WordUnits:
    """Each word has states of its own."""

    lengths: dict[str, int]

    @cached_property
    def _chains(self) -> dict[str, Chain]:
        ends = 1 + np.cumsum(list(self.lengths.values()))
        return {w: tuple(range(end - n, end)) for (w, n), end in zip(self.lengths.items(), ends, strict=True)}

    @property
    def state_count(self) -> int:
        return 1 + sum(self.lengths.values())

    @cached_property
    def skippable(self) -> Flags:
        return np.zeros(self.state_count, bool)

    def chains(self, words: Collection[str]) -> dict[str, list[Chain]]:
        """The ways to say each word. Unknown words are absent."""
        return {word: [self._chains[word]] for word in words if word in self._chains}


@dataclass(frozen=True)
class PhoneUnits:
    """A phone is two states: one chosen by the phone before it in the word, one by the phone after."""

    halves: Ints
    """(2, phones, phones + 1): the state by half, phone and neighbour. Rare neighbours share a state."""
    skippable: Flags
    """(states,) Second halves may be skipped where a step is too long for quick phones."""
    own_entries: Mapping[str, list[Pronunciation]] = field(default_factory=dict)

    @property
    def state_count(self) -> int:
        return len(self.skippable)

    def chain(self, phones: Pronunciation) -> Chain:
        padded = np.array([WORD_EDGE, *(_PHONE_NUMBERS[phone] for phone in phones), WORD_EDGE])
        first, second = self.halves[0, padded[1:-1], padded[:-2]], self.halves[1, padded[1:-1], padded[2:]]
        return tuple(np.stack([first, second], axis=1).ravel().tolist())

    def chains(self, words: Collection[str]) -> dict[str, list[Chain]]:
        """The ways to say each word. Words that cannot be sounded out are absent."""
        return {
            word: [self.chain(form) for form in dict.fromkeys([*forms, *map(without_silent_r, forms)])]
            for word, forms in pronounce(words, self.own_entries).items()
        }


Units = WordUnits | PhoneUnits
