"""Files that stand in for the devices."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from lipwise.config import Channels
from lipwise.daemon.recording import PART_NAME, follows, parts_in, with_gaps
from lipwise.daemon.sources.source import Source
from lipwise.daemon.sources.timeline import SHORTEST_GAP, TICK
from lipwise.errors import LipwiseError
from lipwise.media.containers import MediaBytes
from lipwise.media.files import read_media
from lipwise.media.portaudio import BLOCK_SECONDS
from lipwise.media.stream import (
    SAMPLE_RATE,
    Gap,
    Item,
    Picture,
    Samples,
    Seconds,
    Sound,
    in_pieces,
    length_of,
    shifted,
    to_samples,
)

MOST_AT_ONCE: Samples = SAMPLE_RATE


class Replay(Source):
    """One file, or consecutive parts of one recording, at the pace of a device unless `fast`."""

    def __init__(
        self,
        name: str,
        paths: Sequence[Path],
        *,
        pictures: bool,
        fast: bool = False,
        channel: Channels = None,
    ) -> None:
        super().__init__(name)
        self.live = _has_sound_track(paths[0])
        size = MOST_AT_ONCE if fast else to_samples(BLOCK_SECONDS)
        self._pieces = in_pieces(_joined(paths, pictures, channel), size)
        self._fast = fast
        self._clock: Samples = 0

    def read(self) -> list[Item] | None:
        if not self._clock:
            self._began = time.monotonic()
        if items := next(self._pieces, None):
            self._clock += length_of(items[-1])
            time.sleep(max(0.0, self._clock / SAMPLE_RATE - self.now()))
        return items

    def now(self) -> Seconds:
        return self._clock / SAMPLE_RATE if self._fast or not self._clock else super().now()


def replays(
    names: Iterable[str], *, pictures: bool, fast: bool = False, channel: Channels = None
) -> Iterator[Replay]:
    """A folder stands for the recordings in it."""
    runs: list[tuple[str, list[Path]]] = []
    for name in names:
        files = [str(part) for part in parts_in(Path(name))] if Path(name).is_dir() else [name]
        if not files:
            raise LipwiseError(f"{name}: the folder holds no recording from --record; name its files instead")
        for file in files:
            if runs and follows(runs[-1][1][-1], Path(file)):
                runs[-1][1].append(Path(file))
            else:
                runs.append((file, [Path(file)]))
    return (Replay(name, paths, pictures=pictures, fast=fast, channel=channel) for name, paths in runs)


def _has_sound_track(path: Path) -> bool:
    """True for a pipe, which can be read only once, and for a faulty file, which is reported later."""
    try:
        if path.is_file():
            with path.open("rb") as file, MediaBytes(file).open() as container:
                return bool(container.streams.audio)
    except LipwiseError, OSError:
        pass
    return True


def _joined(paths: Sequence[Path], pictures: bool, channel: Channels) -> Iterator[Item]:
    clock, heard = 0, False
    for path in paths:
        start = clock // TICK * TICK  # A recording times its pictures from a whole tick.
        recorded = PART_NAME.fullmatch(path.name)  # Its channels are picked already.
        for item in read_media(path, pictures=pictures, channel=None if recorded else channel):
            clock += length_of(item)
            if heard and isinstance(item, Gap) and item.length < SHORTEST_GAP:
                # A sound track often ends just before the pictures do. That is no lost microphone.
                item = Sound(np.zeros(item.length, np.float32))
            heard = isinstance(item, Sound) or (heard and isinstance(item, Picture))
            yield from with_gaps(item) if isinstance(item, Sound) else [shifted(item, start)]
