"""One stream of sound and pictures, as every way in feeds it: a program, a device or a connection."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from lipwise.core.engine import Engine
from lipwise.core.recognizer import IDLE_BLOCK, Recognizer
from lipwise.errors import LipwiseError
from lipwise.events import Event, Final, Partial, Rejected, Wake
from lipwise.media.resample import Resampler
from lipwise.media.stream import (
    SAMPLE_RATE,
    Gap,
    Item,
    Picture,
    Samples,
    Seconds,
    Sound,
    length_of,
    to_samples,
)
from lipwise.numeric import Pixels

SpeechEvent = Wake | Partial | Final | Rejected
GrammarSource = str | Path | Iterable[str]
"""A file, the name of a built-in grammar, or a list of phrases."""


class Stream:
    """One microphone, and perhaps a camera. The sound is its clock. Make one with `Lipwise.stream`.

    Each method returns the events that are due. `keep` is shown each item that is about to be recognised,
    and may refuse it.
    """

    def __init__(
        self,
        engine: Engine,
        source: str = "",
        rate: float = SAMPLE_RATE,
        *,
        live: bool = True,
        partials: bool = True,
        keep: Callable[[Item], bool] | None = None,
    ) -> None:
        self.engine = self._first_engine = engine
        self.recognizer = Recognizer(engine, source, live=live, partials=partials)
        self.finished = False
        self._rate, self._resampler = rate, Resampler(rate, engine.config.channel)
        self._keep = keep
        self._time = Fraction()
        self._deaf = False

    @property
    def time(self) -> Seconds:
        """How much sound it has been given."""
        return float(self._time)

    def hear(self, samples: NDArray[Any], rate: float | None = None) -> list[SpeechEvent]:
        """The next sound, (samples,) or (samples, channels): integer PCM, or floats with full scale at 1.

        Give `rate` if it has changed.
        """
        self._check_open()
        items: list[Item] = []
        if rate is not None and rate != self._rate:
            resampler = Resampler(rate, self.engine.config.channel)
            items.append(Sound(self._resampler.flush()))
            self._rate, self._resampler = rate, resampler
        items.append(Sound(self._resampler.push(samples)))
        self._time += len(samples) / Fraction(float(self._rate))
        return self._recognise(items)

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
        if self.engine.watches:
            self._recognise([Picture(to_samples(time), _grey(pixels))])

    def push(self, items: list[Item]) -> list[SpeechEvent]:
        """In place of `hear` and `see`, for what is in the recogniser's own form already."""
        self._check_open()
        self._time += Fraction(sum(map(length_of, items)), SAMPLE_RATE)
        return self._recognise(items)

    def would_hold(self, length: Samples) -> bool:
        """Whether this little sound would only be kept for a larger batch, so that it need not be given."""
        return length < IDLE_BLOCK and not self.recognizer.urgent

    def recognise(self, blocks: Iterable[NDArray[Any]]) -> Iterator[SpeechEvent]:
        """Hears each block as it comes, and finishes after the last."""
        for block in blocks:
            yield from self.hear(block)
        yield from self.finish()

    def set_grammar(self, grammar: GrammarSource | None, name: str | None = None) -> list[SpeechEvent]:
        """Goes on with another grammar, which results call `name`, or with None the one that it began with.

        An open utterance is rejected. A faulty grammar raises LipwiseError, and the old one stays.
        """
        if grammar is None:
            return self.switch(self._first_engine)
        if isinstance(grammar, str | Path):
            engine = self.engine.read_grammar(grammar)
        else:
            engine = self.engine.parse_grammar("\n".join(grammar))
        engine.grammar.name = name or engine.grammar.name
        return self.switch(engine)

    def switch(self, engine: Engine) -> list[SpeechEvent]:
        """`set_grammar`, for one that is compiled already."""
        self._check_open()
        self.engine = engine
        return self._told(self.recognizer.switch(engine))

    def pause(self, *, except_priority: bool = False) -> list[SpeechEvent]:
        """No command is heard until `resume`, though time runs on. An open utterance is rejected."""
        if except_priority:
            check_priority(self.engine)
        return self._listen(only_priority=True, deaf=not except_priority)

    def resume(self) -> list[SpeechEvent]:
        return self._listen(only_priority=False, deaf=False)

    def _listen(self, only_priority: bool, deaf: bool) -> list[SpeechEvent]:
        self._check_open()
        events = self._told(self.recognizer.hear_only_priority(only_priority))
        self._deaf = deaf
        return events

    def finish(self) -> list[SpeechEvent]:
        """The sound has ended, and so has any utterance in it."""
        return self._end(self.recognizer.finish)

    def abort(self) -> list[SpeechEvent]:
        """The sound has broken off. An open utterance may have gone on, so it is rejected."""
        return self._end(self.recognizer.abort)

    def _end(self, close: Callable[[], list[Event]]) -> list[SpeechEvent]:
        self._check_open()
        self.finished = True
        return self._recognise([Sound(self._resampler.flush())]) + self._told(close())

    def _recognise(self, items: list[Item]) -> list[SpeechEvent]:
        if self._deaf:
            items = [Gap(length) for item in items if (length := length_of(item))]
        kept = filter(self._keep, items) if self._keep else items
        return self._told([event for item in kept for event in self.recognizer.push(item)])

    def _told(self, events: list[Event]) -> list[SpeechEvent]:
        """The recogniser runs a little behind, so the sound from just before a pause may yet stir it."""
        return [] if self._deaf else cast("list[SpeechEvent]", events)

    def _check_open(self) -> None:
        if self.finished:
            raise LipwiseError("this stream is finished; make a new one")


def check_priority(engine: Engine) -> None:
    """Whoever pauses all but the priority commands counts on there being some."""
    if not engine.config.priority:
        raise LipwiseError("there is no priority command to go on hearing; name one with `priority`")


def _grey(pixels: Pixels) -> Pixels:
    import cv2

    return (
        pixels.copy() if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), np.uint8)
    )
