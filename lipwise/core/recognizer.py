"""The one core: timestamped sound and pictures in, events out. No threads, sockets, files or wall clock."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lipwise.core.engine import Engine
from lipwise.core.results import Reporter
from lipwise.decoding.decoder import Decoder
from lipwise.decoding.lip_check import lip_objection, states_said
from lipwise.decoding.observations import LONGEST_BLOCK
from lipwise.decoding.ring_buffer import RingBuffer
from lipwise.decoding.second_look import warm_up_second_look
from lipwise.decoding.synchrony import MOST_FACES
from lipwise.decoding.two_streams import TwoStreamScorer
from lipwise.decoding.utterances import Outcome, Utterance
from lipwise.events import Event, FaceBox, Reason, Speaker
from lipwise.features.lips import face_bounds
from lipwise.media.stream import MOUTH_SHAPE, Gap, Item, Mouth, Picture, Seconds, Sound, to_samples
from lipwise.models.units import SILENCE
from lipwise.models.visual.stream import CORNERS
from lipwise.numeric import Floats

if TYPE_CHECKING:
    from lipwise.features.tracking import MouthTracker

_BLOCK = to_samples(LONGEST_BLOCK - 0.5)
IDLE_BLOCK = to_samples(0.15)
"""Until a command may be ending, sound is held: it is far cheaper to score in blocks this long."""
_LOUDEST = 32768.0
"""Room for 16-bit samples that were never scaled. The powers of far larger ones overflow."""
_LEAST_HEARD = 0.1
"""The share of a command's steps in which the ears alone must find speech."""
_LONGEST_VOICE_SAMPLE = to_samples(6.0)


