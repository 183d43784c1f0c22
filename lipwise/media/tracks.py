"""A file's sound track and picture track, decoded and placed in time by their timestamps."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from lipwise.config import Channels
from lipwise.errors import LipwiseError
from lipwise.media.resample import Resampler
from lipwise.media.stream import SAMPLE_RATE, Gap, Picture, Samples, Seconds, Sound, to_samples
from lipwise.numeric import Floats, Pixels

BLOCK: Samples = 2 * SAMPLE_RATE
JITTER: Seconds = 0.04
"""Timestamps may stray this far from the count of samples before sound is padded or cut."""
SHORTEST_GAP: Samples = SAMPLE_RATE // 2
"""A shorter hole is filled with silence, so that it cannot split an utterance."""
LONGEST_HOLE: Seconds = 3600.0
LONGEST_OVERLAP: Seconds = 0.5
"""A jump past either limit is a clock that was reset, as where two recordings were joined."""
LONGEST_SIDE = 8192
MOST_WAITING_BYTES = 32 << 20
_LUMA_FIRST = {"gray", "nv12", "nv21", *(f"yuv{j}{kind}p" for j in ("", "j") for kind in (420, 422, 444))}
"""Pixel formats whose first plane is the grey picture already."""


class Track(ABC):
    def __init__(self, stream: av.AudioStream | av.VideoStream, origin: Seconds) -> None:
        self.stream = stream
        self.end: Seconds = 0.0
        """Where the last decoded frame ends."""
        self.frame_count = 0
        self.damaged = False
        self._origin = origin
        self._tick = float(stream.time_base or 0)
        stream.codec_context.thread_count = 1

    @abstractmethod
    def add(self, packet: av.Packet[Any] | None) -> None:
        """None ends the track."""

    def _decode(self, packet: av.Packet[Any] | None) -> list[Any]:
        try:
            return self.stream.decode(packet)
        except av.FFmpegError:
            self.damaged = True
            return []

    def _start_of(self, pts: int | None) -> Seconds:
        self.frame_count += 1
        if pts is None:
            return self.end
        start = pts * self._tick - self._origin
        if start > self.end + LONGEST_HOLE or (start < self.end - LONGEST_OVERLAP and self.end > 0):
            self._origin += start - self.end
            return self.end
        return start


class SoundTrack(Track):
    """Packets go in, and `blocks` fills with sound and gaps that follow one another from time zero."""

    def __init__(self, stream: av.AudioStream, origin: Seconds, channel: Channels = None) -> None:
        super().__init__(stream, origin)
        self._channel = channel
        self.blocks: deque[Sound | Gap] = deque()
        self._placed: Seconds = 0.0
        self._form: tuple[int, str, int] | None = None
        self._resampler = Resampler(SAMPLE_RATE)
        self._decoded: list[Floats] = []
        self._decoded_seconds = 0.0
        self._resampled: Floats = np.empty(0, np.float32)

    def add(self, packet: av.Packet[Any] | None) -> None:
        for frame in self._decode(packet):
            self._place(frame)
        if packet is None:
            self.flush()

    def skip_to(self, time: Samples) -> None:
        """The clock has gone on to `time` without this track."""
        self._placed = time / SAMPLE_RATE

    def _place(self, frame: av.AudioFrame) -> None:
        rate, channels = frame.sample_rate, frame.layout.nb_channels
        if (form := (rate, frame.format.name, channels)) != self._form:
            self._resample(last=True)
            self._form, self._resampler = form, Resampler(rate, self._channel)
        samples: Any = frame.to_ndarray()
        samples = samples.T if frame.format.is_planar else samples.reshape(-1, channels)
        start = self._start_of(frame.pts)
        self.end = start + len(samples) / rate
        late = start - self._placed
        if abs(late) > (JITTER if self._placed else 0.001):
            if late > 0:
                self._pad(to_samples(late))
            else:
                samples = samples[round(-late * rate) :]
                self.damaged |= -late > 2 * LONGEST_OVERLAP
        self._decoded.append(samples)
        self._placed += len(samples) / rate
        self._decoded_seconds += len(samples) / rate
        if self._decoded_seconds * SAMPLE_RATE + len(self._resampled) >= BLOCK:
            self._resample()

    def _pad(self, length: Samples) -> None:
        if length < SHORTEST_GAP:
            self._resample(last=True)
            self._queue(np.zeros(length, np.float32))
        else:
            self.flush()
            self.blocks.extend(Gap(min(BLOCK, length - done)) for done in range(0, length, BLOCK))
        self._placed += length / SAMPLE_RATE

    def _resample(self, last: bool = False) -> None:
        if self._decoded:
            self._queue(self._resampler.push(np.concatenate(self._decoded)))
            self._decoded, self._decoded_seconds = [], 0.0
        if last:
            self._queue(self._resampler.flush())

    def _queue(self, samples: Floats) -> None:
        samples = np.concatenate([self._resampled, samples])
        whole = len(samples) - len(samples) % BLOCK
        self.blocks.extend(Sound(samples[first : first + BLOCK]) for first in range(0, whole, BLOCK))
        self._resampled = samples[whole:]

    def flush(self) -> None:
        """Stop waiting for a block to fill."""
        self._resample(last=True)
        if len(self._resampled):
            self.blocks.append(Sound(self._resampled))
            self._resampled = np.empty(0, np.float32)


class PictureTrack(Track):
    """Holds packets, which are small, and decodes each picture only when it is asked for."""

    def __init__(self, stream: av.VideoStream, origin: Seconds) -> None:
        super().__init__(stream, origin)
        self._waiting_bytes = 0
        self._packets: deque[av.Packet[Any] | None] = deque()
        self._pictures: deque[Picture] = deque()
        self._last_time: Samples = -1
        self._period = 1 / float(stream.guessed_rate or 25)
        self._pixel_shape = float(stream.sample_aspect_ratio or 1)
        self._reformatter = VideoReformatter()
        self._in_decoding_order = stream.container.format.name == "avi"  # It stores no times of display.
        self._quarter_turns: int | None = None

    def add(self, packet: av.Packet[Any] | None) -> None:
        self._packets.append(packet)
        self._waiting_bytes += _footprint(packet)

    def is_backed_up(self) -> bool:
        """Whether so much waits that the sound must have a hole, or have ended."""
        return self._waiting_bytes > MOST_WAITING_BYTES and len(self._packets) * self._period > 5

    def has_more(self) -> bool:
        """Whether the packets added so far hold another picture."""
        while self._packets and not self._pictures:
            packet = self._packets.popleft()
            self._waiting_bytes -= _footprint(packet)
            for frame in self._decode(packet):
                pts, duration = (frame.dts, 0) if self._in_decoding_order else (frame.pts, frame.duration)
                start = self._start_of(pts)
                self.end = start + (duration * self._tick or self._period)
                if (time := to_samples(start)) > self._last_time:
                    self._last_time = time
                    self._pictures.append(Picture(time, self._grey(frame)))
        return bool(self._pictures)

    def before(self, time: Samples) -> Iterator[Picture]:
        while self.has_more() and self._pictures[0].time < time:
            yield self._pictures.popleft()

    def _grey(self, frame: av.VideoFrame) -> Pixels:
        if self._quarter_turns is None:
            self._quarter_turns = _quarter_turns(frame)
        width = round(frame.width * self._pixel_shape) or 1
        if max(width, frame.height) > LONGEST_SIDE:
            raise LipwiseError(f"pictures of {width}x{frame.height} are over {LONGEST_SIDE} pixels a side")
        if width != frame.width or frame.format.name not in _LUMA_FIRST:
            frame = self._reformatter.reformat(frame, width, frame.height, "gray", threads=1)
        plane: Any = frame.planes[0]
        luma = np.frombuffer(plane, np.uint8).reshape(frame.height, -1)[:, :width]
        return np.rot90(luma, self._quarter_turns).copy()


def _quarter_turns(frame: av.VideoFrame) -> int:
    """Anticlockwise, to stand the picture upright. A mirror, as selfie cameras ask for, is left out."""
    turns = round(frame.rotation / 90)
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
        if a * d < b * c:
            return 2 - turns
    return turns


def _footprint(packet: av.Packet[Any] | None) -> int:
    return 1024 + (0 if packet is None else packet.size)
