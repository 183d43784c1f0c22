"""One Wyoming request: raw PCM of any layout in, and at most one command out."""

import time
from functools import partial
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from lipwise.core.stream import Stream
from lipwise.daemon.service import Service
from lipwise.daemon.sources.timeline import REMOTE_MEMORY, ArrivalClock
from lipwise.events import Final, Rejected
from lipwise.media.resample import MOST_CHANNELS
from lipwise.media.stream import Seconds
from lipwise.numeric import Floats

LONGEST_WAIT: Seconds = 10.0
"""With no command in this much sound, the answer is empty."""
LONGEST_REQUEST: Seconds = 15.0
"""An utterance that is open by then has until this."""
_PIECE: Seconds = 0.5
"""However large a chunk is, no more than this is recognised past the answer."""


class Layout(msgspec.Struct, frozen=True):
    """Little-endian and interleaved. As in a WAV file, samples of one byte are unsigned."""

    rate: Annotated[int, msgspec.Meta(ge=1, le=1 << 31)]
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


class Chunk(NamedTuple):
    layout: Layout
    pcm: bytes


class Listening:
    """A stream of the service that is fed with chunks."""

    def __init__(self, service: Service, source: str) -> None:
        self._service, self._clock = service, ArrivalClock(REMOTE_MEMORY)
        self._session = service.open(source, self._clock.now, live=False, dated=True, partials=False)
        self._unread: dict[Layout, bytes] = {}

    @property
    def is_over(self) -> bool:
        return self._service.stopping

    def add(self, layout: Layout, pcm: bytes) -> None:
        """A chunk may end in the middle of a sample, and the layout may change between chunks."""
        pcm = self._unread.get(layout, b"") + pcm
        samples, size = layout.samples(pcm), round(_PIECE * layout.rate) or 1
        self._unread = {layout: pcm[samples.size * layout.width :]}
        for first in range(0, len(samples), size):
            if self.is_over:
                return
            piece = samples[first : first + size]
            self._clock.note(time.monotonic(), self._session.stream.time + len(piece) / layout.rate)
            self._session.apply(partial(Stream.hear, samples=piece, rate=layout.rate))

    def close(self, cut: bool) -> None:
        try:
            self._service.close(self._session, cut=cut)
        finally:  # With no cycle left, the stream's memory is freed at once.
            self._session.on_result, self._session.on_wake = lambda _: None, lambda _: None


class Request(Listening):
    """Whoever asks for a command has seen to the wake phrase."""

    def __init__(self, service: Service, source: str) -> None:
        super().__init__(service, source)
        self._session.wake()
        self.command = ""
        """The first that was accepted, as its grammar writes it."""
        self._session.on_result = self._note

    @property
    def is_over(self) -> bool:
        stream = self._session.stream
        limit = LONGEST_REQUEST if stream.recognizer.in_utterance else LONGEST_WAIT
        return bool(self.command) or stream.time >= limit or super().is_over

    def _note(self, result: Final | Rejected) -> None:
        if isinstance(result, Final):
            self.command = self.command or result.written or result.text
