"""Fits confidence: a very small network from the decoder's evidence to whether it was right."""

import warnings
from dataclasses import dataclass, replace

import jiwer
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from lipwise.config import Config
from lipwise.decoding.decoder import Decoder
from lipwise.decoding.grammar import Grammar, parse_grammar
from lipwise.decoding.senses import Senses
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.media.stream import to_samples
from lipwise.models.layers import Projection
from lipwise.models.model import Calibration, Model

FIRST_GUESS = Calibration(
    sentence=(Projection.of(np.array([[1, 1, 1, -1, -1, -1, -2, 1, 0, 0, 0.5, 0]]).T, -np.ones(1)),),
    word=(Projection.of(np.array([[1, 1, 0, 0.3]]).T, np.ones(1)),),
)


@dataclass
class Trial:
    model: Model
    vocabulary: Vocabulary
    blocks: list
    """Scores and levels."""
    words: tuple[str, ...]
    weight: float

    @classmethod
    def of(cls, model: Model, grammar: Grammar | Vocabulary, sound, words=(), weight=1.0, mouths=()):
        senses, size = Senses(model, Config(), live=False), to_samples(3)
        for mouth in mouths:
            senses.watch(mouth)
        blocks = [
            senses.listen(sound[start : start + size], model.lips, False, start + size >= len(sound))
            for start in range(0, len(sound), size)
        ]
        vocabulary = grammar if isinstance(grammar, Vocabulary) else Vocabulary.of(grammar, model)
        return cls(model, vocabulary, blocks, tuple(words), weight)


def slots_grammar(slots, extras=()) -> Grammar:
    """One word from each slot in turn, and then perhaps one from each of `extras`."""
    body, tail = (" ".join(f"({' | '.join(sorted(set(slot)))})" for slot in part) for part in (slots, extras))
    return parse_grammar(f"#JSGF V1.0; grammar trial; public <sentence> = {body} {tail and f'[{tail}]'};")


def spoiled(words, others, rng):
    """A command that the words nearly are: with one changed, added or dropped, or with more to come."""
    words, place = list(words), rng.integers(len(words))
    one, two = rng.choice([word for word in others if word not in words], 2).tolist()
    changes = [[one], [one, two], [one, words[place]], [], None]
    if (change := changes[rng.integers(len(changes))]) is None or (len(words) == 1 and not change):
        return [*words, one, two][: len(words) + rng.integers(1, 3)]
    return [*words[:place], *change, *words[place + 1 :]]


class _Noting(Decoder):
    """Keeps every judgement, those at a first look too."""

    def _judge(self):
        self.judged.append(super()._judge())
        return self.judged[-1]


def judgements(trials: list[Trial], calibration: Calibration):
    for trial in trials:
        decoder = _Noting(replace(trial.model, calibration=calibration), trial.vocabulary, Config())
        decoder.judged = []
        for scores, levels in trial.blocks:
            list(decoder.push(scores, levels, False))
        list(decoder.finish())
        yield from ((trial, utterance) for utterance in decoder.judged if utterance.evidence)


def _means_the_same(trial: Trial, said) -> bool:
    meant, found = (trial.vocabulary.grammar.interpret(words) for words in (trial.words, said))
    return said == trial.words or bool(found.slots and found == meant)


def _regress(rows) -> tuple[Projection, ...]:
    """Several fits, averaged: side by side they make one wider layer."""
    evidence, right, weights = (np.array(column) for column in zip(*rows, strict=True))
    centre, spread = evidence.mean(axis=0), evidence.std(axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fits = [
            MLPClassifier((6,), solver="lbfgs", alpha=5.0, max_iter=150, random_state=seed).fit(
                (evidence - centre) / spread, right, weights
            )
            for seed in range(4)
        ]
    first = Projection.of(np.hstack([f.coefs_[0] for f in fits]), np.hstack([f.intercepts_[0] for f in fits]))
    last = (
        np.vstack([f.coefs_[1] for f in fits]) / len(fits),
        np.mean([f.intercepts_[1] for f in fits], axis=0),
    )
    return first.after_standardising(centre, spread), Projection.of(*last)


def calibrate(trials: list[Trial], calibration: Calibration = FIRST_GUESS, rounds: int = 3) -> Calibration:
    """In rounds, because where an utterance ends depends on the confidence in it."""
    for _ in range(rounds):
        sentences, words = [], []
        for trial, utterance in judgements(trials, calibration):
            said = tuple(spoken.word for spoken in utterance.words)
            sentences.append((utterance.evidence[0][0], _means_the_same(trial, said), trial.weight))
            chunks = jiwer.process_words(" ".join(trial.words) or "-", " ".join(said)).alignments[0]
            right = {i for c in chunks if c.type == "equal" for i in range(c.hyp_start_idx, c.hyp_end_idx)}
            words += [(row, i in right, trial.weight) for i, row in enumerate(utterance.evidence[1])]
        calibration = Calibration(_regress(sentences), _regress(words))
    return calibration
