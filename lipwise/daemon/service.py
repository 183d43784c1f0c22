"""The service under `run`, `serve` and `demo`: streams come in from sources, and events go out to sinks."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Literal

from lipwise.core.engine import Engine
from lipwise.core.stream import Stream, check_priority
from lipwise.daemon import systemd
from lipwise.daemon.session import Session, Step
from lipwise.daemon.sources.source import Source, log_changes
from lipwise.errors import LipwiseError
from lipwise.events import Error, Event, Result, Status
from lipwise.media.stream import Mouth, Seconds

if TYPE_CHECKING:
    from lipwise.daemon.recording import Recordings
    from lipwise.daemon.transport.publisher import Publisher

log = logging.getLogger(__name__)

STUCK_AFTER: Seconds = 5.0
_TICK: Seconds = 0.1

Mode = Literal["ready", "paused", "priority"]
_ENTERING: dict[Mode, Step] = {
    "ready": Stream.resume,
    "paused": Stream.pause,
    "priority": partial(Stream.pause, except_priority=True),
}


class Service:
    """`run` holds the calling thread. The other methods are for any thread. Warm the engine first."""

    def __init__(
        self, engine: Engine, publisher: Publisher | None = None, recordings: Recordings | None = None
    ) -> None:
        self.engine = engine
        """Set another with the same model, and each stream takes up its grammar between utterances."""
        self.publisher, self.recordings = publisher, recordings
        self.tasks: list[Callable[[], None]] = []
        """Servers. Each gets a thread, and returns soon after `stopping` is set. One's end stops all."""
        self.chores: list[tuple[Seconds, Callable[[], None]]] = [
            (1.0, lambda: self.engine.speakers.refresh() if self.engine.speakers else None),
            (60.0, lambda: self.engine.save_learned()),
        ]
        """Each is called this often on a thread of its own, and may be slow. What it raises is reported."""
        self.sinks: list[Callable[[Event], None]] = []
        self.on_result: Callable[[Result, Seconds], None] = lambda result, latency: None
        self.sessions: dict[Session, Callable[[], None]] = {}
        """The open ones, each with what ends its recording."""
        self.decoy_intent: str | None = None
        """Its sentences are in the grammar only to keep others from being heard in their place."""
        self.mode: Mode = "ready"
        self.mouth: Mouth | None = None
        """The latest that a local source showed."""
        self.stopping = self.failed = False
        self._phase: str | None = "starting"
        self._source = Source(engine.config.name or "")
        self._audio_weight = 1.0
        self._camera_delay: Seconds | None = None
        self._lock = threading.RLock()

    @property
    def state(self) -> str:
        return self._phase or self.mode

    def run(self, sources: Iterable[Source] = (), *, wait_for_subscriber: bool = False) -> None:
        """Until `stop` is called, the local `sources` end, or a task fails."""
        if first := next(rest := iter(sources), None):
            self._source = first
            self.tasks.append(lambda: self._play(chain([first], rest)))
        self._phase = None
        systemd.notify("READY=1")
        for period, chore in self.chores:
            threading.Thread(target=self._repeat, args=(period, chore), name="chore", daemon=True).start()
        if wait_for_subscriber and self.publisher:
            while not (self.stopping or self.publisher.has_new_subscriber()):
                systemd.notify("WATCHDOG=1")
                time.sleep(_TICK)
            time.sleep(_TICK)  # It subscribes to its topics one by one.
        try:
            self._supervise()
        finally:
            self._phase = "stopped"
            self._attempt(self.engine.save_learned)
            self.publish(self.status())

    def stop(self) -> None:
        """Safe in a signal handler. Open utterances are rejected."""
        self.stopping = True

    def open(
        self, source: str, now: Callable[[], Seconds], *, live: bool, dated: bool, partials: bool = True
    ) -> Session:
        """A new stream, whose clock `now` reads. A `dated` one is being said now, and so can go stale."""
        recorder = self.recordings.open(source) if self.recordings else None
        with self._lock:
            keep = recorder.keep if recorder else None
            session = Session(
                self, Stream(self.engine, source, live=live, partials=partials, keep=keep), now, dated
            )
            if self.mode != "ready":
                session.apply(_ENTERING[self.mode])
            self.sessions[session] = recorder.close if recorder else lambda: None
        return session

    def close(self, session: Session, *, cut: bool) -> None:
        try:
            session.apply(Stream.abort if cut or self.stopping else Stream.finish)
        finally:
            with self._lock:
                self.sessions.pop(session, lambda: None)()

    def set_mode(self, mode: Mode) -> None:
        """While `paused`, nothing is heard, seen or recorded. In `priority`, only those commands count."""
        if mode == "priority":
            check_priority(self.engine)
        with self._lock:
            if mode != self.mode:
                self.mode = mode
                self._apply_to_all(_ENTERING[mode])

    def switch(self, engine: Engine) -> None:
        """Another grammar, at once. Open utterances are rejected."""
        with self._lock:
            self.engine = engine
            self._apply_to_all(lambda stream: [] if stream.engine is engine else stream.switch(engine))

    def publish(self, event: Event) -> Event:
        """Returns the event as it was sent."""
        event = self.publisher.publish(event) if self.publisher else event
        for sink in self.sinks:
            sink(event)
        return event

    def report(self, problem: str, source: str = "") -> None:
        line = f"{source}: {problem}" if source and not problem.startswith(source) else problem
        # What a peer sends must not reach the terminal as control codes.
        log.warning("%s", "".join(filter(str.isprintable, line)))
        self.publish(Error(source=source, message=problem))

    def status(self) -> Status:
        source, recordings, mouth = self._source, self.recordings, self.mouth
        states, problems, drops = source.states(), source.problems(), source.drops()
        if recordings:
            problems += filter(None, [recordings.problem])
            drops["recorder"] = recordings.dropped
        sees = self.state in ("ready", "priority") and states.get("camera", "ok") == "ok"
        return Status(
            source=source.name,
            state=self.state,
            time=round(source.now(), 3),
            microphone=states.get("microphone", "off"),
            camera=states.get("camera", "off"),
            problems=problems,
            face=sees and mouth is not None and mouth.crop is not None,
            audio_weight=round(self._audio_weight, 3),
            drops=drops,
            grammar=self.engine.grammar.name,
            camera_delay=None if self._camera_delay is None else round(self._camera_delay, 3),
        )

    def ailment(self) -> str:
        """Why no command could be recognised now, or nothing. A pause or a noise gate is no ailment."""
        status, config = self.status(), self.engine.config
        if self._phase:
            return self._phase
        if self._is_stuck():
            return "recognition is stuck"
        if status.microphone not in ("ok", "off", "muted"):
            return f"microphone {status.microphone}"
        if status.camera not in ("ok", "off") and (config.streams == "video" or "lips" in config.require):
            return f"camera {status.camera}"
        return ""

    def _is_stuck(self) -> bool:
        return any(time.monotonic() - session.busy_since > STUCK_AFTER for session in list(self.sessions))

    def _apply_to_all(self, step: Step) -> None:
        for session in self.sessions:
            session.apply(step)
        if not self._phase:
            self.publish(self.status())

    def _supervise(self) -> None:
        announcing = self._announcing()
        next(announcing)
        with ThreadPoolExecutor(len(self.tasks), "task") as threads:
            running = [threads.submit(task) for task in self.tasks]
            try:
                while not (self.stopping or wait(running, _TICK, FIRST_COMPLETED).done):
                    if not self._is_stuck():
                        next(announcing)
            finally:
                self.stop()
                systemd.notify("STOPPING=1")
        for task in running:
            task.result()

    def _announcing(self) -> Iterator[None]:
        """A status goes out when something changes, when someone subscribes, and as a heartbeat."""
        said: object = None
        problems: list[str] = []
        next_heartbeat = next_watchdog = 0.0
        while True:
            with self._lock:
                status, now = self.status(), time.monotonic()
                gist = (status.microphone, status.camera, status.problems, status.grammar)
                joined = self.publisher and self.publisher.has_new_subscriber()
                if joined or gist != said or now >= next_heartbeat:
                    said, next_heartbeat = gist, now + self.engine.config.heartbeat
                    problems = log_changes(problems, status.problems)
                    self.publish(status)
            if now >= next_watchdog:
                next_watchdog = now + 1
                systemd.notify("WATCHDOG=1")
            yield

    def _play(self, sources: Iterable[Source]) -> None:
        for source in sources:
            self._source = source
            session = self.open(source.name, source.now, live=source.live, dated=source.dated)
            recognizer, cut = session.stream.recognizer, source.dated  # Only a file has a proper end.
            try:
                while not self.stopping and (items := source.read()) is not None:
                    session.apply(partial(Stream.push, items=items))
                    self.mouth, self._audio_weight = recognizer.mouth, recognizer.audio_weight
                    self._camera_delay = recognizer.camera_delay
            except LipwiseError as error:
                self.failed = cut = True
                self.report(str(error), source.name)
            self.close(session, cut=cut)
            self.mouth = None
            if self.stopping:
                return

    def _repeat(self, period: Seconds, chore: Callable[[], None]) -> None:
        fault = ""
        time.sleep(period)
        while not self.stopping:
            fault = self._attempt(chore, fault)
            time.sleep(period)

    def _attempt(self, chore: Callable[[], None], known: str = "") -> str:
        """Returns what went wrong, which is reported unless it is `known`."""
        try:
            chore()
        except Exception as error:
            if (fault := str(error) if isinstance(error, LipwiseError | OSError) else repr(error)) != known:
                self.report(fault)
            return fault
        return ""
