"""The daemon's loop: reads a source, recognises, publishes, and says how it is doing."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer
from lipwise.daemon import systemd
from lipwise.daemon.sources.source import Source, log_changes
from lipwise.daemon.sources.timeline import length_of
from lipwise.daemon.transport.publisher import Publisher
from lipwise.errors import LipwiseError
from lipwise.events import Error, Event, Result, Status
from lipwise.media.stream import Gap, Item, Seconds

if TYPE_CHECKING:
    from lipwise.daemon.recording import Recorder

log = logging.getLogger(__name__)

SAVE_EVERY: Seconds = 60.0
WATCHDOG_EVERY: Seconds = 1.0
STUCK_AFTER: Seconds = 5.0


class Daemon:
    """`run` holds the calling thread. The other methods are for other threads. Warm the engine first."""

    def __init__(self, engine: Engine, publisher: Publisher, recorder: "Recorder | None" = None) -> None:
        self.engine = engine
        self.state = "starting"
        self.failed = False
        """Whether a source could not be read."""
        self.on_result: Callable[[Result, Seconds], None] = lambda result, latency: None
        """Told each result, and how long after the end of its speech it was published."""
        self._publisher, self._recorder = publisher, recorder
        self._lock = threading.RLock()
        self._stopping = False
        self._source: Source | None = None
        self._recognizer: Recognizer | None = None
        self._announced: object = None
        self._problems: list[str] = []
        self._next_heartbeat = self._next_watchdog = self._last_turn = 0.0
        self._next_save = time.monotonic() + SAVE_EVERY

    def run(self, sources: Iterable[Source], *, wait_for_subscriber: bool = False) -> None:
        """Until the sources end or `stop` is called."""
        try:
            for source in sources:
                with self._lock:
                    self._source = source
                    self._recognizer = Recognizer(self.engine, source.name, live=source.live)
                if self.state == "starting":
                    self._become_ready(wait_for_subscriber)
                self._follow(source)
                if self._stopping:
                    break
        finally:
            systemd.notify("STOPPING=1")
            with self._lock:
                self.state = "stopped"
                self._publish([self.status()])
            self._save_learned()

    def stop(self) -> None:
        """Safe in a signal handler. The open utterance is closed."""
        self._stopping = True

    def pause(self) -> None:
        """Nothing is heard, seen or recorded until `resume`, though time runs on."""
        with self._lock:
            if self.state == "ready":
                self.switch(self.engine)
                self.state = "paused"
                self._announce()

    def resume(self) -> None:
        with self._lock:
            if self.state == "paused":
                self.state = "ready"
                self._announce()

    def switch(self, engine: Engine) -> None:
        """Another grammar. An open utterance is closed under the old one."""
        with self._lock:
            self.engine = engine
            if self._recognizer:
                self._publish(self._recognizer.switch(engine))

    def status(self) -> Status:
        source, recognizer, recorder = self._source, self._recognizer, self._recorder
        if not source:
            return Status(state=self.state)
        states, problems, drops = source.states(), source.problems(), source.drops()
        if recorder:
            problems += filter(None, [recorder.problem])
            drops["recorder"] = recorder.dropped
        sees = self.state == "ready" and states.get("camera", "ok") == "ok"
        mouth = recognizer.mouth if recognizer and sees else None
        return Status(
            source=source.name,
            state=self.state,
            time=round(source.now(), 3),
            microphone=states.get("microphone", "off"),
            camera=states.get("camera", "off"),
            problems=problems,
            face=mouth is not None and mouth.crop is not None,
            audio_weight=round(recognizer.audio_weight, 3) if recognizer else 1.0,
            drops=drops,
        )

    def ailment(self) -> str:
        """Why no command could be recognised now, or nothing. Being paused is no ailment."""
        status, config = self.status(), self.engine.config
        if status.state not in ("ready", "paused"):
            return status.state
        if time.monotonic() - self._last_turn > STUCK_AFTER:
            return "recognition is stuck"
        if status.microphone not in ("ok", "off"):
            return f"microphone {status.microphone}"
        if status.camera not in ("ok", "off") and (config.streams == "video" or "lips" in config.require):
            return f"camera {status.camera}"
        return ""

    def _become_ready(self, wait_for_subscriber: bool) -> None:
        self.state = "ready"
        systemd.notify("READY=1")
        if wait_for_subscriber:
            while not (self._stopping or self._publisher.has_new_subscriber()):
                self._note_turn()
                time.sleep(0.02)
            time.sleep(0.1)  # It subscribes to its topics one by one.
        self._announce()

    def _follow(self, source: Source) -> None:
        assert self._recognizer
        recognizer = self._recognizer
        try:
            while not self._stopping and (items := source.read(recognizer.urgent)) is not None:
                self._hear(recognizer, items)
                self._note_turn()
                self._announce()
                if self._last_turn >= self._next_save and not recognizer.in_utterance:
                    self._save_learned()
            self._hear(recognizer, source.rest())
        except LipwiseError as error:
            self.failed = True
            self._report(error)
        with self._lock:
            self._publish(recognizer.finish())
            self._recognizer = None

    def _hear(self, recognizer: Recognizer, items: list[Item]) -> None:
        with self._lock:
            if self.state == "paused":
                items = [Gap(length) for item in items if (length := length_of(item))]
            for item in items:
                if not self._recorder or self._recorder.keep(item):
                    self._publish(recognizer.push(item))

    def _publish(self, events: Iterable[Event]) -> None:
        for event in events:
            self._publisher.publish(event)
            if isinstance(event, Result) and self._source:
                self.on_result(event, self._source.now() - event.end)

    def _announce(self) -> None:
        """A status goes out when something changes, when someone subscribes, and as a heartbeat."""
        with self._lock:
            status, now = self.status(), time.monotonic()
            gist = (status.state, status.microphone, status.camera, status.problems)
            if self._publisher.has_new_subscriber() or gist != self._announced or now >= self._next_heartbeat:
                self._announced, self._next_heartbeat = gist, now + self.engine.config.heartbeat
                self._problems = log_changes(self._problems, status.problems)
                self._publish([status])

    def _note_turn(self) -> None:
        self._last_turn = time.monotonic()
        if self._last_turn >= self._next_watchdog:
            self._next_watchdog = self._last_turn + WATCHDOG_EVERY
            systemd.notify("WATCHDOG=1")

    def _save_learned(self) -> None:
        self._next_save = time.monotonic() + SAVE_EVERY
        try:
            self.engine.save_learned()
        except (LipwiseError, OSError) as error:
            self._report(error)

    def _report(self, error: Exception) -> None:
        log.error("%s", error)
        self._publish([Error(source=self._source.name if self._source else "", message=str(error))])
