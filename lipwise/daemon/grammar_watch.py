"""Reads a grammar again when its file, or a list of names that it uses, has changed."""

import math
from pathlib import Path

from lipwise.core.engine import Engine
from lipwise.errors import LipwiseError
from lipwise.media.stream import Seconds

SETTLE: Seconds = 0.3
"""Files must rest this long, so that one that is being written is not read half way."""
RETRY: Seconds = 5.0
"""A faulty grammar may be mended in a list that the working one never used, and that is not watched."""

_Stamp = tuple[int, ...] | None


class GrammarWatch:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stamps = {file: _stamp(file) for file in engine.grammar.files}
        self._read_at = math.inf
        self._fault = ""

    def poll(self, now: float) -> Engine | None:
        """The engine with the new grammar, if there is one. Each new fault raises LipwiseError once."""
        if (stamps := {file: _stamp(file) for file in self._stamps}) != self._stamps:
            self._stamps, self._read_at = stamps, now + SETTLE
        if now < self._read_at:
            return None
        try:
            self._engine = self._engine.read_grammar(next(iter(stamps)))
        except LipwiseError as error:
            known, self._fault, self._read_at = self._fault, str(error), now + RETRY
            if known != self._fault:
                raise
            return None
        # The stamps from before the reading are kept, so that a change during it is seen.
        self._stamps = {file: stamps.get(file) or _stamp(file) for file in self._engine.grammar.files}
        self._fault, self._read_at = "", math.inf
        return self._engine


def _stamp(file: Path) -> _Stamp:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
