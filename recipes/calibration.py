"""Fits confidence: a very small model from the second look's evidence to whether it was right."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from lipwise.config import Config
from lipwise.decoding.commands import CommandListener
from lipwise.decoding.confidence import (
    CALIBRATIONS,
    SENTENCE_EVIDENCE,
    WIDEST_LOG_WEIGHT,
    WORD_EVIDENCE,
    Calibration,
    Objections,
)
from lipwise.decoding.history import History
from lipwise.decoding.search_graph import search_graph
from lipwise.decoding.second_look import same_meaning
from lipwise.decoding.two_streams import TwoStreamScorer
from lipwise.decoding.utterances import Utterance
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.evaluation.measures import aligned
from lipwise.grammar.expansions import Choice, Rules, Series
from lipwise.grammar.language import Grammar, compile_rules, one_sentence
from lipwise.media.stream import Mouth, to_samples
from lipwise.models import storage
from lipwise.models.layers import Projection
from lipwise.models.model import Model
from lipwise.models.units import Chain
from lipwise.numeric import Floats

Words = tuple[str, ...]

_PENALTY, _SCENE_PENALTY = 3.0, 20.0
"""Weaker ones give fits that differ widely from one draw of the trials to the next."""
_NOTHING = [
    Projection.of(np.zeros((len(kind), 1)), np.zeros(1)) for kind in (SENTENCE_EVIDENCE, WORD_EVIDENCE)
]
_UNDECIDED = Calibration(*(Objections(np.zeros(1), layer, layer) for layer in _NOTHING))
"""With it every sentence is held and then rejected, so that both looks at it are seen."""


class Claim(NamedTuple):
    """A grammar to try on a recording."""

    grammar: Grammar | Vocabulary
    weight: float = 1.0


@dataclass
class Example:
    """One judgement, and how it should have gone."""

    sentence: Floats
    right: bool
    words: Floats
    words_right: list[bool]
    weight: float


def observe(model: Model, sound: Floats, mouths: Iterable[Mouth] = ()) -> History:
    scorer, size = TwoStreamScorer(model, Config(), live=False), to_samples(3)
    for mouth in mouths:
        scorer.watch(mouth)
    history = History(len(sound) // model.step + 2, model.units.state_count, model.tuning.costs.switch)
    for start in range(0, len(sound), size):
        for block in scorer.listen(
            sound[start : start + size], model.lips, False, start + size >= len(sound)
        ):
            history.append(block)
    return history


def slots_grammar(slots: Iterable[Iterable[str]], extras: Iterable[Iterable[str]] = ()) -> Grammar:
    """One word from each slot in turn, and then perhaps one from each of `extras`."""
    body, tail = (
        tuple(Choice(tuple(sorted(map(str, set(slot))))) for slot in part) for part in (slots, extras)
    )
    sentence = Series((*body, Choice((Series(tail), Series(())))) if tail else body)
    return compile_rules(Rules({}, [(None, sentence)]))


class _Noting(CommandListener):
    judged: list[Utterance]

    def _judge(self, alone: bool = False) -> Utterance | None:
        found = None if alone else super()._judge()
        self.judged += [found] if found else []
        return found

    def _note(self, judged: Utterance | None) -> None:
        pass


class Examiner:
    """Runs the decoder on recordings whose words are known."""

    def __init__(self, model: Model, known: Iterable[str]) -> None:
        """`known` holds every word that a grammar will."""
        self._model, self._chains = model, model.units.chains(set(known))
        self._base = replace(Vocabulary.of(one_sentence([*self._chains][:1]), model), calibration=_UNDECIDED)

    @property
    def chains(self) -> dict[str, list[Chain]]:
        return self._chains

    def ready(self, grammar: Grammar) -> Vocabulary:
        chains = (
            self._chains | self._model.units.chains(new)
            if (new := grammar.words - self._chains.keys())
            else self._chains
        )
        graph, words = search_graph(grammar.arcs, grammar.finals, chains, self._model.units.skippable)
        return replace(self._base, grammar=grammar, chains=chains, graph=graph, words=words)

    def examples(self, heard: History, said: Words, claims: Iterable[Claim]) -> Iterator[Example]:
        for claim in claims:
            vocabulary = claim.grammar if isinstance(claim.grammar, Vocabulary) else self.ready(claim.grammar)
            listener = _Noting(vocabulary, Config(), heard)
            listener.judged = []
            listener.start_at(0)
            list(listener.advance(heard.end, report=False))
            list(listener.finish())
            meant = vocabulary.grammar.interpret(said)
            for found in listener.judged:
                assert found.evidence
                right = found.text == said or same_meaning(vocabulary.grammar.interpret(found.text), meant)
                pairs = aligned(said or ("-",), found.text) if meant else ()
                words_right = [i is not None and said[i] == found.text[j] for i, j in pairs if j is not None]
                yield Example(
                    found.evidence[0][0],
                    right,
                    found.evidence[1][: len(words_right)],
                    words_right,
                    claim.weight,
                )


def _regress(evidence: Floats, right: Floats, weights: Floats, directions: dict[str, int]) -> Objections:
    centre, spread, signs = (
        evidence.mean(axis=0),
        evidence.std(axis=0) + 1e-3,
        np.array([*directions.values()]),
    )
    against = -np.diag(signs)[:, signs != 0]
    of_scene, count = np.eye(len(signs))[:, signs == 0], against.shape[1]
    faults, scenes = ((evidence - centre) / spread @ columns for columns in (against, of_scene))

    def parts(values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        ceiling, slopes, onsets, by_scene = np.split(values, [1, 1 + count, 1 + 2 * count])
        return ceiling, slopes, onsets, by_scene.reshape(-1, count)

    def loss(values: Floats) -> tuple[float, Floats]:
        ceiling, slopes, onsets, by_scene = parts(values)
        log_weights = (scenes @ by_scene).clip(-WIDEST_LOG_WEIGHT, WIDEST_LOG_WEIGHT)
        strengths, scales = np.maximum(faults * slopes + onsets, 0), np.exp(log_weights)
        odds = ceiling - (strengths * scales).sum(axis=1)
        error = weights * (expit(odds) - right)
        pull = -error[:, None] * scales * (strengths > 0)
        gradient = (
            [error.sum()],
            (pull * faults).sum(axis=0) + 2 * _PENALTY * slopes,
            pull.sum(axis=0),
            scenes.T @ (pull * strengths * (abs(log_weights) < WIDEST_LOG_WEIGHT))
            + 2 * _SCENE_PENALTY * by_scene,
        )
        penalty = _PENALTY * (slopes**2).sum() + _SCENE_PENALTY * (by_scene**2).sum()
        return penalty - weights @ log_expit(np.where(right, odds, -odds)), np.concatenate(
            gradient, axis=None
        )

    free = count * (1 + of_scene.shape[1])
    start, bounds = (
        np.r_[4, [0.5] * count, [0] * free],
        [(0, 7), *[(0, None)] * count, *[(None, None)] * free],
    )
    ceiling, slopes, onsets, by_scene = parts(
        minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 300}).x
    )
    return Objections(
        ceiling.astype(np.float32),
        Projection.of(against * slopes, onsets).after_standardising(centre, spread),
        Projection.of(of_scene @ by_scene, 0 * onsets).after_standardising(centre, spread),
    )


def calibrate(examples: Sequence[Example]) -> Calibration:
    evidence, right, weights = (
        np.array([getattr(e, name) for e in examples], float) for name in ("sentence", "right", "weight")
    )
    sentence = _regress(evidence, right, weights, SENTENCE_EVIDENCE)
    counts, sure = [len(e.words_right) for e in examples], sentence.probability(evidence)
    words = np.concatenate([e.words for e in examples]).astype(float)
    words[:, -1] = np.repeat(np.log((sure + 1e-4) / (1 - sure + 1e-4)), counts)
    words_right = np.array([right for e in examples for right in e.words_right], float)
    return Calibration(sentence, _regress(words, words_right, np.repeat(weights, counts), WORD_EVIDENCE))


def save(calibration: Calibration, name: str) -> None:
    storage.save(CALIBRATIONS / name, f"confidence for models of {name}", storage.flatten(calibration))
