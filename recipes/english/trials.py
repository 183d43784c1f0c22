"""Held-out speech in quiet, in noise and beside talk, under grammars with and without what was said."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from rapidfuzz import fuzz, process

from lipwise.corpus.augment import (
    NoiseMaker,
    babble,
    bang,
    excerpt,
    filtered,
    loudest_block,
    mix,
    mix_by_peaks,
    pick,
    simulated_room,
)
from lipwise.decoding.alignment import align, word_spans
from lipwise.decoding.graph import sentence_graph
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.evaluation.near_misses import COMMAND_WORDS, KINDS
from lipwise.grammar.language import DEFAULT_GRAMMAR, Grammar, any_sequence, load_grammar
from lipwise.media.stream import to_samples
from lipwise.models.model import Model
from lipwise.numeric import Floats
from recipes.calibration import Claim, Examiner, Words, slots_grammar
from recipes.english.corpus import Recording

_PAUSE = to_samples(0.15)
_NEAR_MISS_WEIGHT, _LED_IN_WEIGHT, _GOING_ON_WEIGHT, _TALK_WEIGHT = 0.22, 0.3, 0.09, 2.0
"""Against 1 for the command itself. About two short sentences in five are then only nearly a command."""
_SHORT, _WHEN_LONGER = 7, 0.01
"""Words, and the share of a near miss's weight that is left to a longer sentence."""
_IN_DISTURBANCE = 0.08
"""Of those weights. Where sound alone cannot settle it, a sentence that fits is mostly the command."""


@dataclass
class Trial:
    sound: Floats
    said: Words
    claims: list[Claim]
    kind: str


def _phrases(recording: Recording, model: Model, rng: np.random.Generator) -> Iterator[tuple[Floats, Words]]:
    """What lies between one pause and the next, or the next but one. Of a long phrase, its end."""
    chains = model.units.chains(recording.words)
    if not chains.keys() >= set(recording.words):
        return
    graph = sentence_graph(recording.words, chains, model.units.skippable)
    cells = align(graph, model.acoustic_stream().push(recording.samples(), last=True).scores)
    assert cells is not None
    starts, ends = model.step * np.array([(span[0], span[-1] + 1) for span in word_spans(graph, cells)]).T
    breaks = [0, *(1 + np.flatnonzero(starts[1:] - ends[:-1] > _PAUSE)), len(starts)]
    for first, end in [*pairwise(breaks), *pairwise(breaks[::2])]:
        if end - first > 16:
            first = end - rng.integers(2, 9)
        margin = 1200 if first in breaks else 0
        yield (
            np.pad(recording.samples(max(0, starts[first] - margin), ends[end - 1] + 1600), to_samples(0.3)),
            recording.words[first:end],
        )


