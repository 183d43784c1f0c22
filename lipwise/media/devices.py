"""What the microphone and the camera share: a thread that keeps one open, and a bounded queue.

Times here are those of `time.monotonic`.
"""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from lipwise.errors import LipwiseError
from lipwise.events import DeviceState
from lipwise.media.stream import Seconds

log = logging.getLogger(__name__)

STALL: Seconds = 1.0
"""A device that delivers nothing for this long has stalled."""
GIVE_UP: Seconds = 2.5
GIVE_UP_OPENING: Seconds = 10.0
"""After this long in one call, the driver is taken to have hung and is left behind."""
RETRY: Seconds = 1.5
MOST_HUNG_THREADS = 16


class Device[Delivery](ABC):
    """No method but `_read` calls a driver, so a driver that hangs holds up nothing else."""

    KIND: ClassVar[str]

    def __init__(self, name: str, capacity: int) -> None:
        self.name = name
        self.state: DeviceState = "opening"
        self.problem = ""
        self.dropped = 0
        self._queue: deque[Delivery] = deque(maxlen=capacity)
        self._arrival = threading.Condition()
        self._closed = threading.Event()
        self._threads: list[threading.Thread] = []
        self._heard = self._deadline = 0.0
        self._last_take = time.monotonic()

    @abstractmethod
    def _read(self) -> None:
        """Opens the device and delivers from it while `_is_wanted`. Raises LipwiseError when it fails."""

    def _interrupt(self) -> None:  # noqa: B027
        """Ends a `_read` that hangs, where that can be done."""

    def __enter__(self) -> Self:
        self._heard = time.monotonic() + STALL / 2
        self._start_thread()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._interrupt()
        self._threads[-1].join(0.15)

    def take(self, wait: Seconds = 0.0) -> list[Delivery]:
        """All that has arrived, oldest first. It also looks for a stall, so call it often."""
        with self._arrival:
            if wait and not self._queue:
                self._arrival.wait(wait)
            taken = list(self._queue)
            self._queue.clear()
            now = time.monotonic()
            if now - self._last_take > GIVE_UP:  # It is this process that was held up, not the device.
                self._heard, self._deadline = now, max(self._deadline, now + GIVE_UP)
            self._last_take = now
            if now - self._heard > STALL and self.state in ("opening", "ok", "muted"):
                self._set_state("stalled", "delivers nothing")
        if now > self._deadline:
            self._interrupt()
            self._start_thread()
        return taken

    def _deliver(self, delivery: Delivery) -> None:
        """When the queue is full, the oldest goes."""
        with self._arrival:
            self.dropped += len(self._queue) == self._queue.maxlen
            self._queue.append(delivery)
            self._arrival.notify()

    def _note_life(self, state: DeviceState = "ok", problem: str = "") -> None:
        now = time.monotonic()
        self._heard, self._deadline = now, now + GIVE_UP
        if state != self.state:
            self._set_state(state, problem)

    def _allow_slow_call(self) -> None:
        """Gives the driver's next call as long as an opening has."""
        self._deadline = time.monotonic() + GIVE_UP_OPENING

    def _set_state(self, state: DeviceState, problem: str = "") -> None:
        self.problem = problem and f"{self.KIND} {self.name}: {problem}"
        self.state = state

    def _is_wanted(self) -> bool:
        return threading.current_thread() is self._threads[-1] and not self._closed.is_set()

    def _start_thread(self) -> None:
        self._allow_slow_call()
        alive = [thread for thread in self._threads if thread.is_alive()]
        if len(alive) < MOST_HUNG_THREADS:
            self._threads = [*alive, threading.Thread(target=self._keep_open, name=self.KIND, daemon=True)]
            self._threads[-1].start()

    def _keep_open(self) -> None:
        while self._is_wanted():
            self._allow_slow_call()
            try:
                self._read()
            except Exception as error:  # Whatever a driver throws, the device is tried again.
                if self._is_wanted():
                    log.debug("%s failed", self.KIND, exc_info=True)
                    self._set_state("lost", str(error) if isinstance(error, LipwiseError) else repr(error))
            if self._is_wanted():
                self._allow_slow_call()
                self._closed.wait(RETRY)


def settle(devices: Sequence[Device[Any]], passing: tuple[DeviceState, ...], patience: Seconds) -> None:
    """Waits while any device is in a passing state, and discards what arrives meanwhile."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline and any(device.state in passing for device in devices):
        time.sleep(0.02)
        for device in devices:
            device.take()
