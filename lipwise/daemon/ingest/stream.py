"""One remote stream on the server: checks its blocks, holds them, and recognises them in batches."""

from collections import deque

import numpy as np

from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer
from lipwise.daemon.ingest.messages import (
    CLOSEST_CROPS,
    LONGEST_BACKLOG,
    LONGEST_BLOCK,
    SAMPLE,
    Block,
    Hello,
    earliest_crop,
)
from lipwise.daemon.sources.source import IDLE_STEP
from lipwise.daemon.sources.timeline import length_of
from lipwise.errors import LipwiseError
from lipwise.events import Event, Final, Rejected
from lipwise.media.stream import Gap, Item, Mouth, Samples, Sound, to_samples, to_seconds

LOUDEST = 1e6
"""Full scale is 1, but some float files hold samples on the scale of 16 bits."""
_IDLE_BATCH: Samples = to_samples(IDLE_STEP)


class RemoteStream:
    """It reads no clock and no socket. `add` and `take` raise LipwiseError for a faulty block."""

    def __init__(self, engine: Engine, hello: Hello) -> None:
        self.source, self.live = hello.source, hello.live
        self.received: Samples = 0
        self.heard: Samples = 0
        self._engine = engine
        self._recognizer = Recognizer(engine, hello.source, live=hello.live)
        self._waiting: deque[bytearray | Gap] = deque()
        self._mouths: deque[Mouth] = deque()
        self._last_mouth = -CLOSEST_CROPS
        self._urgent = False

    @property
    def backlog(self) -> Samples:
        return self.received - self.heard

    @property
    def is_due(self) -> bool:
        """Until a command may be about to end, sound is gathered: large batches cost far less."""
        return self.backlog >= (1 if self._urgent else _IDLE_BATCH)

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

    def recognise(self, batch: list[Item], engine: Engine) -> list[Event]:
        """May run on another thread, beside `add` only. Another `engine` takes over between utterances."""
        recognizer, events = self._recognizer, []
        if engine is not self._engine and not recognizer.in_utterance:
            self._engine = engine
            events += recognizer.switch(engine)
        for item in batch:
            events += recognizer.push(item)
        self._urgent = recognizer.urgent
        return events

    def finish(self, cut: bool) -> list[Event]:
        """What was `cut` off may be only the start of a command, and is late by now, so it is rejected."""
        events = self._recognizer.finish()
        return [_rejected(event) if cut and isinstance(event, Final) else event for event in events]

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


def _rejected(final: Final) -> Rejected:
    return Rejected(**{name: getattr(final, name) for name in final.__struct_fields__}, reason="no sound")
