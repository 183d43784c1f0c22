"""Cuts a stream into utterances, and finds the grammar's sentences in them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from lipwise.config import Config
from lipwise.decoding.endpoints import (
    EXTENDABLE,
    FINISHED,
    IDLE,
    LEAST_SPEECH,
    as_table,
    command_rules,
    in_steps,
)
from lipwise.decoding.history import History
from lipwise.decoding.search import Hypothesis, Search, Timing
from lipwise.decoding.second_look import LOOK_BACK, SURE, SecondLook
from lipwise.decoding.utterances import OpenUtterance, Utterance
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.events import Reason
from lipwise.media.stream import Seconds

_WORTH_A_LOOK = 15.0
"""Nats behind the best path. A sentence that is further behind was never close."""
_LONGEST_PAUSE: Seconds = 2.5
_ONE_BREATH: Seconds = 1.9


class CommandListener:
    def __init__(self, vocabulary: Vocabulary, config: Config, history: History) -> None:
        step, waits = vocabulary.model.step_seconds, config.endpoints
        patience = max(_LONGEST_PAUSE, 2 * waits.unfinished, waits.extendable, waits.finished + 1) + 0.2
        self._timing = Timing(
            as_table(command_rules(waits), step),
            *(in_steps(seconds, step) for seconds in (LEAST_SPEECH, patience, waits.longest_utterance)),
        )
        self._waits = {FINISHED: in_steps(waits.finished, step), EXTENDABLE: in_steps(waits.extendable, step)}
        self._search = Search(
            vocabulary.graph, vocabulary.words, vocabulary.model.tuning.costs, self._timing, history
        )
        self._second_look = SecondLook(vocabulary, history, config.threshold)
        self._threshold, self._sure = config.threshold, max(SURE, config.threshold)
        self._oldest = self._timing.longest + in_steps(1.0, step)
        self._look_back, self._breath = in_steps(LOOK_BACK, step), in_steps(_ONE_BREATH, step)
        self._accounted = history.end
        """Speech before this step counts against nothing."""
        self._reported = self._seen = history.end
        """The step of the latest result, and the furthest that the search has been."""
        self._followed: list[Utterance] = []
        """Good sentences whose speaker went straight on. They count if what follows is a command too."""
        self._closest: Utterance | None = None

    @property
    def step(self) -> int:
        return self._search.step

    @property
    def busy(self) -> int:
        """Steps since the utterance began, or 0 if none is open."""
        return self._search.busy

    @property
    def may_end(self) -> bool:
        return self._search.may_end

    @property
    def idle(self) -> bool:
        """No command has begun."""
        return self._search.stands == IDLE

    def began_before(self, step: int) -> bool:
        return any(word.start < step for word in self._search.words_so_far())

    def start_at(self, step: int) -> None:
        """Forget the utterance, and take all speech before `step` as accounted for."""
        self._search.restart(step)
        self._accounted, self._reported, self._followed, self._closest = step, step, [], None

    def hear_again(self, step: int) -> None:
        """The scores from `step` on have changed. What has been reported stands."""
        search = self._search
        first = min([step, *(word.start for word in search.words_so_far())])
        search.restart(max(first, self._reported, search.step - self._timing.longest))
        self._closest = None

    def advance(self, until: int, report: bool) -> Iterator[OpenUtterance | Utterance]:
        search = self._search
        while search.step < until:
            search.advance(until, report)
            self._seen = max(self._seen, search.step)
            if search.due:
                yield from self._look(may_wait=True)
            elif search.busy >= self._timing.longest:
                yield from self._limit_length()
            elif report and search.changed and search.step == self._seen:
                words = search.words_so_far()
                start = words[0].start if words else search.step - search.busy
                yield OpenUtterance(start, search.step, tuple(word.word for word in words))

    def finish(self) -> Iterator[OpenUtterance | Utterance]:
        end = self._search.step
        while self._search.busy or self._search.stands != IDLE:
            yield from self._look(may_wait=False)
            yield from self.advance(end, report=False)

    def abort(self, reason: Reason = "interrupted") -> Iterator[Utterance]:
        if self._search.busy:
            self._note(self._judge())
            yield replace(self._rejection(), reason=reason)
        self._search.restart(self._search.step)
        self._reported = self._search.step

    def _limit_length(self) -> Iterator[Utterance]:
        search = self._search
        if search.stands == IDLE:
            yield self._rejection()
            search.close_utterance()
        elif (words := search.words_so_far()) and search.step - words[0].start >= self._timing.longest:
            self._closest = self._judge()
            yield replace(self._rejection(), reason="too long")
            search.restart(search.step)

    def _look(self, may_wait: bool) -> Iterator[Utterance]:
        search = self._search
        may_hold = may_wait and search.stands in self._waits and not search.held
        too_soon = may_hold and (search.since_word < self._waits[search.stands] or not self._in_one_breath())
        judged = None if too_soon else self._judge()
        # With any speech after it, a sentence must be surer to be obeyed at once.
        enough = self._threshold if search.silence >= self._waits.get(search.stands, 0) else self._sure
        if may_hold and not (judged and judged.confidence >= enough):
            self._note_if_followed()
            return search.hold()
        if judged and not judged.reason:
            yield from (*self._followed_by(judged.start), judged)
            return self.start_at(search.step)
        self._note_if_followed()
        self._note(judged)
        if search.stands != IDLE and search.since_word - search.silence >= self._timing.opening:
            # More was said after these words, and a command may start in it.
            return search.restart(
                search.step - search.since_word, max(search.busy - search.since_word, self._timing.opening)
            )
        yield self._rejection()
        search.restart(search.step)

    def _in_one_breath(self) -> bool:
        """Whoever says a long sentence, or pauses within one, may well be pausing now."""
        words = self._search.words_so_far()
        pauses = [later.start - earlier.end for earlier, later in pairwise(words)]
        return (
            words[-1].end - words[0].start <= self._breath and max(pauses, default=0) < self._timing.opening
        )

    def _followed_by(self, start: int) -> list[Utterance]:
        """They must be so close that the second look sees all that was said between."""
        earlier = [sentence for sentence in self._followed if sentence.end <= start]
        return earlier if earlier and start - earlier[-1].end <= self._look_back else []

    def _judge(self, alone: bool = False) -> Utterance | None:
        """With `alone`, whatever was said after the sentence is left out of account."""
        search = self._search
        sentences = [s for s in search.sentences() if search.step - s.words[0].start <= self._oldest]
        if not sentences or sentences[0].score < search.best_score - _WORTH_A_LOOK:
            return None
        if alone and not sentences[0].well_said:
            return None
        return self._weigh(sentences, sentences[0].words[-1].end if alone else search.step)

    def _weigh(self, sentences: list[Hypothesis], last: int) -> Utterance:
        earlier = self._followed_by(sentences[0].words[0].start)
        return self._second_look.judge(sentences, earlier[-1].end if earlier else self._accounted, last)

    def _note_if_followed(self) -> None:
        if self._search.stands in self._waits and self._search.since_word > self._search.silence:
            judged = self._judge(alone=True)
            if judged and judged.confidence >= self._sure:
                self._followed = [*self._followed_by(judged.start), judged]

    def _note(self, judged: Utterance | None) -> None:
        """Keep what comes closest to a command: a sentence, or else a well-said start of one."""
        search = self._search
        words = search.words_so_far()
        if words and search.stands not in self._waits and search.step - words[0].start <= self._oldest:
            begun = self._weigh([Hypothesis(words, 0.0)], search.step)
            if begun.confidence > max(self._threshold / 2, judged.confidence if judged else 0):
                judged = replace(judged or replace(begun, confidence=0.0), reason="incomplete", meaning=None)
        if judged and (self._closest is None or judged.confidence >= self._closest.confidence):
            self._closest = judged

    def _rejection(self) -> Utterance:
        search, closest = self._search, self._closest
        self._reported, self._followed, self._closest = search.step, [], None
        if closest and search.step - closest.start <= self._oldest:
            return closest
        start = search.step - min(search.busy, self._oldest)
        return Utterance(start, max(start, search.step - search.silence), (), "not in grammar")
