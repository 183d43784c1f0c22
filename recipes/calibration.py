"""Fits confidence: a very small network from the decoder's evidence to whether it was right."""

from dataclasses import dataclass, replace

import jiwer
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from lipwise.config import Config
from lipwise.decoding.confidence import SENTENCE_EVIDENCE, WORD_EVIDENCE
from lipwise.decoding.decoder import Decoder
from lipwise.decoding.two_streams import TwoStreamScorer
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.grammar.language import Grammar, parse_grammar
from lipwise.media.stream import to_samples
from lipwise.models.layers import Projection
from lipwise.models.model import Calibration, Model

_OBJECTIONS = 8
_PENALTY = 0.5
FIRST_GUESS = Calibration(
    sentence=(Projection.of(np.array([[1, 1, 1, -1, -1, -1, -2, 1, 0, 0, 0.5, 0, 1]]).T, -np.ones(1)),),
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
        senses, size = TwoStreamScorer(model, Config(), live=False), to_samples(3)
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
    """A command that the words nearly are: their start or end, or with a word changed, added or dropped."""
    words, place = list(words), rng.integers(len(words))
    one, two = rng.choice([word for word in others if word not in words], 2).tolist()
    if len(words) > 1 and rng.random() < 0.3:
        kept = rng.integers(1, len(words))
        return words[-kept:] if rng.random() < 0.7 else words[:kept]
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


def _regress(rows, directions: dict[str, int]) -> tuple[Projection, ...]:
    """Log odds are a ceiling less a sum of objections, each a rectified linear function of the evidence.

    Worse evidence can then only lower the confidence, however far it lies from any that the trials gave.
    """
    evidence, right, weights = (np.array(column, float) for column in zip(*rows, strict=True))
    centre, spread = evidence.mean(axis=0), evidence.std(axis=0)
    inputs = np.column_stack([(evidence - centre) / spread, np.ones(len(evidence))])
    signs = np.repeat([*directions.values(), 0], _OBJECTIONS)

    def loss(values):
        ceiling, matrix = values[0], values[1:].reshape(-1, _OBJECTIONS)
        objections = np.maximum(inputs @ matrix, 0)
        odds, slopes = (
            ceiling - objections.sum(axis=1),
            matrix * (np.arange(len(matrix)) < len(centre))[:, None],
        )
        error = weights * (expit(odds) - right)
        gradient = 2 * _PENALTY * slopes - inputs.T @ (error[:, None] * (objections > 0))
        value = _PENALTY * np.sum(slopes**2) - weights @ log_expit(np.where(right, odds, -odds))
        return value, np.append(error.sum(), gradient)

    bounds = [(0, 7), *({1: (None, 0), -1: (0, None), 0: (None, None)}[sign] for sign in signs)]
    starts = np.random.default_rng(0).normal(0, 0.3, (3, len(signs)))
    starts = np.where(signs, -signs * np.abs(starts), starts)
    fits = [
        minimize(loss, np.append(4, start), jac=True, bounds=bounds, options={"maxiter": 200})
        for start in starts
    ]
    best = min(fits, key=lambda fit: fit.fun).x
    matrix = best[1:].reshape(-1, _OBJECTIONS)
    first = Projection.of(matrix[:-1], matrix[-1]).after_standardising(centre, spread)
    return first, Projection.of(-np.ones((_OBJECTIONS, 1)), best[:1])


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
        calibration = Calibration(_regress(sentences, SENTENCE_EVIDENCE), _regress(words, WORD_EVIDENCE))
    return calibration
