"""Stands between a source and the service: adds the slider's noise, and keeps what the page shows."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lipwise.corpus.augment import babble, change_speed, power
from lipwise.daemon.demo import SAMPLE
from lipwise.daemon.demo.lesson import Lesson
from lipwise.daemon.service import Service
from lipwise.daemon.sources.capture import LiveCapture
from lipwise.daemon.sources.source import Source
from lipwise.errors import LipwiseError
from lipwise.events import DeviceState
from lipwise.features.tracking import MouthTracker
from lipwise.media.files import read_sound
from lipwise.media.stream import (
    SAMPLE_RATE,
    Decibels,
    Gap,
    Item,
    Mouth,
    Picture,
    Samples,
    Seconds,
    Sound,
    length_of,
    shifted,
)
from lipwise.numeric import Floats, Pixels

SILENCE: Decibels = -90.0


class View(NamedTuple):
    pixels: Pixels
    mouth: Mouth


class Stage(Source):
    def __init__(self, service: Service) -> None:
        super().__init__()
        self.noise: Decibels | None = None
        """The level of the added noise, relative to full scale."""
        self.level = SILENCE
        """The level of the source's own sound."""
        self.view: View | None = None
        self.lesson: Lesson | None = None
        self.capture: LiveCapture | None = None
        self._service = service
        self._source: Source | None = None
        self._tracker = MouthTracker()
        self._clock: Samples = 0
        self._start: Samples = 0

    def showing(self, sources: Iterable[Source]) -> Iterator[Source]:
        """What the service runs on. A new profile needs a new recogniser, so a source may come again."""
        for source in sources:
            self._source, self._tracker, self._clock = source, MouthTracker(), 0
            self.name, self.live, self.dated = source.name, source.live, source.dated
            self.capture = source if isinstance(source, LiveCapture) else None
            while self._source:
                self._start = self._clock
                if self.lesson and self.lesson.engine:
                    self._service.engine, self.lesson.engine = self.lesson.engine, None
                yield self
                if self._service.failed:
                    return

    def start_lesson(self, name: str) -> None:
        if not self.capture:
            raise LipwiseError("enrolment needs a microphone, not a replay")
        if self.lesson and self.lesson.step == "training":
            raise LipwiseError("the last enrolment is still being learned")
        self.lesson = Lesson(self._service.engine.config, name, self.states().get("camera") == "ok")

    def end_lesson(self) -> None:
        if self.lesson and self.lesson.step != "training" and not self._taught():
            self.lesson = None

    def read(self) -> list[Item] | None:
        if not self._source or self._taught():
            return None
        if (items := self._source.read()) is None:
            self._source = None
            return None
        began, lesson = self._clock, self.lesson
        staged = [self._staged(item) for item in items]
        if lesson and lesson.step == "reading":
            lesson.push(items, began)
            return [Gap(self._clock - began)] if self._clock > began else []  # A prompt is no command.
        return [shifted(item, -self._start) for item in staged]

    def _staged(self, item: Item) -> Item:
        began = self._clock
        self._clock += length_of(item)
        if isinstance(item, Picture):
            camera = self.capture and self.capture.camera
            # The recogniser follows the faces itself, whenever it is given pictures and has a use for them.
            followed = self._service.engine.watches and not (self.lesson and self.lesson.step == "reading")
            mouth = (self._service.mouth or Mouth(item.time, None)) if followed else self._tracker.track(item)
            self.view = View(camera.colour if camera and camera.colour is not None else item.pixels, mouth)
        elif isinstance(item, Gap):
            self.level = SILENCE
        elif isinstance(item, Sound):
            self.level = max(SILENCE, float(10 * np.log10(power(item.samples))))
            # A muted microphone must stay silent, or the noise would let the lips alone give commands.
            if (noise := self.noise) is not None and item.samples.any():
                crowd = self._crowd.take(np.arange(began, self._clock), mode="wrap")
                return Sound(item.samples + np.float32(10 ** (noise / 20)) * crowd)
        return item

    def _taught(self) -> bool:
        """A new profile waits to be used."""
        return bool(self.lesson and self.lesson.engine)

    @cached_property
    def _crowd(self) -> Floats:
        """The sample backwards in many voices, so that it sounds like talk and holds no word. Unit power."""
        backwards = read_sound(SAMPLE)[::-1].copy()
        voices = [change_speed(backwards, factor) for factor in (0.6, 0.7, 0.8, 0.9, 1.0, 1.1)]
        rng = np.random.default_rng(0)
        crowd = babble(voices, 20 * SAMPLE_RATE, 24, rng)
        crowd = crowd / np.sqrt(power(crowd)) + 0.2 * rng.standard_normal(len(crowd))
        return np.asarray(crowd / np.sqrt(power(crowd)), np.float32)

    def now(self) -> Seconds:
        return (self._source.now() if self._source else self._clock / SAMPLE_RATE) - self._start / SAMPLE_RATE

    def states(self) -> dict[str, DeviceState]:
        return self.capture.states() if self.capture else {}

    def problems(self) -> list[str]:
        return self.capture.problems() if self.capture else []
