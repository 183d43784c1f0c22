"""Stands between a source and the service: adds the slider's noise, and keeps what the page shows."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from lipwise.corpus.augment import power
from lipwise.daemon.demo.enrolment import PageEnrolment
from lipwise.daemon.demo.noise import AddedNoise
from lipwise.daemon.demo.preview import Preview
from lipwise.daemon.service import Service
from lipwise.daemon.sources.capture import LiveCapture
from lipwise.daemon.sources.source import Source
from lipwise.events import DeviceState
from lipwise.features.tracking import MouthTracker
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
    to_samples,
)

SILENCE: Decibels = -90.0
_PICTURE_LASTS = to_samples(1.5)


class DemoSource(Source):
    def __init__(self, service: Service) -> None:
        super().__init__()
        self.engine = service.engine
        """Set another, and the service starts a new stream with it."""
        self.noise = AddedNoise()
        self.level = SILENCE
        """The level of the source's own sound."""
        self.preview: Preview | None = None
        self.enrolment: PageEnrolment | None = None
        self.capture: LiveCapture | None = None
        self._service = service
        self._source: Source | None = None
        self._tracker = MouthTracker()
        self._numbers = count(1)
        self._powers: deque[tuple[Samples, Samples, float]] = deque(maxlen=1000)
        """Where each recent block of the source's own sound begins and ends, and its power."""
        self._clock: Samples = 0
        self._start: Samples = 0
        self._preview_ends: Samples = 0

    def showing(self, sources: Iterable[Source]) -> Iterator[Source]:
        """What the service runs on. A new profile needs a new recogniser, so a source may come again."""
        for source in sources:
            self._source, self._tracker = source, MouthTracker()
            self._clock = self._preview_ends = 0
            self._powers.clear()
            self.name, self.live, self.dated = source.name, source.live, source.dated
            self.capture = source if isinstance(source, LiveCapture) else None
            while self._source:
                self._start, self._service.engine = self._clock, self.engine
                yield self
                if self._service.failed:
                    return

    def read(self) -> list[Item] | None:
        if not self._source or self.engine is not self._service.engine:
            return None
        if (items := self._source.read()) is None:
            self._source = None
            return None
        began, enrolment = self._clock, self.enrolment
        enrolment = enrolment if enrolment and enrolment.phase == "reading" else None
        # The recogniser follows the faces itself, whenever it is given pictures and has a use for them.
        followed = self._service.engine.watches and not enrolment
        mixed = [self._pass_on(item, followed) for item in items]
        if self._clock > self._preview_ends:
            self.preview = None
        if enrolment:
            enrolment.push(items, began, self._hindrance(enrolment.lips))
            return [Gap(self._clock - began)] if self._clock > began else []  # A prompt is no command.
        return [shifted(item, -self._start) for item in mixed]

    def _pass_on(self, item: Item, followed: bool) -> Item:
        began = self._clock
        self._clock += length_of(item)
        if isinstance(item, Picture):
            camera = self.capture and self.capture.camera
            pixels = camera.colour if camera and camera.colour is not None else item.pixels
            mouth = (self._service.mouth or Mouth(item.time, None)) if followed else self._tracker.track(item)
            self.preview = Preview(next(self._numbers), pixels, mouth)
            self._preview_ends = item.time + _PICTURE_LASTS
        elif isinstance(item, Gap):
            self.level = SILENCE
        elif isinstance(item, Sound):
            self._powers.append((began, self._clock, mean := power(item.samples)))
            self.level = _decibels(mean)
            return Sound(self.noise.mixed_into(item.samples, began))
        return item

    def _hindrance(self, lips: bool) -> str:
        """What is wrong with a device that an enrolment needs."""
        microphone, camera = (self.capture.microphone, self.capture.camera) if self.capture else (None, None)
        if microphone and microphone.state not in ("ok", "muted"):
            return f"Waiting for the {microphone.problem or 'microphone'}."
        if lips and camera and camera.state != "ok":
            way_out = "To teach only your voice, cancel and start again"
            return f"Waiting for the {camera.problem or 'camera'}. {way_out}."
        return ""

    def level_between(self, start: Seconds, end: Seconds) -> Decibels | None:
        """Of the source's own sound, between two recent times of the service's stream."""
        first, last = self._start + to_samples(start), self._start + to_samples(end)
        powers = [mean for begins, ends, mean in list(self._powers) if begins < last and ends > first]
        return _decibels(float(np.mean(powers))) if powers else None

    def now(self) -> Seconds:
        return (self._source.now() if self._source else self._clock / SAMPLE_RATE) - self._start / SAMPLE_RATE

    def states(self) -> dict[str, DeviceState]:
        return self.capture.states() if self.capture else {}

    def problems(self) -> list[str]:
        return self.capture.problems() if self.capture else []


def _decibels(mean_power: float) -> Decibels:
    return round(max(SILENCE, float(10 * np.log10(mean_power))), 1)
