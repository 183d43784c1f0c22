"""Lipwise in a Python program: recognise files, or arrays from a capture of one's own."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypedDict, Unpack

import msgspec
import numpy as np
from numpy.typing import NDArray

from lipwise.config import Config, Requirement, Streams
from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer, recognise
from lipwise.errors import LipwiseError
from lipwise.events import Event, Final, Partial, Rejected
from lipwise.media.resample import Resampler
from lipwise.media.stream import SAMPLE_RATE, Picture, Seconds, Sound, to_samples
from lipwise.numeric import Pixels


class Settings(TypedDict, total=False):
    """The common settings of `config.yaml`. Give the others through `config`."""

    model: str | Path
    profile: str
    streams: Streams
    require: Requirement | list[Requirement]
    learn: bool
    threshold: float
    wake_phrase: str
    pronunciations: dict[str, str | list[str]]


class Lipwise:
    """A model and a grammar, loaded once. Its streams share them, and each may run on its own thread.

    `grammar` is a file, the name of a built-in grammar, or a list of phrases. `config` is a settings file
    or a `Config`, and `settings` override it. Bad input raises `LipwiseError`, here and in every method.
    """

    def __init__(
        self,
        grammar: str | Path | Iterable[str] | None = None,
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

    def stream(self, rate: float = SAMPLE_RATE, *, source: str = "", partials: bool = False) -> "Stream":
        """For sound at `rate` samples a second. With `partials` it also gives the words heard so far."""
        return Stream(self._engine, rate, source, partials)

    def save_learned(self) -> None:
        """With `learn=True`, writes what has been learned so far into the profile."""
        self._engine.save_learned()


class Stream:
    """One microphone, and perhaps a camera. The sound is its clock. Make one with `Lipwise.stream`."""

    def __init__(self, engine: Engine, rate: float, source: str, partials: bool) -> None:
        self._resampler = Resampler(rate)
        self._recognizer = Recognizer(engine, source, live=True, partials=partials)
        self._watches, self._rate = engine.watches, rate
        self._count = 0
        self._finished = False

    @property
    def time(self) -> Seconds:
        """How much sound it has heard."""
        return self._count / self._rate

    def hear(self, samples: NDArray[Any]) -> list[Partial | Final | Rejected]:
        """The next sound, (samples,) or (samples, channels): integer PCM, or floats with full scale at 1."""
        self._check_open()
        sound = Sound(self._resampler.push(samples))
        self._count += len(samples)
        return _utterances(self._recognizer.push(sound))

    def see(self, picture: Pixels, time: Seconds | None = None) -> None:
        """An upright picture, grey or BGR as from OpenCV, taken at `time` (default: now, which is `.time`).

        Give it before the sound that follows it. It is ignored unless the model or a profile reads lips.
        """
        self._check_open()
        pixels, time = np.asarray(picture), self.time if time is None else time
        if (
            pixels.dtype != np.uint8
            or pixels.ndim < 2
            or pixels.shape[2:] not in ((), (3,), (4,))
            or not pixels.size
        ):
            raise LipwiseError(
                f"a picture must be uint8 of shape (height, width) or (height, width, 3), "
                f"not {pixels.dtype} of shape {pixels.shape}"
            )
        if not (math.isfinite(time) and 0 <= time <= self.time + 10):
            raise LipwiseError(
                f"a picture's time is in seconds from the stream's first sample: "
                f"{time} does not fit a stream that is at {self.time:.2f}"
            )
        if self._watches:
            self._recognizer.push(Picture(to_samples(time), _grey(pixels)))

    def finish(self) -> list[Partial | Final | Rejected]:
        """The sound has ended: closes an open utterance."""
        self._check_open()
        self._finished = True
        last = self._recognizer.push(Sound(self._resampler.flush()))
        return _utterances(last + self._recognizer.finish())

    def recognise(self, blocks: Iterable[NDArray[Any]]) -> Iterator[Partial | Final | Rejected]:
        """Hears each block as it comes, and finishes after the last."""
        for block in blocks:
            yield from self.hear(block)
        yield from self.finish()

    def _check_open(self) -> None:
        if self._finished:
            raise LipwiseError("this stream is finished; make a new one")


def _utterances(events: list[Event]) -> list[Partial | Final | Rejected]:
    return [event for event in events if isinstance(event, Partial | Final | Rejected)]


def _grey(pixels: Pixels) -> Pixels:
    import cv2

    return (
        pixels.copy() if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), np.uint8)
    )


def _merged(config: str | Path | Config | None, settings: Any) -> Config:
    if isinstance(config, str | Path):
        from lipwise.config_file import load_config

        config = load_config(config)
    given = {name: os.fspath(value) if isinstance(value, Path) else value for name, value in settings.items()}
    if isinstance(given.get("require"), str):
        given["require"] = [given["require"]]
    try:
        return msgspec.convert(msgspec.to_builtins(config or Config()) | given, Config)
    except msgspec.ValidationError as error:
        raise LipwiseError(f"settings: {str(error).replace('$.', '')}") from None