class Recognizer:
    """For one source. Any cutting of the input into items gives the same events.

    With `live`, a stretch without sound gives no commands unless the settings ask for lips alone.
    """

    def __init__(
        self, engine: Engine, source: str = "", *, live: bool = False, partials: bool = True
    ) -> None:
        self._live, self._partials = live, partials
        self._scorer = TwoStreamScorer(engine.model, engine.config, live, engine.lip_network)
        self._reporter = Reporter(source)
        self._sound: RingBuffer | None = None
        """Kept only while someone is enrolled."""
        self._waiting: list[Floats] = []
        self.mouth: Mouth | None = None
        """The latest, of the first face in view."""
        self._engine = engine
        self._decoder = Decoder(engine.model, engine.vocabulary, engine.config)

    @cached_property
    def _tracker(self) -> MouthTracker:
        from lipwise.features.tracking import MouthTracker

        return MouthTracker()

    @property
    def in_utterance(self) -> bool:
        return self._decoder.busy

    @property
    def urgent(self) -> bool:
        """A command may be about to end, so sound should be pushed as soon as it comes."""
        return self._decoder.may_end

    @property
    def audio_weight(self) -> float:
        """Just now: 1 where only the ears count, 0 where only the lips do."""
        return self._mean_weight(self._scorer.steps - 10, self._scorer.steps)

    @property
    def camera_delay(self) -> Seconds | None:
        """How much later than their sound the pictures are stamped, once speech in view has shown it."""
        return self._scorer.camera_delay

    def push(self, item: Item) -> list[Event]:
        """Hand over a picture before the sound that follows its time."""
        if isinstance(item, Sound):
            samples = np.where(np.isfinite(item.samples), item.samples, 0).clip(-_LOUDEST, _LOUDEST)
            if len(samples) + sum(map(len, self._waiting)) < IDLE_BLOCK and not self.urgent:
                self._waiting += [samples] if len(samples) else []
                return []
            return self._hear_waiting(samples)
        if isinstance(item, Gap):
            events = self._hear_waiting()
            for start in range(0, item.length, _BLOCK):
                events += self._hear(np.zeros(min(_BLOCK, item.length - start), np.float32), gap=True)
            return events
        if self._engine.watches:
            mouths = self._tracker.track_all(item, MOST_FACES) if isinstance(item, Picture) else [item]
            self.mouth = next((mouth for mouth in mouths if mouth.crop is not None), mouths[0])
            for mouth in mouths:
                self._scorer.watch(mouth)
        return []

    def finish(self) -> list[Event]:
        """The source has ended. Closes the open utterance."""
        return [*self._hear_waiting(last=True), *self._events(self._decoder.finish())]

    def abort(self) -> list[Event]:
        """The sound is cut off here. An open utterance is rejected, and the stream may go on."""
        return [*self._hear_waiting(flush=True), *map(self._result, self._decoder.abort())]

    def switch(self, engine: Engine) -> list[Event]:
        """Go on with another grammar for the same model. An open utterance is rejected."""
        events = [
            *self._hear_waiting(flush=True),
            *map(self._result, self._decoder.switch(engine.vocabulary)),
        ]
        self._engine = engine
        return events

    def wake(self) -> None:
        """The wake phrase was heard elsewhere, so none is needed from now on."""
        self._decoder.stay_awake()

    def hear_only_priority(self, only: bool) -> list[Event]:
        """Pause or resume all commands but the priority ones."""
        events = self.abort() if only else self._hear_waiting(flush=True)
        self._decoder.priority_only = only
        return events

    def _hear_waiting(self, *more: Floats, last: bool = False, flush: bool = False) -> list[Event]:
        blocks, self._waiting = [*self._waiting, *more], []
        samples = blocks[0] if len(blocks) == 1 else np.concatenate([np.zeros(0, np.float32), *blocks])
        events = [
            e for start in range(0, len(samples), _BLOCK) for e in self._hear(samples[start : start + _BLOCK])
        ]
        return events + self._hear(samples[:0], last=last, flush=flush) if last or flush else events

    def _hear(
        self, samples: Floats, gap: bool = False, last: bool = False, flush: bool = False
    ) -> list[Event]:
        if self._engine.verifier:
            length = self._scorer.history * self._engine.model.step
            self._sound = self._sound or RingBuffer(length, self._scorer.clock)
            self._sound.append(samples)
        else:
            self._sound = None
        blocks = self._scorer.listen(samples, self._engine.lips, gap, last, flush)
        return [
            event for block in blocks for event in self._events(self._decoder.push(block, self._partials))
        ]

    def _events(self, outcomes: Iterable[Outcome]) -> list[Event]:
        events: list[Event] = []
        for outcome in outcomes:
            if isinstance(outcome, Utterance):
                events.append(self._result(outcome))
            else:
                events += self._reporter.notice(
                    self._engine, outcome, self._mean_weight(outcome.start, outcome.end)
                )
        return events

    def _mean_weight(self, start: int, end: int) -> float:
        weights = self._scorer.audio_weights.read(max(start, 0), end)
        return float(weights.sum()) / len(weights) if len(weights) else 1.0

    def _result(self, utterance: Utterance) -> Event:
        engine, config = self._engine, self._engine.config
        speaker = self._speaker(utterance)
        reason = self._without_sound(utterance) or utterance.reason
        stretch = states = None
        if utterance.words and ("lips" in config.require or (engine.learner and not reason)):
            stretch, said = (
                self._scorer.recall(utterance.start, utterance.end),
                [w.word for w in utterance.words],
            )
            states = states_said(said, stretch.audio, engine.vocabulary.chains, engine.model.units.skippable)
            if "lips" in config.require:
                reason = lip_objection(stretch, states, engine.practised_states) or reason
        if "voice" in config.require and not reason:
            speaker = speaker or Speaker(None, None, "unknown voice")
            reason = speaker.reason or (
                "unknown voice" if config.profile not in (None, speaker.name) else None
            )
        weight = self._mean_weight(utterance.start, utterance.end)
        result = self._reporter.result(engine, utterance, weight, speaker, reason)
        result.face = self._face(utterance)
        if engine.learner and not reason and stretch and states is not None:
            engine.learner.offer(result, stretch, states, engine.practised_states)
        return result

    def _face(self, utterance: Utterance) -> FaceBox | None:
        """Where the face was last seen during the utterance, if it is likely to have said it."""
        stretch = self._scorer.recall(utterance.start, utterance.end)
        if stretch.seen is None or stretch.trust < 0.5:
            return None
        corners = stretch.seen.signs[:, CORNERS]
        placed = corners[corners.any(axis=1)]
        return FaceBox(*face_bounds(placed[-1]).round(3).tolist()) if len(placed) else None

    def _speaker(self, utterance: Utterance) -> Speaker | None:
        if self._sound is None or (verifier := self._engine.verifier) is None:
            return None
        step, listener = self._engine.model.step, verifier.listen()
        start = utterance.start * step
        listener.push(self._sound.read(start, min(utterance.end * step, start + _LONGEST_VOICE_SAMPLE)))
        return listener.verdict().speaker

    def _without_sound(self, utterance: Utterance) -> Reason | None:
        """A live microphone was lost during the utterance, or its words were only mouthed."""
        if self._engine.config.streams == "video" or utterance.start == utterance.end:
            return None
        if self._scorer.gaps.read(utterance.start, self._decoder.step).any():
            return "no sound" if self._live else None
        if self._mean_weight(utterance.start, utterance.end) == 1:
            return None
        heard = self._scorer.recall(utterance.start, utterance.end)
        speech = (heard.audio.argmax(axis=1) != SILENCE) & (heard.levels > 0)
        return "no sound" if speech.mean() < _LEAST_HEARD else None


def recognise(
    engine: Engine, items: Iterable[Item], source: str = "", partials: bool = False
) -> Iterator[Event]:
    recognizer = Recognizer(engine, source, partials=partials)
    for item in items:
        yield from recognizer.push(item)
    yield from recognizer.finish()


def warm_up(engine: Engine) -> None:
    """Compile and load everything that recognition will use."""
    engine, rng = replace(engine, learner=None), np.random.default_rng(0)
    noise, grey = rng.standard_normal(to_samples(2), np.float32), np.zeros(MOUTH_SHAPE, np.uint8)
    mouths = [Mouth(to_samples(time), grey, 1.0) for time in np.arange(0.04, 2, 0.04)]
    list(
        recognise(
            engine, [Picture(0, rng.integers(256, size=(120, 160), dtype=np.uint8)), *mouths, Sound(noise)]
        )
    )
    if engine.verifier:
        listener = engine.verifier.listen()
        listener.push(noise * np.resize(np.array([1, 0.01], np.float32).repeat(4000), len(noise)))
        listener.verdict()
    vocabulary, units = engine.vocabulary, engine.model.units
    scores = np.zeros((99, units.state_count), np.float32)
    states_said(vocabulary.words[:1], scores, vocabulary.chains, units.skippable)
    warm_up_second_look(vocabulary)
