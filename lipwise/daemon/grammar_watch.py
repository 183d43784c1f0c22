"""Reads the service's grammar again when its file, or a list of names that it uses, has changed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from lipwise.core.engine import Engine
from lipwise.daemon.service import Service
from lipwise.errors import LipwiseError
from lipwise.grammar.sources import LARGEST_FILE
from lipwise.media.stream import Seconds
from lipwise.text import read_text

log = logging.getLogger(__name__)

SETTLE: Seconds = 0.25
"""Files must rest from one look to the next, so that one that is being written is not read half way."""

_Stamp = tuple[int, ...] | None


def _read_again(engine: Engine) -> Engine:
    return engine.read_grammar(engine.grammar.name or engine.grammar.files[0])


class GrammarWatch:
    """A chore of the service. Any other provider of grammars is one too, or a task: it sets `engine`."""

    def __init__(self, service: Service, build: Callable[[Engine], Engine] = _read_again) -> None:
        self._service, self._build = service, build
        self._fault = ""
        self._follow(service.engine, {})
        service.chores.append((SETTLE, self.poll))

    def _follow(self, engine: Engine, known: dict[Path, _Stamp]) -> None:
        """Stamps from before a reading are kept, so that a change during it is seen."""
        self._grammar, self._changed = engine.grammar, False
        self._stamps = {file: known.get(file) or _stamp(file) for file in engine.grammar.files}

    def poll(self) -> None:
        if (engine := self._service.engine).grammar is not self._grammar:
            self._follow(engine, {})
        elif (stamps := {file: _stamp(file) for file in self._stamps}) != self._stamps:
            self._stamps, self._changed = stamps, True
        elif self._changed:
            self._changed = False
            self._reload(engine)

    def _reload(self, old: Engine) -> None:
        try:
            new = self._build(old)
        except LipwiseError as error:
            # It may be mended in a list that the working grammar never used, or that is not there yet.
            main = old.grammar.files[0]
            with suppress(LipwiseError, OSError):
                for file in _named_in(f"{read_text(main, LARGEST_FILE)} {error}", main.parent):
                    self._stamps.setdefault(file, _stamp(file))
            if str(error) != self._fault:
                self._service.report(f"the grammar stays as it was: {error}")
            self._fault = str(error)
            return
        self._fault = ""
        if self._service.engine is old:
            self._service.engine = new
            self._follow(new, self._stamps)
            log.info("reloaded the grammar")


def _named_in(text: str, folder: Path) -> Iterator[Path]:
    yield folder
    for path in folder.iterdir():
        if path.name in text:
            yield from _named_in(text, path) if path.is_dir() and not path.is_symlink() else [path]


def _stamp(file: Path) -> _Stamp:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
