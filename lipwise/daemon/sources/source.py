"""What the service reads from on this computer: devices, or files that stand in for them."""

import logging
import time

from lipwise.events import DeviceState
from lipwise.media.stream import Item, Seconds

log = logging.getLogger(__name__)


class Source:
    """One stream, with one clock that starts at zero. This one is empty, as a server's own is."""

    live = True
    """Whether missing sound means a lost microphone, so that the lips alone may give no command."""
    dated = False
    """Whether it is being said now."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        self._began = time.monotonic()

    def read(self) -> list[Item] | None:
        """Waits a moment, and returns what has come. None at the end."""
        return None

    def now(self) -> Seconds:
        """The present moment on the stream's clock, which is ahead of what has been read."""
        return time.monotonic() - self._began

    def states(self) -> dict[str, DeviceState]:
        """Of each device in use, by its kind."""
        return {}

    def problems(self) -> list[str]:
        return []

    def drops(self) -> dict[str, int]:
        return {}


def log_changes(known: list[str], problems: list[str]) -> list[str]:
    """Says each problem once, and says when all are over. Returns what is known now."""
    for problem in problems:
        if problem not in known:
            log.warning("%s", problem)
    if known and not problems:
        log.info("all works again")
    return problems
