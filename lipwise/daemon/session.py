"""One stream inside the service: it obeys the controls, and its events are dated and published."""

import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from lipwise.core.stream import SpeechEvent, Stream
from lipwise.events import Final, Partial, Rejected, Wake
from lipwise.media.stream import Seconds

if TYPE_CHECKING:
    from lipwise.daemon.service import Service

STALE: Seconds = 3.0
"""Speech that ended longer ago than this is no longer what anyone wants done."""

Step = Callable[[Stream], list[SpeechEvent]]


class Session:
    """Made by `Service.open`, and safe to use from any thread."""

    def __init__(self, service: Service, stream: Stream, now: Callable[[], Seconds], dated: bool) -> None:
        self.stream = stream
        self.on_result: Callable[[Final | Rejected], None] = lambda result: None
        self.on_wake: Callable[[Wake], None] = lambda wake: None
        self.busy_since = math.inf
        self._is_woken = False
        self._service, self._now, self._dated = service, now, dated
        self._lock = threading.Lock()

    def wake(self) -> None:
        """Its wake phrase was heard elsewhere. One may still be said, but none is needed or published."""
        with self._lock:
            self._is_woken = True
            self.stream.recognizer.wake()

    def apply(self, step: Step) -> None:
        """Calls a method of the stream, unless it has ended. A new grammar takes over when it is idle."""
        with self._lock:
            stream, engine = self.stream, self._service.engine
            if stream.finished:
                return
            self.busy_since = time.monotonic()
            try:
                if stream.engine is not engine and not stream.recognizer.in_utterance:
                    self._publish(stream.switch(engine))
                self._publish(step(stream))
            finally:
                self.busy_since = math.inf

    def _publish(self, events: list[SpeechEvent]) -> None:
        for event in events:
            age = self._now() - event.end
            if self._dated and not isinstance(event, Partial):
                event.at = round(time.time() - age, 3)
            if isinstance(event, Wake) and self._is_woken:
                continue
            if isinstance(event, Final) and event.intent and event.intent == self._service.decoy_intent:
                event = Rejected(**msgspec.structs.asdict(event), reason="not in grammar")
            if self._dated and age > STALE:
                if isinstance(event, Partial | Wake):
                    continue
                if isinstance(event, Final):
                    event = Rejected(**msgspec.structs.asdict(event), reason="stale")
            if isinstance(sent := self._service.publish(event), Final | Rejected):
                self._service.on_result(sent, age)
                self.on_result(sent)
            elif isinstance(sent, Wake):
                self.on_wake(sent)
