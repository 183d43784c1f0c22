"""The real daemon, publishing to this process alone."""

import threading
from collections.abc import Callable, Iterable, Iterator

import zmq

from lipwise.core.engine import Engine
from lipwise.daemon.service import Daemon
from lipwise.daemon.sources.source import Source
from lipwise.daemon.transport.keys import Keys
from lipwise.daemon.transport.publisher import Publisher
from lipwise.daemon.transport.subscriber import subscribe
from lipwise.events import Event, Status


class PrivateDaemon(Daemon):
    """A free port and a throwaway key keep its events from other users, and from programs that would act."""

    def __init__(self, engine: Engine) -> None:
        public, secret = zmq.curve_keypair()
        self._keys = Keys(public, secret, frozenset([public]))
        super().__init__(engine, Publisher("tcp://127.0.0.1:*", self._keys))

    def perform(self, sources: Iterable[Source], audience: Callable[[Iterator[Event]], None]) -> None:
        """`audience` reads the events in a thread of its own. The daemon stops if it returns."""

        def attend() -> None:
            try:
                audience(self._events())
            except BrokenPipeError:
                pass  # The reader of our output left, as `head` does.
            finally:
                self.stop()

        thread = threading.Thread(target=attend, name="audience", daemon=True)
        with self._publisher:
            thread.start()
            self.run(sources, wait_for_subscriber=True)
            thread.join(1.0 if self._stopping else 10.0)

    def _events(self) -> Iterator[Event]:
        for event in subscribe(self._publisher.address, keys=self._keys):
            if isinstance(event, Status) and event.state == "stopped":
                return
            yield event
