"""Keeps exactly what the recogniser is given, as Matroska files: FFV1 pictures and 32-bit float PCM.

Each stream is a run. It is cut into parts, and the oldest parts are deleted to stay under the cap.
"""

import os
import queue
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np

from lipwise.daemon.sources.timeline import TICK
from lipwise.errors import LipwiseError
from lipwise.media.stream import SAMPLE_RATE, Gap, Item, Picture, Samples, Sound, length_of

PART_NAME = re.compile(r"lipwise-(?P<run>\d{8}T\d{6}\.\d{3}Z)-(?P<part>\d{6,})\.mkv")
PARTS = 10
"""The cap holds about this many."""
LARGEST_PART = 1_000_000_000
MOST_WAITING_PICTURES = 15
MOST_WAITING = 1000
NO_SOUND = np.float32(1.234567e-30)
"""Marks the samples of a `Gap`. Any player hears silence, and a replay can tell it from a silent room."""
_MUXING = {
    # What is on disk is never more than a moment behind, so a kill loses no more than that.
    "cluster_time_limit": "500",
    "max_interleave_delta": "500000",
    "flush_packets": "1",
}


class Recordings:
    """The folder that all streams share. If the disk fails, recording stops and recognition goes on."""

    def __init__(self, folder: Path, cap: int) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise LipwiseError(f"cannot record into {folder}: {error.strerror}") from None
        if not os.access(folder, os.W_OK):
            raise LipwiseError(f"cannot record into {folder}: Permission denied")
        self.problem = ""
        self.dropped = 0
        self.folder, self._cap = folder, cap
        self._writers: list[threading.Thread] = []
        self._open_parts: dict[Path, int] = {}
        """Each with the size at which it will be cut."""
        self._last_run = datetime.now(UTC)
        self._lock = threading.Lock()

    def open(self, source: str) -> Recorder:
        with self._lock:
            self._last_run = max(datetime.now(UTC), self._last_run + timedelta(milliseconds=1))
            recorder = Recorder(self, f"{self._last_run:%Y%m%dT%H%M%S.%f}"[:-3] + "Z", source)
            self._writers = [*filter(threading.Thread.is_alive, self._writers), recorder.writer]
        return recorder

    def reserve(self, path: Path) -> int:
        """Makes room for a new part, and returns its size. Only finished files named as ours are deleted."""
        with self._lock:
            size = self._open_parts[path] = min(
                self._cap // PARTS // max(1, len(self._writers)), LARGEST_PART
            )
            done = {p: p.stat() for p in parts_in(self.folder) if p not in self._open_parts}
            total = sum(status.st_size for status in done.values()) + 2 * sum(self._open_parts.values())
            for old in sorted(done, key=lambda part: done[part].st_mtime_ns):
                if total <= self._cap:
                    break
                old.unlink(missing_ok=True)
                total -= done[old].st_size
        return size

    def release(self, path: Path) -> None:
        with self._lock:
            del self._open_parts[path]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        deadline = time.monotonic() + 0.5
        for writer in self._writers:
            writer.join(deadline - time.monotonic())


class Recorder:
    """Writes one stream, in a thread of its own."""

    def __init__(self, recordings: Recordings, run: str, source: str) -> None:
        self._all, self._run, self._source = recordings, run, source
        self._queue: queue.SimpleQueue[Sound | Picture | None] = queue.SimpleQueue()
        self._pictures_given = self._pictures_written = 0
        self.writer = threading.Thread(target=self._write_all, name="recorder", daemon=True)
        self.writer.start()

    def keep(self, item: Item) -> bool:
        """False for a picture that there is no time to write. The recogniser must go without it too."""
        if self._queue.qsize() > MOST_WAITING:
            self._fail("the disk does not keep up")
        if self._all.problem:
            return True
        if isinstance(item, Picture):
            if self._pictures_given - self._pictures_written >= MOST_WAITING_PICTURES:
                self._all.dropped += 1
                return False
            self._pictures_given += 1
            self._queue.put(item)
        elif length := length_of(item):
            self._queue.put(item if isinstance(item, Sound) else Sound(np.full(length, NO_SOUND)))
        return True

    def close(self) -> None:
        self._queue.put(None)

    def _fail(self, why: object) -> None:
        self._all.problem = self._all.problem or f"recording into {self._all.folder} stopped: {why}"

    def _write_all(self) -> None:
        try:
            with ExitStack() as open_part:
                self._write_parts(open_part)
        except (OSError, av.FFmpegError) as error:
            self._fail(error.strerror)

    def _write_parts(self, open_part: ExitStack) -> None:
        part: _Part | None = None
        number, clock, shape, size = 0, 0, None, 0
        pictures: list[Picture] = []
        # Parts are cut only ahead of a block of sound and its pictures, so they join exactly.
        while item := self._queue.get():
            if isinstance(item, Picture):
                pictures.append(item)
                continue
            shape = pictures[0].pixels.shape if pictures else shape
            if not part or part.shape != shape or part.size >= size:
                open_part.close()
                number += 1
                path = self._all.folder / f"lipwise-{self._run}-{number:06}.mkv"
                size = self._all.reserve(path)
                open_part.callback(self._all.release, path)
                part = open_part.enter_context(closing(_Part(path, self._source, clock, shape)))
            part.write(pictures, item, clock)
            clock += len(item.samples)
            self._pictures_written += len(pictures)
            pictures = []


def parts_in(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(path for path in folder.iterdir() if PART_NAME.fullmatch(path.name))


def with_gaps(sound: Sound) -> Iterator[Sound | Gap]:
    """Recorded sound as it was given."""
    edges = np.flatnonzero(np.diff(sound.samples == NO_SOUND)) + 1
    for run in np.split(sound.samples, edges):
        yield Gap(len(run)) if len(run) and run[0] == NO_SOUND else Sound(run)


def follows(earlier: Path, later: Path) -> bool:
    """Whether two files are consecutive parts of one run."""
    one, other = PART_NAME.fullmatch(earlier.name), PART_NAME.fullmatch(later.name)
    return bool(one and other and one["run"] == other["run"] and int(one["part"]) + 1 == int(other["part"]))


class _Part:
    def __init__(self, path: Path, source: str, start: Samples, shape: tuple[int, ...] | None) -> None:
        self.shape = shape
        self.size = 0
        self._start = start
        path.touch(mode=0o600, exist_ok=False)
        self._container = av.open(f"file:{path}", "w", format="matroska", container_options=_MUXING)
        self._container.metadata["title"] = "".join(filter(str.isprintable, source))
        self._sound = self._container.add_stream("pcm_f32le", rate=SAMPLE_RATE, layout="mono")
        if shape:
            self._pictures = self._container.add_stream("ffv1", rate=30, time_base=Fraction(1, 1000))
            codec = self._pictures.codec_context
            (codec.height, codec.width), codec.pix_fmt, codec.thread_count = shape, "gray", 1

    def write(self, pictures: list[Picture], sound: Sound, clock: Samples) -> None:
        for picture in pictures:
            image = av.VideoFrame.from_ndarray(picture.pixels, "gray")
            image.pts, image.time_base = picture.time // TICK - self._start // TICK, Fraction(1, 1000)
            self._mux(self._pictures.encode(image))
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(sound.samples)[None], "flt", "mono")
        frame.sample_rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
        frame.pts = clock - self._start
        self._mux(self._sound.encode(frame))

    def _mux(self, packets: list[av.Packet[Any]]) -> None:
        self.size += sum(packet.size for packet in packets)
        self._container.mux(packets)

    def close(self) -> None:
        self._container.close()
