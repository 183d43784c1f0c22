"""Numbers events and sends each as two frames: its topic, then JSON."""

import threading
import time
from contextlib import ExitStack
from typing import Self

import msgspec
import zmq

from lipwise.config import DEFAULT_PUBLISH
from lipwise.daemon.transport.keys import Keys
from lipwise.daemon.transport.sockets import address_of, bound
from lipwise.events import Event, Partial

BACKLOG = 10_000
"""Events kept for a subscriber that does not read. It loses later ones, and sees a jump in `seq`."""
MOST_PARTIALS = 100
"""A second. ZeroMQ has one queue for all topics, and at this rate partials take 100 s to fill it."""


class Publisher:
    """Never blocks, and may be used from any thread. Use it in a `with`, or call `close`."""

    def __init__(self, address: str = DEFAULT_PUBLISH, keys: Keys | None = None) -> None:
        self._open = ExitStack()
        self._socket = self._open.enter_context(
            bound(zmq.XPUB, address, keys, sndhwm=BACKLOG, linger=500, maxmsgsize=1024, xpub_verbose=1)
        )
        self.address = address_of(self._socket)
        self._lock = threading.Lock()
        self._seq = 0
        self._joined = False
        self._second = self._partials = 0

    def publish(self, event: Event) -> Event:
        """Returns the event as sent, with its `seq`. The first is 1. A partial too many is left out."""
        with self._lock:
            if isinstance(event, Partial):
                second = int(time.monotonic())
                self._second, self._partials = second, self._partials * (second == self._second) + 1
                if self._partials > MOST_PARTIALS:
                    return event
            self._seq += 1
            event = msgspec.structs.replace(event, seq=self._seq)
            self._socket.send_multipart([event.topic.encode(), msgspec.json.encode(event)])
            self._note_subscriptions()
        return event

    def has_new_subscriber(self) -> bool:
        """Whether anyone has subscribed since the last call."""
        with self._lock:
            self._note_subscriptions()
            joined, self._joined = self._joined, False
        return joined

    def _note_subscriptions(self) -> None:
        """They pile up unless they are read."""
        while self._socket.poll(0):
            self._joined |= self._socket.recv().startswith(b"\x01")

    def close(self) -> None:
        """Waits up to half a second for what is still queued to go out."""
        with self._lock:
            self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
