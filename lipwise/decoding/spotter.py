"""Finds a few phrases wherever they are said, without waiting for their speaker to stop."""

from collections.abc import Iterator
from dataclasses import replace

from lipwise.decoding.endpoints import PHRASE_RULES, as_table, in_steps
from lipwise.decoding.history import History
from lipwise.decoding.search import Search, Timing
from lipwise.decoding.second_look import SecondLook
from lipwise.decoding.utterances import Utterance
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.media.stream import Seconds

_LONGEST_PAUSE: Seconds = 0.6
_LONGEST_PHRASE: Seconds = 5.0
_NEVER = 2**62


class Spotter:
    def __init__(self, vocabulary: Vocabulary, history: History, threshold: float, anywhere: bool) -> None:
        """Unless they count `anywhere`, the speaker's own words just before count against them."""
        self._anywhere, self._accounted = anywhere, history.end
        self.vocabulary, self._history, step = vocabulary, history, vocabulary.model.step_seconds
        timing = Timing(as_table(PHRASE_RULES, step), 1, in_steps(_LONGEST_PAUSE, step), _NEVER)
        self._search = Search(
            vocabulary.graph, vocabulary.words, vocabulary.model.tuning.costs, timing, history
        )
        self._second_look = SecondLook(vocabulary, history, threshold)
        self._longest = in_steps(_LONGEST_PHRASE, step)

    @property
    def may_end(self) -> bool:
        return self._search.may_end

    def start_at(self, step: int) -> None:
        self._search.restart(step)

    def advance(self, ended: bool = False) -> Iterator[tuple[int, Utterance]]:
        """Each phrase up to the history's end, with the step at which it was known."""
        search = self._search
        while search.step < self._history.end:
            search.advance(self._history.end)
            if search.due:
                yield from self._judge()
        if ended and search.may_end:
            yield from self._judge()

    def _judge(self) -> Iterator[tuple[int, Utterance]]:
        search, sentences = self._search, self._search.sentences()
        now = search.step
        if sentences and now - (words := sentences[0].words)[0].start <= self._longest:
            judged = self._second_look.judge(
                sentences, words[0].start if self._anywhere else self._accounted, words[-1].end
            )
            if not judged.reason:
                self._accounted = judged.end
                yield now, replace(judged, meaning=self.vocabulary.meaning or judged.meaning)
        search.restart(now - search.since_word)
