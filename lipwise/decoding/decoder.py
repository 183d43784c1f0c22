"""Cuts a stream of state scores into utterances, and says how sure it is of each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lipwise.config import Config
from lipwise.decoding import confidence
from lipwise.decoding.graph import Graph
from lipwise.decoding.search import FINISHED, IDLE, SPEAKING, Search, Spoken
from lipwise.decoding.tape import Tape
from lipwise.events import Reason
from lipwise.media.stream import Seconds
from lipwise.models.model import Model
from lipwise.numeric import Floats

LONGEST_BLOCK: Seconds = 4.0
"""The most that may be pushed at once."""
_OPENING: Seconds = 0.12
_SECOND_LOOK: Seconds = 0.4
"""A finished sentence that is in doubt waits this long: it may be the start of something else."""


@dataclass(frozen=True)
class Progress:
    """An open utterance, and its words so far. Times here are in steps."""

    start: int
    end: int
    words: tuple[str, ...]


@dataclass(frozen=True)
class Utterance:
    start: int
    end: int
    words: tuple[Spoken, ...]
    reason: Reason | None
    """Why it is rejected, if it is."""
    confidence: float = 0.0
    word_confidences: tuple[float, ...] = ()
    alternatives: tuple[tuple[tuple[str, ...], float], ...] = ()
    evidence: tuple[Floats, Floats] | None = None
    """For the sentence and for its words: what calibration is fitted to."""


def tape_length(model: Model, config: Config) -> int:
    """Steps that cover any utterance, what is looked at before it, and a block after it."""
    return math.ceil((config.endpoints.longest_utterance + LONGEST_BLOCK + 3) / model.step_seconds)


class Decoder:
    def __init__(self, model: Model, graph: Graph, words: list[str], config: Config, start: int = 0) -> None:
        self._model, self._threshold = model, config.threshold
        waits = config.endpoints
        seconds = (waits.unfinished, waits.unfinished, waits.extendable, waits.finished, _OPENING)
        steps = np.array([self._steps(wait) for wait in (*seconds, waits.longest_utterance)])
        self._search = Search(graph, words, model.units.state_count, model.tuning.costs, steps, start)
        self._longest = steps[SPEAKING + 1]
        self._silences = Tape(tape_length(model, config), start)
        self._levels = Tape(tape_length(model, config), start)
        self._accounted = start
        """Speech before this step was an accepted command, and counts against nothing."""

    def _steps(self, seconds: Seconds) -> int:
        return max(1, round(seconds / self._model.step_seconds))

    @property
    def step(self) -> int:
        return self._search.step

    @property
    def busy(self) -> bool:
        return self._search.busy > 0

    def push(self, scores: Floats, levels: Floats, report: bool) -> Iterator[Progress | Utterance]:
        """`Progress` comes only with `report`."""
        search, silences = self._search, np.empty(len(scores), np.float32)
        self._levels.append(levels)
        while len(scores):
            taken = search.advance(scores, silences, report)
            self._silences.append(silences[:taken])
            scores = scores[taken:]
            if search.busy >= self._longest:
                yield self._close(self._judge(), "not in grammar" if search.stands == IDLE else "too long")
            elif search.busy and search.paused:
                utterance = self._judge()
                if (
                    utterance.reason
                    and search.stands == FINISHED
                    and search.quiet < self._steps(_SECOND_LOOK)
                ):
                    search.hold(self._steps(_SECOND_LOOK))
                else:
                    yield self._close(utterance)
            elif search.busy and report and search.changed:
                words = search.words_so_far()
                start = words[0].start if words else search.step - search.busy
                yield Progress(start, search.step, tuple(word.word for word in words))

    def finish(self) -> Iterator[Utterance]:
        if self._search.busy or self._search.stands != IDLE:
            yield self._close(self._judge())

    def _close(self, utterance: Utterance, reason: Reason | None = None) -> Utterance:
        self._search.restart()
        if reason:
            return Utterance(**vars(utterance) | {"reason": reason})
        if not utterance.reason:
            self._accounted = self._search.step
        return utterance

    def _judge(self) -> Utterance:
        search, model = self._search, self._model
        sentences, other = search.sentences()
        if not sentences:
            words = search.words_so_far()
            start = words[0].start if words else search.step - search.busy
            end = max(start, search.step - search.quiet)
            reason: Reason = "incomplete" if words else "not in grammar"
            return Utterance(start, end, words, reason, 0.0, (0.0,) * len(words))
        best = sentences[0]
        start, end = best.words[0].start, best.words[-1].end
        first = max(self._accounted, start - self._steps(confidence.LOOK_BACK))
        recent = self._silences.read(first, search.step), self._levels.read(first, search.step)
        of_sentence = confidence.sentence_evidence(sentences, other, *recent, first, model.step_seconds)
        sure = float(confidence.probability(model.calibration.sentence, of_sentence)[0])
        of_words = confidence.word_evidence(sentences, sure, model.step_seconds)
        word_confidences = np.maximum(confidence.probability(model.calibration.word, of_words), sure)
        odds = [math.exp(rival.score - best.score) for rival in sentences[1:]]
        share = min(sure, (1 - sure) / (sum(odds) + 1e-9))
        alternatives = tuple(
            (tuple(word.word for word in rival.words), share * chance)
            for rival, chance in zip(sentences[1:], odds, strict=True)
        )
        doubt = self._doubt(sure, other > best.score, sum(odds))
        evidence = of_sentence, of_words
        return Utterance(
            start, end, best.words, doubt, sure, tuple(word_confidences.tolist()), alternatives, evidence
        )

    def _doubt(self, sure: float, overtaken: bool, rival_odds: float) -> Reason | None:
        if sure >= self._threshold:
            return None
        if overtaken and self._search.stands != IDLE:
            return "incomplete"
        return "low confidence" if sure * (1 + rival_odds) >= self._threshold / 2 else "not in grammar"
