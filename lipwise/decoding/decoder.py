"""State scores in, utterances out: commands, and the wake phrases and priority commands that govern them."""

from collections.abc import Iterator
from dataclasses import replace

from lipwise.config import Config
from lipwise.decoding.commands import CommandListener
from lipwise.decoding.endpoints import in_steps
from lipwise.decoding.history import History
from lipwise.decoding.observations import Observations, history_steps
from lipwise.decoding.spotter import Spotter
from lipwise.decoding.utterances import OpenUtterance, Outcome, Utterance, WakePhrase
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.media.stream import Seconds
from lipwise.models.model import Model

_PRIORITY_THRESHOLD = 0.5
"""As a share of `threshold`: a missed stop does more harm than a false one."""
_PRIORITY_REPLAY: Seconds = 2.0


class Decoder:
    def __init__(self, model: Model, vocabulary: Vocabulary, config: Config) -> None:
        self._config, self._step = config, model.step_seconds
        self._history = History(
            history_steps(model, config), model.units.state_count, model.tuning.costs.switch
        )
        self._wake = vocabulary.wake and Spotter(
            vocabulary.wake, self._history, config.threshold, anywhere=False
        )
        self._woken_by: Utterance | None = None
        self._awake_until: int | None = None
        """The last step at which a command may start, while it is awake."""
        self._fired = Utterance(0, 0, (), None)
        """The latest priority command."""
        self.priority_only = self._always_awake = False
        self._use(vocabulary)

    def _use(self, vocabulary: Vocabulary) -> None:
        self._commands = CommandListener(vocabulary, self._config, self._history)
        threshold = _PRIORITY_THRESHOLD * self._config.threshold
        self._priority = [
            Spotter(part, self._history, threshold, anywhere=True) for part in vocabulary.priority.values()
        ]
        for spotter in self._priority:  # One may be half said.
            spotter.start_at(max(self._fired.end, self.step - in_steps(_PRIORITY_REPLAY, self._step)))

    @property
    def step(self) -> int:
        return self._history.end

    @property
    def busy(self) -> bool:
        return self._commands.busy > 0

    @property
    def may_end(self) -> bool:
        return any(part.may_end for part in (self._commands, self._wake, *self._priority) if part)

    def push(self, observations: Observations, report: bool) -> Iterator[Outcome]:
        """`OpenUtterance` comes only with `report`."""
        if observations.start < self.step:
            self._commands.hear_again(observations.start)
        self._history.append(observations)
        return self._advance(report, ended=False)

    def finish(self) -> Iterator[Outcome]:
        yield from self._advance(report=False, ended=True)
        yield from (o for o in self._unless_overruled(self._commands.finish()) if isinstance(o, Utterance))

    def abort(self) -> Iterator[Utterance]:
        """The sound is cut off: what was being said may have gone on."""
        self._awake_until = None
        return self._commands.abort()

    def stay_awake(self) -> None:
        self._always_awake = True

    def switch(self, vocabulary: Vocabulary) -> Iterator[Utterance]:
        yield from self._commands.abort()
        self._use(vocabulary)

    def _advance(self, report: bool, ended: bool) -> Iterator[Outcome]:
        spotted = [(*found, False) for spotter in self._priority for found in spotter.advance(ended)]
        spotted += [(*found, True) for found in self._wake.advance(ended)] if self._wake else []
        for step, phrase, wakes in sorted(spotted, key=lambda found: found[0]):
            yield from self._listen(step, report)
            if wakes:
                yield from self._wake_up(phrase)
            elif phrase.start >= self._fired.end or phrase.meaning != self._fired.meaning:
                self._fired = phrase
                yield phrase
        yield from self._listen(self.step, report)

    def _wake_up(self, phrase: Utterance) -> Iterator[Outcome]:
        if self.priority_only or self._commands.began_before(phrase.start):
            return  # A command may hold the wake phrase's words.
        yield from self._commands.abort()
        yield WakePhrase(phrase.start, phrase.end, phrase.text, phrase.confidence)
        self._commands.start_at(phrase.end)
        wait = max(self._config.follow_up, self._config.endpoints.unfinished)
        self._woken_by, self._awake_until = phrase, phrase.end + in_steps(wait, self._step)

    def _listen(self, until: int, report: bool) -> Iterator[Outcome]:
        commands = self._commands
        if not self.priority_only and (self._always_awake or not self._wake):
            yield from self._unless_overruled(commands.advance(until, report))
            return
        while self._awake_until is not None and not self.priority_only and commands.step < until:
            if commands.step >= self._awake_until and commands.idle:
                yield from commands.abort("not in grammar")
                self._awake_until = None
                break
            stop = min(until, max(self._awake_until, commands.step + 1))
            yield from self._unless_overruled(commands.advance(stop, report))
        if commands.step < until:
            commands.start_at(until)

    def _unless_overruled(self, outcomes: Iterator[OpenUtterance | Utterance]) -> Iterator[Outcome]:
        """A priority command is not reported twice, and cancels the command that it cut into."""
        for outcome in outcomes:
            fired = self._fired
            if outcome.start >= fired.end:
                yield self._after_wake(outcome) if isinstance(outcome, Utterance) else outcome
            elif isinstance(outcome, OpenUtterance) or self._is_priority(outcome):
                continue
            else:
                yield (
                    replace(outcome, reason="interrupted")
                    if 2 * outcome.end < fired.start + fired.end
                    else outcome
                )

    def _is_priority(self, utterance: Utterance) -> bool:
        return any(spotter.vocabulary.grammar.accepts(utterance.text) for spotter in self._priority)

    def _after_wake(self, command: Utterance) -> Utterance:
        """A wake phrase that led straight into it is part of it, for the checks of voice and lips."""
        wake = self._woken_by
        if not (wake and command.words and 0 <= command.start - wake.end < in_steps(1.0, self._step)):
            return command
        self._woken_by = None
        return replace(
            command, start=wake.start, words=wake.words + command.words, wake_words=len(wake.words)
        )
