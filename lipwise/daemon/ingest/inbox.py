"""What a remote device has sent that is not recognised yet. Each block is checked as it comes."""

from collections import deque

import numpy as np

from lipwise.daemon.ingest.messages import (
    CLOSEST_CROPS,
    LONGEST_BACKLOG,
    LONGEST_BLOCK,
    SAMPLE,
    Block,
    earliest_crop,
)
from lipwise.errors import LipwiseError
from lipwise.media.stream import Gap, Item, Mouth, Samples, Sound, length_of, to_seconds

LOUDEST = 1e6
"""Full scale is 1, but some float files hold samples on the scale of 16 bits."""


class Inbox:
    """`add` and `take` raise LipwiseError for a faulty block."""

    def __init__(self) -> None:
        self.received: Samples = 0
        self.heard: Samples = 0
        self._waiting: deque[bytearray | Gap] = deque()
        self._mouths: deque[Mouth] = deque()
        self._last_mouth = -CLOSEST_CROPS

    @property
    def backlog(self) -> Samples:
        return self.received - self.heard

    def add(self, block: Block) -> None:
        if block.time < self.received:
            raise LipwiseError(f"a block starts at sample {block.time}, before the last one's end")
        if len(block.sound) % SAMPLE.itemsize:
            raise LipwiseError("sound must be whole 32-bit floats")
        if block.end - self.heard > LONGEST_BACKLOG:
            raise LipwiseError(f"the stream is over {to_seconds(LONGEST_BACKLOG):g} s ahead of the server")
        for crop in block.mouths:
            if not earliest_crop(self._last_mouth, self.received) <= crop.time < block.end:
                raise LipwiseError(f"the mouth at sample {crop.time} is out of order, or outside its block")
            self._last_mouth = crop.time
            self._mouths.append(crop.mouth())
        if block.time > self.received:
            self._waiting.append(Gap(block.time - self.received))
        if block.sound and self._waiting and isinstance(self._waiting[-1], bytearray):
            self._waiting[-1] += block.sound
        elif block.sound:
            self._waiting.append(bytearray(block.sound))
        self.received = block.end

    def take(self) -> list[Item]:
        """The next batch: its mouths, then its sound."""
        if not self._waiting:
            return []
        sound, items = self._next_sound(), list[Item]()
        self.heard += length_of(sound)
        while self._mouths and self._mouths[0].time < self.heard:
            items.append(self._mouths.popleft())
        return [*items, sound]

    def _next_sound(self) -> Sound | Gap:
        first = self._waiting.popleft()
        if isinstance(first, Gap):
            if first.length > LONGEST_BLOCK:
                self._waiting.appendleft(Gap(first.length - LONGEST_BLOCK))
            return Gap(min(first.length, LONGEST_BLOCK))
        size = LONGEST_BLOCK * SAMPLE.itemsize
        if len(first) > size:
            self._waiting.appendleft(first[size:])
        samples = np.frombuffer(first[:size], SAMPLE)
        if not np.abs(samples).max() <= LOUDEST:
            raise LipwiseError("the sound holds samples that are NaN or far over full scale")
        return Sound(samples)
