"""What `lipwise send` and `lipwise serve --ingest` say to each other: one MessagePack frame a message."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

import msgspec
import numpy as np

from lipwise.events import Final, Rejected
from lipwise.media.stream import (
    MOUTH_SHAPE,
    Item,
    Mouth,
    Samples,
    Seconds,
    Sound,
    in_pieces,
    length_of,
    to_samples,
)

LARGEST_MESSAGE = 256 << 10
LONGEST_NAME = 1024
LONGEST_BLOCK: Samples = to_samples(0.5)
LONGEST_BACKLOG: Samples = to_samples(4)
"""How far a sender may be ahead of what the server has said that it heard."""
CLOSEST_CROPS: Samples = to_samples(0.004)
LATEST_CROP: Samples = to_samples(0.25)
PATIENCE: Seconds = 5.0
"""Either end gives a stream up after this long with no word from the other."""

SAMPLE = np.dtype("<f4")
_CROP_BYTES = MOUTH_SHAPE[0] * MOUTH_SHAPE[1]
_Time = Annotated[int, msgspec.Meta(ge=0)]


class _Message(msgspec.Struct, tag_field="type", omit_defaults=True):
    pass


class Hello(_Message, tag="hello"):
    """Opens the connection's stream. `live` is for a device, whose name must be unique."""

    version: Literal[1]
    source: Annotated[str, msgspec.Meta(min_length=1, max_length=LONGEST_NAME)]
    live: bool


class Crop(msgspec.Struct):
    """The mouth at `time`, as rows of grey bytes; no pixels when no face is in view."""

    time: _Time
    pixels: Annotated[bytes, msgspec.Meta(min_length=_CROP_BYTES, max_length=_CROP_BYTES)] | None
    quality: Annotated[float, msgspec.Meta(ge=0, le=1)]

    @classmethod
    def of(cls, mouth: Mouth) -> Crop:
        pixels = None if mouth.crop is None else mouth.crop.tobytes()
        return cls(int(mouth.time), pixels, min(max(float(mouth.quality), 0.0), 1.0))

    def mouth(self) -> Mouth:
        crop = np.frombuffer(bytearray(self.pixels), np.uint8).reshape(MOUTH_SHAPE) if self.pixels else None
        return Mouth(self.time, crop, self.quality)


class Block(_Message, tag="block"):
    """Sound from sample `time` on, and the mouths up to its end. Time that is skipped is a gap."""

    time: _Time
    sound: Annotated[bytes, msgspec.Meta(max_length=LONGEST_BLOCK * SAMPLE.itemsize)]
    mouths: list[Crop] = []

    @property
    def end(self) -> Samples:
        return self.time + len(self.sound) // SAMPLE.itemsize


class End(_Message, tag="end"):
    """With `cut`, the source broke off, so an open utterance may not be accepted."""

    cut: bool = False


class Welcome(_Message, tag="welcome"):
    watches: bool
    """Whether the server wants mouths, so that a device is to open a camera even though none is named."""
    takes_mouths: bool = False
    """Whether they are of use, if the device has been given a camera."""


class Heard(_Message, tag="heard"):
    """The stream has been recognised up to sample `time`."""

    time: int
    results: list[Final | Rejected] = []


class Closed(_Message, tag="closed"):
    """The stream is over: in answer to `End`, or else for the reason given."""

    problem: str | None = None


Request = Hello | Block | End
Reply = Welcome | Heard | Closed


def earliest_crop(previous: Samples, block_start: Samples) -> Samples:
    """This ties the number of mouths to the length of the sound."""
    return max(previous + CLOSEST_CROPS, block_start - LATEST_CROP)


def in_blocks(items: Iterable[Item]) -> Iterator[Block]:
    """Sound, gaps and mouths as they are sent. Pictures are left out: they never leave the device."""
    previous, sent = -CLOSEST_CROPS, 0
    for *seen, piece in in_pieces(items, LONGEST_BLOCK):
        if isinstance(piece, Sound):
            block = Block(sent, piece.samples.astype(SAMPLE).tobytes())
        else:
            block = Block(sent + length_of(piece), b"")
        for mouth in seen:
            if isinstance(mouth, Mouth) and mouth.time >= earliest_crop(previous, sent):
                block.mouths.append(Crop.of(mouth))
                previous = mouth.time
        sent = block.end
        yield block
