"""Files that stand in for the devices."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from lipwise.daemon.recording import follows, parts_in, with_gaps
from lipwise.daemon.sources.source import IDLE_STEP, Source
from lipwise.daemon.sources.timeline import SHORTEST_GAP, TICK, length_of, shifted
from lipwise.errors import LipwiseError
from lipwise.media.containers import MediaBytes
from lipwise.media.files import read_media
from lipwise.media.portaudio import BLOCK_SECONDS
from lipwise.media.stream import SAMPLE_RATE, Gap, Item, Picture, Samples, Seconds, Sound, to_samples

MOST_AT_ONCE: Samples = SAMPLE_RATE


class Replay(Source):
    """One file, or consecutive parts of one recording, at the pace of a device unless `fast`."""

    def __init__(self, name: str, paths: Sequence[Path], *, pictures: bool, fast: bool = False) -> None:
        self.name = name
        self.live = _has_sound_track(paths[0])
        self._items = _in_blocks(
            _joined(paths, pictures), MOST_AT_ONCE if fast else to_samples(BLOCK_SECONDS)
        )
        self._fast = fast
        self._began: float | None = None
        self._clock: Samples = 0

    def read(self, hurry: bool) -> list[Item] | None:
        self._began = self._began or time.monotonic()
        until = self._clock + (1 if hurry or self._fast else to_samples(IDLE_STEP))
        items: list[Item] = []
        while self._clock < until and (item := next(self._items, None)):
            items.append(item)
            self._clock += length_of(item)
        time.sleep(max(0.0, self._clock / SAMPLE_RATE - self.now()))
        return items or None

    def now(self) -> Seconds:
        return self._clock / SAMPLE_RATE if self._fast or not self._began else time.monotonic() - self._began


def replays(names: Iterable[str], *, pictures: bool, fast: bool = False) -> Iterator[Replay]:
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
    return (Replay(name, paths, pictures=pictures, fast=fast) for name, paths in runs)


def _has_sound_track(path: Path) -> bool:
    """True for a pipe, which can be read only once, and for a faulty file, which is reported later."""
    try:
        if path.is_file():
            with path.open("rb") as file, MediaBytes(file).open() as container:
                return bool(container.streams.audio)
    except (LipwiseError, OSError):
        pass
    return True


def _joined(paths: Sequence[Path], pictures: bool) -> Iterator[Item]:
    clock, heard = 0, False
    for path in paths:
        start = clock // TICK * TICK  # A recording times its pictures from a whole tick.
        for item in read_media(path, pictures=pictures):
            clock += length_of(item)
            if heard and isinstance(item, Gap) and item.length < SHORTEST_GAP:
                # A sound track often ends just before the pictures do. That is no lost microphone.
                item = Sound(np.zeros(item.length, np.float32))
            heard = isinstance(item, Sound) or (heard and isinstance(item, Picture))
            yield from with_gaps(item) if isinstance(item, Sound) else [shifted(item, start)]


def _in_blocks(items: Iterator[Item], size: Samples) -> Iterator[Item]:
    """Sound cut to `size`, each piece after the pictures that fall in it."""
    clock = 0
    waiting: deque[Picture] = deque()
    for item in items:
        if isinstance(item, Picture):
            waiting.append(item)
        for first in range(0, length_of(item), size):
            length = min(size, length_of(item) - first)
            clock += length
            while waiting and waiting[0].time < clock:
                yield waiting.popleft()
            yield Sound(item.samples[first : first + length]) if isinstance(item, Sound) else Gap(length)
