"""Voice commands that keep working when the room is loud."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lipwise.api import Lipwise
    from lipwise.config import Config
    from lipwise.core.stream import Stream
    from lipwise.daemon.transport.keys import Keys
    from lipwise.daemon.transport.subscriber import subscribe, subscribe_async
    from lipwise.errors import LipwiseError
    from lipwise.events import Error, Event, Final, Partial, Rejected, Status, Wake
    from lipwise.schema import event_schema

__all__ = [
    "Config", "Error", "Event", "Final", "Keys", "Lipwise", "LipwiseError", "Partial", "Rejected", "Status",
    "Stream", "Wake", "event_schema", "subscribe", "subscribe_async",
]  # fmt: skip

# A name is imported when it is first used: neither the command's help nor a subscriber needs numba.
_HOMES = {
    "api": ("Lipwise",),
    "config": ("Config",),
    "core.stream": ("Stream",),
    "daemon.transport.keys": ("Keys",),
    "daemon.transport.subscriber": ("subscribe", "subscribe_async"),
    "errors": ("LipwiseError",),
    "events": ("Error", "Event", "Final", "Partial", "Rejected", "Status", "Wake"),
    "schema": ("event_schema",),
}

if not TYPE_CHECKING:  # A type checker that saw these would take any misspelt name for a real one.

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"lipwise.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'lipwise' has no attribute {name!r}")

    def __dir__():
        return __all__