class Trials:
    def __init__(self, held_out: list[Recording], model: Model, noises: NoiseMaker) -> None:
        self._rng, self._noises, self._model = np.random.default_rng(0), noises, model
        self._of = {
            corpus: [r for r in held_out if r.corpus == corpus] for corpus in {r.corpus for r in held_out}
        }
        assert model.common_words
        self._frequent = model.common_words.words[:1500]
        self._ordinary = [word for word in self._frequent[:500] if len(word) > 3]
        self.examiner = Examiner(
            model, [*self._frequent, *COMMAND_WORDS, *(w for r in held_out for w in r.words)]
        )
        commands, rng = self._commonest("commands", 12), self._rng
        self._lists = [
            self.examiner.ready(slots_grammar([rng.choice(commands, n, replace=False)]))
            for n in [1, 3, *[8] * 10]
        ]
        self._home = self.examiner.ready(load_grammar(DEFAULT_GRAMMAR))

    def _commonest(self, corpus: str, count: int) -> list[str]:
        return [word for word, _ in Counter(w for r in self._of[corpus] for w in r.words).most_common(count)]

    def _list(self) -> Vocabulary:
        return self._lists[self._rng.integers(len(self._lists))]

    def _heard(self, sound: Floats) -> tuple[Floats, str]:
        rng, scene = self._rng, self._rng.choice(["quiet", "noise", "talk", "bang"], p=[0.4, 0.3, 0.22, 0.08])
        if rng.random() < 0.4:
            room = simulated_room(rng.uniform(1, 4), rng) if rng.random() < 0.7 else None
            sound = filtered(sound, rng, 3, room, narrow=rng.random() < 0.25)
        if scene == "noise":
            sound = mix(sound, self._noises.draw(len(sound), rng), rng.uniform(-3, 10))
        if scene == "bang":
            slam = bang(rng)
            slam *= np.sqrt(loudest_block(sound) / loudest_block(slam)) * 10 ** rng.uniform(1, 1.9)
            sound = np.concatenate([slam, sound])
        if scene == "talk":
            sound = np.pad(sound, (to_samples(2.0), to_samples(0.9)))
            talk = excerpt(pick(self._noises.speech, rng), len(sound), rng).astype(np.float32)
            sound = mix_by_peaks(sound, talk, rng.uniform(7, 20))
        return sound, scene

    def _grammar_of(self, words: Words) -> Grammar:
        rng = self._rng
        choices = rng.choice([0, 0, 3, 8], len(words)) * (rng.random() < 0.5)
        slots = [
            [word, *rng.choice(self._ordinary, count)] for word, count in zip(words, choices, strict=True)
        ]
        return slots_grammar(slots, rng.choice(self._ordinary, (rng.choice([0, 0, 2]), 5)))

    def _near_misses(self, said: Words, count: int) -> list[Words]:
        rng, chains = self._rng, self.examiner.chains
        edited = [edit(said, COMMAND_WORDS, rng) for edit in (*KINDS.values(), KINDS["a word swapped"])]
        place = rng.integers(len(said))
        close = process.extract(said[place], self._frequent, scorer=fuzz.ratio, limit=4)
        alike = [w for w, *_ in close if set(chains[w]).isdisjoint(chains[said[place]])]
        if alike and len(said[place]) > 3 and rng.random() < 0.25:
            edited.append((*said[:place], rng.choice(alike), *said[place + 1 :]))
        found = [words for words in edited if words]
        return [found[i] for i in rng.permutation(len(found))[:count]]

    def _sentence(self, sound: Floats, said: Words, corpus: str) -> Trial:
        sound, scene = self._heard(sound)
        share = 1 if scene == "quiet" else _IN_DISTURBANCE
        weight = _NEAR_MISS_WEIGHT * share * (1 if len(said) <= _SHORT else _WHEN_LONGER)
        near = [
            Claim(self._grammar_of(words), weight)
            for words in self._near_misses(said, 3 if scene == "quiet" else 2)
        ]
        others = [Claim(self._list())] if len(said) <= 2 else []
        if len(said) > 4:  # However long a command is, its speaker may go on.
            begun = said[: self._rng.integers(3, len(said) - 1)]
            others.append(Claim(self._grammar_of(begun), _GOING_ON_WEIGHT * share))
        return Trial(sound, said, [Claim(self._grammar_of(said)), *near, *others], f"{corpus} {scene}")

    def _led_in(self, phrases: list[tuple[Floats, Words]], chosen: int) -> Trial:
        """The end of another of the speaker's phrases, a short pause, and then the sentence."""
        rng, (sound, said), edge = self._rng, phrases[chosen], to_samples(0.3)
        lead = phrases[rng.integers(len(phrases))][0][-edge - to_samples(rng.choice([0.5, 0.8, 2.5])) : -edge]
        joined = np.concatenate(
            [sound[:edge], lead, np.zeros(to_samples(rng.uniform(0, 0.55)), "f"), sound[edge:]]
        )
        sound, scene = self._heard(joined)
        weight = _LED_IN_WEIGHT * (1 if scene == "quiet" else _IN_DISTURBANCE)
        return Trial(sound, (), [Claim(self._grammar_of(said), weight)], f"led in {scene}")

    def __iter__(self) -> Iterator[Trial]:
        rng = self._rng
        for recording in self._of["commands"] * 3:
            sound, scene = self._heard(recording.samples())
            yield Trial(sound, recording.words, [Claim(self._list())], f"commands {scene}")
        spelt = self._commonest("an4", 50)
        loop = self.examiner.ready(any_sequence({word for r in self._of["an4"] for word in r.words}))
        for recording in self._of["an4"] * 4:
            sound, scene = self._heard(recording.samples())
            slots = [[word, *rng.choice(spelt, rng.choice([3, 25]))] for word in recording.words]
            yield Trial(sound, recording.words, [Claim(loop), Claim(slots_grammar(slots))], f"an4 {scene}")
        for recording in self._of["accents"]:
            yield self._sentence(recording.samples(), recording.words, "accents")
        for recording in self._of["librispeech"]:
            claims = [Claim(grammar, _TALK_WEIGHT) for grammar in (self._list(), self._list(), self._home)]
            yield Trial(recording.samples(), (), claims, "talk")
        for recording in self._of["strangers"]:
            phrases = list(_phrases(recording, self._model, rng))
            yield from (self._sentence(sound, words, "read") for sound, words in phrases)
            yield from (self._led_in(phrases, i) for i in rng.permutation(len(phrases))[:1])
        # A crowd is the noise most like a command, and a wide grammar finds one in it most easily.
        wide = self.examiner.ready(
            slots_grammar(rng.choice(self._ordinary, (3, 12)), rng.choice(self._ordinary, (2, 12)))
        )
        for i in range(90):
            crowd = babble(self._noises.speech, to_samples(10), int(rng.integers(2, 10)), rng)
            sound = crowd if i % 4 else self._noises.draw(len(crowd), rng)
            yield Trial(
                sound,
                (),
                [Claim(grammar, _TALK_WEIGHT) for grammar in (self._list(), self._home, wide)],
                "crowd",
            )
