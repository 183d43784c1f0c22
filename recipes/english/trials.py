"""Made-up grammars over the held-out speakers' speech, with and without what they said."""

from collections import Counter
from itertools import pairwise

import numpy as np

from lipwise.corpus.augment import NoiseMaker, babble, filtered, mix, random_room
from lipwise.decoding.alignment import align, word_spans
from lipwise.decoding.graph import sentence_graph
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.grammar.language import DEFAULT_GRAMMAR, any_sequence, load_grammar
from lipwise.media.stream import to_samples
from lipwise.models.model import Model
from recipes.calibration import Trial, slots_grammar, spoiled
from recipes.english.corpus import Recording

_PAUSE_STEPS = 4
_NEAR_MISS_WEIGHT = 0.25
"""With it, about one sentence in nine is taken to be nearly a command."""


def _phrases(recording: Recording, model: Model):
    """The sound and words between each pause and the next, and the next but one."""
    sound, units = recording.samples(), model.units
    graph = sentence_graph(recording.words, units.chains(set(recording.words)), units.skippable)
    spans = word_spans(graph, align(graph, model.acoustic_stream().push(sound, last=True).scores))
    breaks = [
        0,
        *(i for i in range(1, len(spans)) if spans[i][0] - spans[i - 1][-1] > _PAUSE_STEPS),
        len(spans),
    ]
    for first, end in [*pairwise(breaks), *pairwise(breaks[::2])]:
        start, stop = max(0, spans[first][0] - 2) * model.step, (spans[end - 1][-1] + 3) * model.step
        yield np.pad(sound[start:stop], to_samples(0.3)), recording.words[first:end]


def make_trials(held_out: list[Recording], model: Model, noises: NoiseMaker) -> list[Trial]:
    rng = np.random.default_rng(0)
    of = {
        corpus: [r for r in held_out if r.corpus == corpus] for corpus in ("commands", "an4", "librispeech")
    }

    def commonest(corpus, count):
        return [word for word, _ in Counter(w for r in of[corpus] for w in r.words).most_common(count)]

    def heard(sound, noisy=0.6):
        if rng.random() < 0.3:
            room = random_room(rng) if rng.random() < 0.5 else None
            sound = filtered(sound, rng, 3, room, narrow=rng.random() < 0.3)
        return (
            mix(sound, noises.draw(len(sound), rng), rng.uniform(-2, 12)) if rng.random() < noisy else sound
        )

    commands, spelt = commonest("commands", 12), commonest("an4", 50)
    ordinary = [word for word in commonest("librispeech", 500) if len(word) > 3]
    lists = [
        Vocabulary.of(slots_grammar([rng.choice(commands, n, replace=False)]), model)
        for n in [1, 3, *[8] * 10]
    ]
    trials = []
    for recording in of["commands"] * 6:
        trials.append(
            Trial.of(model, lists[rng.integers(len(lists))], heard(recording.samples()), recording.words)
        )
    loop = Vocabulary.of(any_sequence({word for r in of["an4"] for word in r.words}), model)
    for recording in of["an4"] * 8:
        slots = [[word, *rng.choice(spelt, rng.choice([3, 25]))] for word in recording.words]
        grammar = loop if rng.random() < 0.3 else slots_grammar(slots)
        trials.append(Trial.of(model, grammar, heard(recording.samples()), recording.words, weight=2))
    sentences = Vocabulary.of(load_grammar(DEFAULT_GRAMMAR), model)
    for recording in of["librispeech"]:
        for vocabulary in lists[rng.integers(len(lists))], sentences:
            trials.append(Trial.of(model, vocabulary, heard(recording.samples(), noisy=0.2)))
        for sound, words in _phrases(recording, model):
            if len(words) <= 2:
                trials += [Trial.of(model, vocabulary, heard(sound, 0.3), words) for vocabulary in lists[2:4]]
            if len(words) <= 18:
                for near, weight in (
                    (words, 1),
                    (words, 1),
                    (spoiled(words, ordinary, rng), _NEAR_MISS_WEIGHT),
                ):
                    slots = [[word, *rng.choice(ordinary, rng.choice([0, 3, 8]))] for word in near]
                    extras = rng.choice(ordinary, (rng.choice([0, 2]), 5))
                    trials.append(Trial.of(model, slots_grammar(slots, extras), heard(sound), words, weight))
    # A crowd is the noise most like a command, and a grammar with many sentences finds one in it most easily.
    wide = Vocabulary.of(slots_grammar(rng.choice(ordinary, (3, 12)), rng.choice(ordinary, (2, 12))), model)
    for i in range(360):
        crowd = babble(noises.speech, to_samples(10), int(rng.integers(4, 10)), rng)
        vocabulary = [lists[rng.integers(len(lists))], sentences, wide][i % 3]
        trials.append(Trial.of(model, vocabulary, crowd if i % 4 else noises.draw(len(crowd), rng), weight=3))
    return trials
