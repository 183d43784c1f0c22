"""One Wyoming request: raw PCM of any layout in, one transcript out."""

from typing import Annotated

import msgspec
import numpy as np

from lipwise.core.recognizer import Recognizer
from lipwise.daemon.hub import Hub
from lipwise.events import Event, Final
from lipwise.media.resample import MOST_CHANNELS, Resampler
from lipwise.media.stream import Seconds, Sound
from lipwise.numeric import Floats

BATCH: Seconds = 1.0
"""Nothing is answered before the end, so sound is gathered: large batches cost far less."""


class Layout(msgspec.Struct, frozen=True):
    """Little-endian and interleaved. As in a WAV file, samples of one byte are unsigned."""

    rate: int
    width: Annotated[int, msgspec.Meta(ge=1, le=4)]
    channels: Annotated[int, msgspec.Meta(ge=1, le=MOST_CHANNELS)]

    def samples(self, pcm: bytes) -> Floats:
        """(frames, channels), at the scale of their integer type. A last part of a frame is left out."""
        whole = len(pcm) - len(pcm) % (self.width * self.channels)
        if self.width == 3:
            padded = np.zeros((whole // 3, 4), np.uint8)
            padded[:, 1:] = np.frombuffer(pcm, np.uint8, whole).reshape(-1, 3)
            return padded.view("<i4").reshape(-1, self.channels)
        kind = "u1" if self.width == 1 else f"<i{self.width}"
        return np.frombuffer(pcm, kind, whole // self.width).reshape(-1, self.channels)


class Request:
    def __init__(self, hub: Hub, source: str) -> None:
        self._hub = hub
        self._recognizer = Recognizer(hub.engine, source, partials=False)
        self._reading: tuple[Layout, Resampler] | None = None
        self._pcm = bytearray()
        self._said: list[str] = []

    def add(self, layout: Layout, pcm: bytes) -> None:
        """A chunk may end in the middle of a sample, and the layout may change between chunks."""
        if not self._reading or layout != self._reading[0]:
            self._flush()
            self._reading = layout, Resampler(layout.rate)
        self._pcm += pcm
        size = round(BATCH * layout.rate) * layout.width * layout.channels
        while len(self._pcm) >= size and not self._hub.stopping:
            self._hear(self._reading[1].push(layout.samples(bytes(self._pcm[:size]))))
            del self._pcm[:size]

    def transcript(self) -> str:
        """The accepted commands. Empty if there was none."""
        if self._hub.stopping:
            return ""
        self._flush()
        self._note(self._recognizer.finish())
        return " ".join(self._said)

    def _flush(self) -> None:
        if self._reading:
            layout, resampler = self._reading
            self._hear(np.concatenate([resampler.push(layout.samples(bytes(self._pcm))), resampler.flush()]))
            self._pcm.clear()

    def _hear(self, samples: Floats) -> None:
        self._note(self._recognizer.push(Sound(samples)))

    def _note(self, events: list[Event]) -> None:
        for event in self._hub.publish(events):
            if isinstance(event, Final):
                self._said.append(event.text)
