"""What the daemon reads from: devices, or files that stand in for them."""

import logging
from abc import ABC, abstractmethod

from lipwise.events import DeviceState
from lipwise.media.portaudio import BLOCK_SECONDS, RELAXED_BLOCKS
from lipwise.media.stream import Item, Seconds

log = logging.getLogger(__name__)

IDLE_STEP: Seconds = RELAXED_BLOCKS * BLOCK_SECONDS
"""How often sound is read while no command is about to end."""


class Source(ABC):
    """One stream, with one clock that starts at zero."""

    name = ""
    live = True
    """Whether missing sound means a lost microphone, so that the lips alone may give no command."""

    @abstractmethod
    def read(self, hurry: bool) -> list[Item] | None:
        """Waits a moment, less in a `hurry`, and returns what has come. None at the end."""

    @abstractmethod
    def now(self) -> Seconds:
        """The present moment on the stream's clock, which is ahead of what has been read."""

    def rest(self) -> list[Item]:
        """What has come but was not read, when reading stops."""
        return []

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
