"""Lipwise in a Python program: recognise files, or arrays from a capture of one's own."""

import os
from pathlib import Path
from typing import Any, BinaryIO, TypedDict, Unpack

import msgspec

from lipwise.config import Config, Requirement, Streams
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.core.stream import GrammarSource, Stream
from lipwise.errors import LipwiseError
from lipwise.events import Final, Rejected
from lipwise.media.stream import SAMPLE_RATE


class Settings(TypedDict, total=False):
    """The common settings of `config.yaml`. Give the others through `config`."""

    model: str | Path
    profile: str
    streams: Streams
    require: Requirement | list[Requirement]
    learn: bool
    threshold: float
    wake_phrase: str | list[str]
    follow_up: float
    priority: str | list[str]
    fillers: list[str]
    channel: int | list[int]
    pronunciations: dict[str, str | list[str]]


class Lipwise:
    """A model and a grammar, loaded once. Its streams share them, and each may run on its own thread.

    `grammar` is a file, the name of a built-in grammar, or a list of phrases. `config` is a settings file
    or a `Config`, and `settings` override it. Bad input raises `LipwiseError`, here and in every method.
    """

    def __init__(
        self,
        grammar: GrammarSource | None = None,
        *,
        config: str | Path | Config | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        if grammar is None:
            self._engine = Engine.load(_merged(config, settings))
        elif isinstance(grammar, str | Path):
            self._engine = Engine.load(_merged(config, {**settings, "grammar": grammar}))
        else:
            self._engine = Engine.load(_merged(config, settings)).parse_grammar("\n".join(grammar))

    def transcribe(self, file: str | Path | BinaryIO) -> list[Final | Rejected]:
        """Every utterance in an audio or video file."""
        source = str(file) if isinstance(file, str | Path) else ""
        events = recognise(self._engine, self._engine.read_file(file), source)
        return [event for event in events if isinstance(event, Final | Rejected)]

    def stream(self, rate: float = SAMPLE_RATE, *, source: str = "", partials: bool = False) -> Stream:
        """For sound at `rate` samples a second. With `partials` it also gives the words heard so far."""
        return Stream(self._engine, source, rate, partials=partials)

    def save_learned(self) -> None:
        """With `learn=True`, writes what has been learned so far into the profile."""
        self._engine.save_learned()


def _merged(config: str | Path | Config | None, settings: Any) -> Config:
    if isinstance(config, str | Path):
        from lipwise.config_file import load_config

        config = load_config(config)
    given = {name: os.fspath(value) if isinstance(value, Path) else value for name, value in settings.items()}
    given |= {name: [given[name]] for name in ("require", "priority") if isinstance(given.get(name), str)}
    try:
        return msgspec.convert(msgspec.to_builtins(config or Config()) | given, Config)
    except msgspec.ValidationError as error:
        raise LipwiseError(f"settings: {str(error).replace('$.', '')}") from None
