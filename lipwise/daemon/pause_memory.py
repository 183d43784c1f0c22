"""A pause outlasts the daemon: one that is started again does not listen until it is told to."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

from lipwise.daemon.service import Mode, Service
from lipwise.errors import LipwiseError
from lipwise.models.profiles import profiles_folder

log = logging.getLogger(__name__)


class PauseMemory:
    """A file beside the profiles. A daemon is known by its `control` address."""

    def __init__(self, service: Service, control: str) -> None:
        self._service, self._control = service, control
        with suppress(OSError, LipwiseError):
            partly = self._file().read_bytes() == b"priority" and service.engine.config.priority
            service.set_mode("priority" if partly else "paused")
            log.warning("still paused, as it was when it last ran; `lipwise ctl resume` ends that")

    def _file(self) -> Path:
        return profiles_folder().with_name("paused") / hashlib.sha256(self._control.encode()).hexdigest()[:16]

    def enter(self, mode: Mode) -> None:
        self._service.set_mode(mode)
        try:
            if mode == "ready":
                self._file().unlink(missing_ok=True)
            else:
                self._file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._file().write_text(mode)
        except (OSError, LipwiseError) as error:
            self._service.report(f"a restart would not know that the state is {mode}: {error}")
