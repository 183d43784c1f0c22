"""The one core: timestamped sound and pictures in, events out. No threads, sockets, files or wall clock."""

from collections.abc import Iterable, Iterator

import numpy as np

from lipwise.decoding.decoder import Decoder, Progress, Utterance
from lipwise.engine import Engine
from lipwise.events import Alternative, Event, Final, Partial, Rejected, Word
from lipwise.media.stream import Gap, Item, Mouth, Seconds, Sound, to_samples, to_seconds
from lipwise.models.hearing import Hearing
from lipwise.numeric import Floats

_BLOCK = to_samples(3.0)


class Recognizer:
    def __init__(
        self, engine: Engine, source: str = "", *, live: bool = False, partials: bool = True
    ) -> None:
        self._source, self._live, self._partials = source, live, partials
        model = engine.model
        self._hearing = Hearing(model.scorer, model.judge, model.tuning.stride, *engine.frames_kept)
        self._steps = 0
        self._utterance = 1
        self._said: tuple[str, ...] | None = None
        self.audio_weight = 1.0
        self.mouth: Mouth | None = None
        self._use(engine)

    def _use(self, engine: Engine) -> None:
        self._engine, vocabulary = engine, engine.vocabulary
        self._decoder = Decoder(engine.model, vocabulary.graph, vocabulary.words, engine.config, self._steps)

    @property
    def in_utterance(self) -> bool:
        return self._decoder.busy

    def push(self, item: Item) -> list[Event]:
        if isinstance(item, Gap):
            item = Sound(np.zeros(item.length, np.float32))
        if isinstance(item, Sound):
            return [
                e
                for at in range(0, len(item.samples), _BLOCK)
                for e in self._hear(item.samples[at : at + _BLOCK])
            ]
        return []

    def finish(self) -> list[Event]:
        return [*self._hear(np.zeros(0, np.float32), last=True), *map(self._result, self._decoder.finish())]

    def switch(self, engine: Engine) -> list[Event]:
        events: list[Event] = list(map(self._result, self._decoder.finish()))
        self._use(engine)
        return events

    def _hear(self, samples: Floats, last: bool = False) -> Iterator[Event]:
        heard = self._hearing.push(samples, last)
        self._steps += len(heard.scores)
        scores = heard.scores * np.float32(self._engine.model.tuning.audio_scale)
        for outcome in self._decoder.push(scores, heard.levels, self._partials):
            if isinstance(outcome, Utterance):
                yield self._result(outcome)
            elif outcome.words != self._said:
                yield self._partial(outcome)

    def _seconds(self, step: int) -> Seconds:
        return to_seconds(step * self._engine.model.step)

    def _partial(self, progress: Progress) -> Partial:
        self._said = progress.words
        return Partial(
            source=self._source,
            utterance=self._utterance,
            start=self._seconds(progress.start),
            end=self._seconds(progress.end),
            text=" ".join(progress.words),
            audio_weight=1.0,
        )

    def _result(self, utterance: Utterance) -> Final | Rejected:
        said = [word.word for word in utterance.words]
        meaning = self._engine.grammar.interpret(said)
        fields = dict(
            source=self._source,
            utterance=self._utterance,
            start=self._seconds(utterance.start),
            end=self._seconds(utterance.end),
            text=" ".join(said),
            confidence=round(utterance.confidence, 3),
            words=[
                Word(w.word, self._seconds(w.start), self._seconds(w.end), round(c, 3))
                for w, c in zip(utterance.words, utterance.word_confidences)
            ],
            intent=meaning.intent if meaning else None,
            slots=meaning.slots if meaning else {},
            alternatives=[Alternative(" ".join(w), round(c, 3)) for w, c in utterance.alternatives],
            audio_weight=1.0,
        )
        self._utterance += 1
        self._said = None
        return Rejected(**fields, reason=utterance.reason) if utterance.reason else Final(**fields)


def recognise(
    engine: Engine, items: Iterable[Item], source: str = "", partials: bool = False
) -> Iterator[Event]:
    recognizer = Recognizer(engine, source, partials=partials)
    for item in items:
        yield from recognizer.push(item)
    yield from recognizer.finish()


def warm_up(engine: Engine) -> None:
    noise = np.random.default_rng(0).standard_normal(16000, np.float32)
    list(recognise(engine, [Sound(noise)], partials=True))
