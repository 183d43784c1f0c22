"""What the services of `lipwise serve` share: the engine with its current grammar, and the publisher."""

import logging
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from lipwise.core.engine import Engine
from lipwise.daemon import systemd
from lipwise.daemon.grammar_watch import GrammarWatch
from lipwise.daemon.service import SAVE_EVERY
from lipwise.daemon.transport.publisher import Publisher
from lipwise.errors import LipwiseError
from lipwise.events import Error, Event, Status
from lipwise.media.stream import Seconds

log = logging.getLogger(__name__)

_TICK: Seconds = 0.1


class Hub:
    def __init__(self, engine: Engine, publisher: Publisher | None) -> None:
        self.engine = engine
        """Replaced when the grammar's files change."""
        self.tasks: list[Callable[[], None]] = []
        """`run` gives each a thread. They return soon after `stopping` is set."""
        self.stopping = False
        self._publisher = publisher
        self._watch = GrammarWatch(engine)

    def run(self) -> None:
        """Until `stop` is called, or a task fails. Warm the engine first."""
        began = time.monotonic()
        next_heartbeat, next_save = began + self.engine.config.heartbeat, began + SAVE_EVERY
        self.publish([Status(state="ready")])
        systemd.notify("READY=1")
        with ThreadPoolExecutor(len(self.tasks)) as threads:
            running = [threads.submit(task) for task in self.tasks]
            try:
                while not (self.stopping or wait(running, _TICK, FIRST_COMPLETED).done):
                    now = time.monotonic()
                    if (self._publisher and self._publisher.has_new_subscriber()) or now >= next_heartbeat:
                        next_heartbeat = now + self.engine.config.heartbeat
                        self.publish([Status(state="ready", time=round(now - began, 3))])
                    if now >= next_save:
                        next_save = now + SAVE_EVERY
                        self._save_learned()
                    self._follow_grammar(now)
                    systemd.notify("WATCHDOG=1")
            finally:
                self.stop()
                systemd.notify("STOPPING=1")
        self._save_learned()
        self.publish([Status(state="stopped", time=round(time.monotonic() - began, 3))])
        for task in running:
            task.result()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self.stopping = True

    def publish(self, events: Iterable[Event]) -> list[Event]:
        """From any thread. Returns the events as they were sent."""
        return list(map(self._publisher.publish, events) if self._publisher else events)

    def report(self, problem: str, source: str = "") -> None:
        line = f"{source}: {problem}" if source else problem
        # What a peer sends must not reach the terminal as control codes.
        log.warning("%s", "".join(filter(str.isprintable, line)))
        self.publish([Error(source=source, message=problem)])

    def _follow_grammar(self, now: float) -> None:
        try:
            if engine := self._watch.poll(now):
                self.engine = engine
                log.info("reloaded the grammar")
        except LipwiseError as error:
            self.report(f"the grammar stays as it was: {error}")

    def _save_learned(self) -> None:
        try:
            self.engine.save_learned()
        except (LipwiseError, OSError) as error:
            self.report(str(error))
