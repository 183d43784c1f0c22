"""What a source hands to the recogniser. Time is a count of 16 kHz samples from the source's start.

`Sound` and `Gap` follow one another with no holes, so they are the clock. A `Picture` or `Mouth` is
handed over before the sound that comes after its time.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from lipwise.numeric import Floats, Pixels

SAMPLE_RATE = 16_000

Samples = int
Seconds = float
Decibels = float


def to_samples(seconds: Seconds) -> Samples:
    return round(seconds * SAMPLE_RATE)


def to_seconds(samples: Samples) -> Seconds:
    return round(samples / SAMPLE_RATE, 3)


@dataclass(frozen=True, slots=True)
class Sound:
    samples: Floats
    """Mono float32, full scale at 1."""


@dataclass(frozen=True, slots=True)
class Gap:
    """Time that passes with nothing to hear: no sound track, or a lost microphone."""

    length: Samples


@dataclass(frozen=True, slots=True)
class Picture:
    time: Samples
    pixels: Pixels
    """Grey and upright, (height, width)."""


@dataclass(frozen=True, slots=True)
class Mouth:
    """What the tracker keeps of a `Picture`."""

    time: Samples
    crop: Pixels | None
    """Level and at a fixed scale, of shape `MOUTH_SHAPE`; None when no face is in view."""
    quality: float = 0.0
    """How well the face matches the one being followed, from 0 to 1."""
    corners: tuple[tuple[float, float], ...] = ()
    """The crop's outline in the picture, as shares of its width and height."""


MOUTH_SHAPE = (32, 40)

Item = Sound | Gap | Picture | Mouth


def length_of(item: Item) -> Samples:
    """How far an item moves the clock."""
    return len(item.samples) if isinstance(item, Sound) else item.length if isinstance(item, Gap) else 0


def shifted(item: Item, by: Samples) -> Item:
    """The item on a clock that reads `by` more."""
    return replace(item, time=item.time + by) if by and isinstance(item, Picture | Mouth) else item


def in_pieces(items: Iterable[Item], size: Samples) -> Iterator[list[Item]]:
    """Sound and gaps cut to at most `size`. Each comes last in a list of the pictures up to its end."""
    clock = 0
    waiting: deque[Picture | Mouth] = deque()
    for item in items:
        if isinstance(item, Picture | Mouth):
            waiting.append(item)
        for first in range(0, length_of(item), size):
            length, seen = min(size, length_of(item) - first), list[Item]()
            clock += length
            while waiting and waiting[0].time < clock:
                seen.append(waiting.popleft())
            piece = Sound(item.samples[first : first + length]) if isinstance(item, Sound) else Gap(length)
            yield [*seen, piece]
