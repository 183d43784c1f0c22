"""Cuts a stream of state scores into utterances, and says how sure it is of each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lipwise.config import Config
from lipwise.decoding import confidence
from lipwise.decoding.observations import Observations, history_steps
from lipwise.decoding.ring_buffer import RingBuffer
from lipwise.decoding.search import FINISHED, IDLE, SPEAKING, Hypothesis, Search, Spoken
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.events import Reason
from lipwise.media.stream import Seconds
from lipwise.models.model import Model
from lipwise.numeric import Floats

_OPENING: Seconds = 0.12
_SECOND_LOOK: Seconds = 0.4
"""A finished sentence that is in doubt waits this long: it may be the start of something else."""
_BRIEF: Seconds = 0.7
_SURE_OF_BRIEF, _SECOND_LOOK_AT_BRIEF = 0.9, 0.21
"""Talk is full of short words followed by short pauses, so these wait a little unless they are very sure."""
_CLOSE, _CROWDED_OUT = 8.0, 3.0  # nats


@dataclass(frozen=True)
class OpenUtterance:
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


class Decoder:
    def __init__(
        self, model: Model, vocabulary: Vocabulary, config: Config, start: int = 0, sooner: bool = False
    ) -> None:
        """`sooner` takes a step off the pause that ends a sentence, as the lips look further ahead."""
        self._model, self._config, self._sooner, self._threshold = model, config, sooner, config.threshold
        self.priority_only = False
        self._use(vocabulary, start)

    def _use(self, vocabulary: Vocabulary, start: int) -> None:
        model, config, sooner, self._grammar = self._model, self._config, self._sooner, vocabulary.grammar
        self._chains, waits = vocabulary.chains, config.endpoints
        seconds = (waits.unfinished, waits.unfinished, waits.extendable, waits.finished, _OPENING)
        steps = np.array([self._steps(wait) for wait in (*seconds, waits.longest_utterance)])
        steps[FINISHED] = max(1, steps[FINISHED] - sooner)
        self._search = Search(
            vocabulary.graph, vocabulary.words, model.units.state_count, model.tuning.costs, steps, start
        )
        self._longest = steps[SPEAKING + 1]
        self._silences = RingBuffer(history_steps(model, config), start)
        self._levels = RingBuffer(history_steps(model, config), start)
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

    @property
    def may_end(self) -> bool:
        return self._search.may_end

    def push(self, observations: Observations, report: bool) -> Iterator[OpenUtterance | Utterance]:
        """`OpenUtterance` comes only with `report`."""
        scores, levels, _ = observations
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
                if search.stands == FINISHED and search.quiet < (wait := self._further_wait(utterance)):
                    search.hold(wait)
                else:
                    yield self._close(utterance)
            elif search.busy and report and search.changed:
                words = search.words_so_far()
                start = words[0].start if words else search.step - search.busy
                yield OpenUtterance(start, search.step, tuple(word.word for word in words))

    def _further_wait(self, utterance: Utterance) -> int:
        if utterance.reason:
            return self._steps(_SECOND_LOOK)
        brief = utterance.end - utterance.start < self._steps(_BRIEF)
        return self._steps(_SECOND_LOOK_AT_BRIEF) if brief and utterance.confidence < _SURE_OF_BRIEF else 0

    def finish(self) -> Iterator[Utterance]:
        if self._search.busy or self._search.stands != IDLE:
            yield self._close(self._judge())

    def abort(self) -> Iterator[Utterance]:
        """The sound is cut off: what was being said may have gone on."""
        if self._search.busy or self._search.stands != IDLE:
            yield self._close(self._judge(), "interrupted")

    def switch(self, vocabulary: Vocabulary) -> Iterator[Utterance]:
        yield from self.abort()
        self._use(vocabulary, self.step)

    def _close(self, utterance: Utterance, reason: Reason | None = None) -> Utterance:
        self._search.restart()
        if reason:
            return replace(utterance, reason=reason)
        if not utterance.reason:
            self._accounted = self._search.step
        return utterance

    def _judge(self) -> Utterance:
        search, model = self._search, self._model
        sentences, other = search.sentences()
        sentences = [s for s in sentences if search.step - s.words[0].start <= self._longest + self._steps(1)]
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
        states = [len(self._chains[word][0]) for word in best.text]
        rivals = self._meaning_otherwise(best, sentences[1:])
        of_sentence = confidence.sentence_evidence(
            best, rivals, other, states, *recent, first, model.step_seconds
        )
        sure = float(confidence.probability(model.calibration.sentence, of_sentence)[0])
        of_words = confidence.word_evidence(sentences, sure, model.step_seconds)
        word_confidences = confidence.probability(model.calibration.word, of_words)
        odds = [math.exp(rival.score - best.score) for rival in sentences[1:]]
        share = min(sure, (1 - sure) / (sum(odds) + 1e-9))
        alternatives = tuple(
            (rival.text, share * chance) for rival, chance in zip(sentences[1:], odds, strict=True)
        )
        doubt = self._doubt(sure, other > best.score, sum(odds))
        evidence = of_sentence, of_words
        return Utterance(
            start, end, best.words, doubt, sure, tuple(word_confidences.tolist()), alternatives, evidence
        )

    def _meaning_otherwise(self, best: Hypothesis, rivals: list[Hypothesis]) -> list[float]:
        """Their scores. Where there are slots, a rival with the same intent and slots is no rival."""
        close = [rival for rival in rivals if rival.score > best.score - _CLOSE]
        meaning = self._grammar.interpret(best.text) if close else None
        alike = [r for r in close if meaning and meaning.slots and self._grammar.interpret(r.text) == meaning]
        scores = [rival.score for rival in rivals if rival not in alike]
        # They may have crowded a true rival out of the search, but then it scored below them all.
        return [*scores, rivals[-1].score - _CROWDED_OUT] if alike else scores

    def _doubt(self, sure: float, overtaken: bool, rival_odds: float) -> Reason | None:
        if sure >= self._threshold:
            return None
        if overtaken and self._search.stands != IDLE:
            return "incomplete"
        return "low confidence" if sure * (1 + rival_odds) >= self._threshold / 2 else "not in grammar"
