"""Judges the search's best sentence: was all of it said, and nothing else?"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lipwise.decoding import confidence
from lipwise.decoding.alignment import align, word_spans
from lipwise.decoding.confidence import SURELY_SPEECH
from lipwise.decoding.graph import PAUSE, sentence_graph
from lipwise.decoding.history import History
from lipwise.decoding.observations import Observations
from lipwise.decoding.own_speech import own_speech
from lipwise.decoding.search import Hypothesis, Spoken
from lipwise.decoding.stream_weights import SHARPNESS
from lipwise.decoding.utterances import Utterance
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.events import Reason
from lipwise.grammar.language import Meaning
from lipwise.lexicon.rivals import ARTICLES
from lipwise.media.stream import Seconds
from lipwise.models.units import SILENCE
from lipwise.numeric import Floats

LOOK_BACK: Seconds = 0.9
"""The speaker's own words this close before a command count against it."""
SURE = 0.9
_FILLER_ROOM: Seconds = 1.2
_LOOK_ON: Seconds = 1.2
_LIP_DOUBT = 3.0
_CLOSE, _CROWDED_OUT, _NEARLY_BEST = 8.0, 3.0, 2.0  # nats

Words = tuple[str, ...]


class _Window(NamedTuple):
    """The steps around a sentence, with everyone else's speech turned to silence in `scores`."""

    scores: Floats
    speech: Floats
    own: Floats
    loudness: Floats
    room_is_farther: bool


class _Reading(NamedTuple):
    """What was said in a window: the sentence's words, and any fillers."""

    words: Words
    fillers: list[bool]
    start: int


def same_meaning(one: Meaning | None, other: Meaning | None) -> bool:
    return bool(one and other and one == other and (one.slots or one.written == other.written))


