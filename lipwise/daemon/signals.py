"""How a command that runs a daemon ends: on a signal, promptly, and whatever a driver is doing."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from weakref import WeakSet

_earlier_threads: WeakSet[threading.Thread] = WeakSet()
"""Those of a program that calls a command, which are not the command's to end."""


class Ending:
    """Until `action` is set there is nothing to close, and a signal ends the process at once."""

    action: Callable[[], None] | None = None

    def handle(self, *_: object) -> None:
        if self.action:
            self.action()
        else:
            os._exit(0)  # An exception would be swallowed if it were raised inside the compiler.


@contextmanager
def ending_on_signals() -> Iterator[Ending]:
    ending = Ending()
    _earlier_threads.update(threading.enumerate())
    before = {number: signal.signal(number, ending.handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield ending
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def leave(status: int) -> int:
    """Returns the status or, if the command has left a thread inside OpenCV, ends the process with it.

    Such a thread aborts the process if it comes back while Python is shutting down.
    """
    if any(t.name in ("camera", "enrolment") and t not in _earlier_threads for t in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)
    return status
