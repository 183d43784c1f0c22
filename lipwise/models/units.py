"""How words become chains of HMM states. A state is a column of a scorer's output."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lipwise.lexicon.pronunciations import PHONES, Pronunciation, pronounce, without_silent_r
from lipwise.numeric import Flags, Ints

SILENCE = 0
WORD_EDGE = len(PHONES)
_PHONE_NUMBERS = {phone: number for number, phone in enumerate(PHONES)}
_VISEMES = (
    "P B M", "F V", "TH DH", "T D N L", "S Z", "SH ZH CH JH", "K G NG HH", "R ER", "W UW UH", "OW AO OY",
    "AA AH AW", "AE EH EY AY", "IY IH Y AX",
)  # fmt: skip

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

    @property
    def kinships(self) -> list[Ints]:
        """Ways to group the states by how they look, from the broadest. Silence is always alone."""
        return [np.minimum(np.arange(self.state_count), 1)]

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

    @property
    def kinships(self) -> list[Ints]:
        """All speech, then visemes, then halves of phones."""
        phones, halves = np.zeros((2, self.state_count), np.int64)
        half, phone, _ = np.indices(self.halves.shape)
        phones[self.halves], halves[self.halves] = 1 + phone, 1 + 2 * phone + half
        visemes = np.array(
            [0, *(next(1 + i for i, v in enumerate(_VISEMES) if p in v.split()) for p in PHONES)]
        )
        return [np.minimum(phones, 1), visemes[phones], halves]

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
