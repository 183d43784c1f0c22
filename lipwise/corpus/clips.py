"""Recordings held in memory for training and evaluation: the sound, and the mouth without the face."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from lipwise.config import Channels
from lipwise.corpus.manifest import Row
from lipwise.corpus.parallel import map_job
from lipwise.decoding.synchrony import MOST_FACES
from lipwise.errors import LipwiseError
from lipwise.media.files import read_media
from lipwise.media.stream import SAMPLE_RATE, Gap, Item, Mouth, Picture, Sound
from lipwise.numeric import Floats

LONGEST_SECONDS = 300


@dataclass(frozen=True)
class Clip:
    name: str
    words: tuple[str, ...]
    sound: Floats
    mouths: list[Mouth]
    company: Sequence[Sequence[Mouth]] = ()
    """For each of `mouths`, those of the other faces in its picture. Nothing is learned from them."""

    @property
    def shows_a_face(self) -> bool:
        return 2 * sum(mouth.crop is not None for mouth in self.mouths) > len(self.mouths)

    def items(self) -> Iterator[Item]:
        for mouth, others in zip(self.mouths, chain(self.company, repeat(())), strict=False):
            yield mouth
            yield from (replace(other, time=mouth.time) for other in others)
        yield Sound(self.sound)


def read_clip(
    path: Path, words: tuple[str, ...] = (), pictures: bool = True, channel: Channels = None
) -> Clip:
    blocks: list[Floats] = []
    mouths, company, tracker, length = [], [], None, 0
    for item in read_media(path, pictures=pictures, channel=channel):
        if isinstance(item, Picture):
            from lipwise.features.tracking import MouthTracker

            tracker = tracker or MouthTracker()
            first, *others = tracker.track_all(item, MOST_FACES)
            mouths.append(first)
            company.append(others)
        elif isinstance(item, Sound | Gap):
            blocks.append(item.samples if isinstance(item, Sound) else np.zeros(item.length, np.float32))
            length += len(blocks[-1])
        if length > LONGEST_SECONDS * SAMPLE_RATE:
            raise LipwiseError(f"{path}: longer than the limit of {LONGEST_SECONDS} s; cut it into sentences")
    if not any(block.any() for block in blocks):
        raise LipwiseError(f"{path}: the file holds no sound")
    return Clip(str(path), words, np.concatenate(blocks), mouths, company)


def _read_row(row: Row, pictures: bool) -> Clip:
    return read_clip(row.path, row.words, pictures)


def read_clips(rows: Sequence[Row], pictures: bool = True) -> list[Clip]:
    """Every row's clip, or an error that names the files that cannot be used."""
    rows = [replace(row, path=row.path.absolute()) for row in rows]  # Workers may run in another folder.
    clips = list(map_job(partial(_read_row, pictures=pictures), rows, "reading"))
    if errors := [str(clip) for clip in clips if isinstance(clip, LipwiseError)]:
        raise LipwiseError("; ".join(errors[:5]) + (f"; and {len(errors) - 5} more" if errors[5:] else ""))
    return [clip for clip in clips if isinstance(clip, Clip)]