class SecondLook:
    def __init__(self, vocabulary: Vocabulary, history: History, threshold: float) -> None:
        self._vocabulary, self._history, self._threshold = vocabulary, history, threshold
        self._step, self._skippable = vocabulary.model.step_seconds, vocabulary.model.units.skippable
        self._interpret = lru_cache(32)(vocabulary.grammar.interpret)  # A held sentence is judged again.
        self._back = round(LOOK_BACK / self._step)

    def judge(self, sentences: Sequence[Hypothesis], first: int, last: int) -> Utterance:
        """Of the search's best `sentences`. Speech before `first` and from `last` on does not count."""
        best, vocabulary = sentences[0], self._vocabulary
        start, end, meaning = best.words[0].start, best.words[-1].end, self._interpret(best.text)
        ahead = confidence.lead(best.score, self._meaning_otherwise(sentences, meaning))
        # Many sounds look alike, so a lead that the lips give is worth far less than one that the ears do.
        ahead /= 1 + _LIP_DOUBT * float(self._history.lip_read.read(start, end).mean())
        first = max(min(first, start), start - self._back - round(_FILLER_ROOM / self._step))
        window = self._window(best, first, min(last, end + round(_LOOK_ON / self._step)))
        fitted, of_sentence = self._weigh(
            _Reading(best.text, [False] * len(best.words), start - first), window, ahead
        )
        doubted = fitted < SURE and best.well_said
        if doubted and (reading := self._with_fillers(best.text, start - first, window)):
            fitted, of_sentence = max(
                (fitted, of_sentence), self._weigh(reading, window, ahead), key=lambda found: found[0]
            )
        # Sentences of the grammar that sound the same share what confidence there is.
        sure = min(fitted, 1 / (1 + math.exp(-SHARPNESS * ahead)))
        of_words = confidence.word_evidence(sentences, sure, self._step)
        chances = [math.exp(rival.score - best.score) for rival in sentences[1:]]
        share = min(sure, (1 - sure) / (sum(chances) + 1e-9))
        reason = self._doubt(sure, sure * (1 + math.exp(-ahead)))
        return Utterance(
            start,
            end,
            best.words,
            reason,
            sure,
            None if reason == "not in grammar" else meaning,
            tuple(vocabulary.calibration.word.probability(of_words).tolist()),
            tuple((rival.text, share * chance) for rival, chance in zip(sentences[1:], chances, strict=True)),
            (of_sentence, of_words),
        )

    def _doubt(self, sure: float, of_any_sentence: float) -> Reason | None:
        if sure >= self._threshold:
            return None
        return "low confidence" if of_any_sentence >= self._threshold / 2 else "not in grammar"

    def _meaning_otherwise(self, sentences: Sequence[Hypothesis], meaning: Meaning | None) -> list[float]:
        """The scores of the runners-up that mean something else."""
        best, *rivals = sentences
        close = best.score - _CLOSE if best.well_said else best.score
        alike = [r for r in rivals if r.score > close and same_meaning(self._interpret(r.text), meaning)]
        scores = [rival.score for rival in rivals if rival not in alike]
        # They may have crowded a true rival out of the search, but then it scored below them all.
        return [*scores, rivals[-1].score - _CROWDED_OUT] if len(alike) > 2 else scores

    def _window(self, best: Hypothesis, first: int, last: int) -> _Window:
        scores = self._history.scores(first, last)
        speech = -scores[:, SILENCE]
        own, loudness, room_is_farther = own_speech(self._history, best.words, first, last)
        for word in best.words:
            own[word.start - first : word.end - first] = 1
        around = np.r_[: best.words[0].start - first, best.words[-1].end - first : last - first]
        scores[around] = own[around, None] * (scores[around] + SURELY_SPEECH) - SURELY_SPEECH
        scores[around, SILENCE] = -own[around] * speech[around]
        return _Window(scores, speech, own, loudness, room_is_farther)

    def _with_fillers(self, words: Words, start: int, window: _Window) -> _Reading | None:
        vocabulary, scores = self._vocabulary, window.scores.copy()
        earlier = scores[: max(0, start - self._back), SILENCE]
        earlier.clip(-1, out=earlier)  # There is room for a filler here, but other talk counts for little.
        said = vocabulary.fillers.around(words, vocabulary.chains, scores, self._skippable)
        if len(said) == len(words):
            return None
        start = start if said[0][1] is None else min(start, said[0][1])
        return _Reading(tuple(word for word, _ in said), [step is not None for _, step in said], start)

    def _weigh(self, reading: _Reading, window: _Window, ahead: float) -> tuple[float, Floats]:
        """The probability that the reading is all that its speaker said, and the evidence."""
        vocabulary, (said, fillers, start) = self._vocabulary, reading
        first = max(0, start - self._back)
        earlier_talk = float(np.clip(window.speech[:first] / SURELY_SPEECH, 0, 1) @ (1 - window.own[:first]))
        earlier_talk *= window.room_is_farther
        scores, speech, own, loudness = (part[first:] for part in window[:4])
        forms = [
            (vocabulary.fillers.chains if f else vocabulary.chains)[w]
            for w, f in zip(said, fillers, strict=True)
        ]
        places = [str(place) for place in range(len(said))]
        graph = sentence_graph(places, dict(zip(places, forms, strict=True)), self._skippable)
        cells = align(graph, scores)
        assert cells is not None  # The search, or the alignment with fillers, found room for these words.
        path = scores[np.arange(len(cells)), graph.state[cells]]
        spans = [slice(span[0], span[-1] + 1) for span in word_spans(graph, cells)]

        def is_rival(start: int, end: int, others: Words) -> bool:
            """Not if the change is of fillers alone, or gives a sentence that the search has weighed."""
            if all(fillers[start:end]) and all(map(vocabulary.fillers.holds, others)):
                return False
            kept = [() if filler else (word,) for word, filler in zip(said, fillers, strict=True)]
            return not vocabulary.grammar.accepts(sum([*kept[:start], others, *kept[end:]], ()))

        odds = vocabulary.rivals.against(said, forms, fillers, scores, path, spans, is_rival)
        states = np.array([len(word[0]) for word in forms])
        spoken = scores[graph.word[cells] != PAUSE]
        blur = float(np.log((spoken > spoken.max(axis=1, keepdims=True) - _NEARLY_BEST).sum(axis=1)).mean())
        needed = np.array([word not in ARTICLES for word in said])
        aligned = confidence.Aligned(spans, states, -path, speech, own, loudness, earlier_talk, blur, needed)
        evidence = confidence.sentence_evidence(aligned, odds, ahead, self._step)
        fitted = vocabulary.calibration.sentence.probability(evidence)[0]
        return float(fitted / (1 + odds.kin.sum())), evidence


def warm_up_second_look(vocabulary: Vocabulary) -> None:
    """Compile its kernels now. The first command would otherwise wait for them, and go stale."""
    steps, model = 99, vocabulary.model
    history = History(2 * steps, model.units.state_count, model.tuning.costs.switch)
    scores = np.zeros((steps, model.units.state_count), np.float32)
    history.append(Observations(0, scores, np.ones(steps, np.float32), scores[:, :0], scores[:, 0]))
    shortest = min(vocabulary.words, key=len)
    SecondLook(vocabulary, history, 0).judge([Hypothesis((Spoken(shortest, 0, steps, 0),), 0)], 0, steps)
