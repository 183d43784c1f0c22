"""How a command that runs a daemon ends: on a signal, promptly, and whatever a driver is doing."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
    before = {number: signal.signal(number, ending.handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield ending
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def leaving_drivers(command: Callable[[], int]) -> int:
    """Runs a command. If it leaves a thread inside OpenCV, the process ends here with the command's status.

    Such a thread aborts the process if it comes back while Python is shutting down.
    """
    before = set(threading.enumerate())
    status = command()
    if any(thread.name in ("camera", "enrolment") for thread in set(threading.enumerate()) - before):
        sys.stdout.flush()
        os._exit(status)
    return status
