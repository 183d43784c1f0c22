"""Puts a microphone's blocks and a camera's pictures on one clock: the count of samples.

It has no threads. It is told when things arrived, in seconds of `time.monotonic`.
"""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from lipwise.media.stream import (
    SAMPLE_RATE,
    Gap,
    Item,
    Picture,
    Samples,
    Seconds,
    Sound,
    length_of,
    to_samples,
)
from lipwise.numeric import Floats, Pixels

MEMORY: Seconds = 2.0
"""The two clocks are compared over this long: enough to outlast jitter, and short enough to follow drift."""
REMOTE_MEMORY: Seconds = 60.0
"""A network or a busy server can hold sound up for far longer."""
TICK: Samples = SAMPLE_RATE // 1000
"""Pictures are timed in whole milliseconds, which a recording can hold exactly."""
BURST: Seconds = 0.004
"""Pictures that arrive closer together than this were held up somewhere. Only the newest is current."""
SHORTEST_GAP: Samples = to_samples(0.5)
"""A shorter loss is filled with silence, and does not count as a lost microphone."""
MOST_LATE: Samples = to_samples(0.04)
MOST_WAITING = 128


class ArrivalClock:
    """Tells the time on a stream's clock from when its sound arrived.

    Sound can arrive late but never early, so the least delayed in the last `memory` of it is believed.
    """

    def __init__(self, memory: Seconds) -> None:
        self.origin: float | None = None
        """When the stream's clock read zero."""
        self._memory = memory
        self._origins: deque[tuple[Seconds, float]] = deque()
        """(time on the stream's clock, the origin if that came with no delay), rising in both."""

    def note(self, arrived: float, reached: Seconds) -> None:
        while self._origins and self._origins[-1][1] >= arrived - reached:
            self._origins.pop()
        if not self._origins or self._origins[-1][0] + 0.001 < reached:  # Tiny blocks must not pile up.
            self._origins.append((reached, arrived - reached))
        while self._origins[0][0] < reached - self._memory:
            self._origins.popleft()
        self.origin = self._origins[0][1]

    def forget(self) -> None:
        """The next sound alone will tell the time."""
        self._origins.clear()

    def at(self, moment: float) -> Seconds:
        return 0.0 if self.origin is None else moment - self.origin

    def now(self) -> Seconds:
        return self.at(time.monotonic())


class Timeline:
    """`camera_delay` is how much later a picture arrives than the sound of the same moment."""

    def __init__(self, camera_delay: Seconds = 0.0) -> None:
        self.dropped_pictures = 0
        self.clock = ArrivalClock(MEMORY)
        self._camera_delay = camera_delay
        self._sound: deque[Sound | Gap] = deque()
        self._pictures: deque[tuple[float, Pixels]] = deque()
        self._added: Samples = 0
        self._given: Samples = 0
        self._last_picture: Samples = -TICK
        self._hearing = False

    def position(self, moment: float) -> Samples:
        """The sample that was being heard at a moment."""
        return to_samples(self.clock.at(moment))

    def add_sound(self, arrived: float, samples: Floats, follows: bool = True) -> None:
        """Unless the block `follows` the last one, the time that was lost is filled in."""
        if not (follows and self._hearing):
            if (lost := self.position(arrived) - len(samples) - self._added) > 0:
                self._add(Gap(lost) if lost >= SHORTEST_GAP else Sound(np.zeros(lost, np.float32)))
            self.clock.forget()
        self._hearing = True
        self._add(Sound(samples))
        self.clock.note(arrived, self._added / SAMPLE_RATE)

    def add_silence(self, now: float) -> None:
        """Lets time pass while there is no microphone."""
        if self.clock.origin is None:
            self.clock.note(now, 0.0)
        self._hearing = False
        if (length := self.position(now) - self._added) > 0:
            self._add(Gap(length))

    def add_picture(self, arrived: float, pixels: Pixels) -> None:
        moment = arrived - self._camera_delay
        if self._pictures and moment - self._pictures[-1][0] < BURST:
            self._pictures.pop()
            self.dropped_pictures += 1
        elif len(self._pictures) == MOST_WAITING:
            self._pictures.popleft()
            self.dropped_pictures += 1
        self._pictures.append((moment, pixels))

    def take(self, now: float | None = None) -> list[Item]:
        """What is ready, in order. Given `now`, sound waits for the pictures that are still on their way."""
        limit = (
            self.position(now - self._camera_delay)
            if now is not None and self._camera_delay > 0
            else self._added
        )
        items: list[Item] = []
        while self._sound and (end := self._given + length_of(self._sound[0])) <= limit:
            items += [*self._pictures_before(end), self._sound.popleft()]
            self._given = end
        return items

    def _add(self, block: Sound | Gap) -> None:
        self._sound.append(block)
        self._added += length_of(block)

    def _pictures_before(self, end: Samples) -> Iterator[Picture]:
        while self._pictures:
            true_time = self.position(self._pictures[0][0])
            placed = -(-max(true_time, self._given, self._last_picture + 1) // TICK) * TICK
            if placed >= end:
                return
            _, pixels = self._pictures.popleft()
            if placed - true_time > MOST_LATE:
                self.dropped_pictures += 1
            else:
                self._last_picture = placed
                yield Picture(placed, pixels)
