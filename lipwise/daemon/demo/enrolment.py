"""Enrolment as the page shows it: prompts, then training, then use of the new profile."""

import threading
from collections.abc import Callable
from typing import Literal

import msgspec

from lipwise.config import Config
from lipwise.errors import LipwiseError
from lipwise.media.stream import Item, Samples, shifted
from lipwise.training.enrolment.prompted import PromptedEnrolment

Phase = Literal["reading", "training", "done", "failed"]


class Progress(msgspec.Struct):
    name: str
    phase: Phase
    note: str
    prompt: str | None = None
    done: int = 0
    total: int = 0


class PageEnrolment:
    """`use` is given the name once its profile is saved."""

    def __init__(self, config: Config, name: str, lips: bool, use: Callable[[str], None]) -> None:
        self.phase: Phase = "reading"
        self.lips = lips
        self._name, self._use = name, use
        self._note = self._problem = ""
        self._start: Samples | None = None
        self._prompts: PromptedEnrolment | None = PromptedEnrolment(config, name, lips)

    def push(self, items: list[Item], clock: Samples, problem: str) -> None:
        """While `reading`. `clock` is where the items begin; `problem` is that of a device that it needs."""
        assert self._prompts
        self._start = clock if self._start is None else self._start
        for item in items:
            if (note := self._prompts.push(shifted(item, -self._start))) is not None:
                self._note = note
        self._problem = problem
        if problem:
            self._note = ""  # It would blame the reader.
        if self._prompts.prompt is None:
            self.phase, self._note, self._problem = "training", "", ""
            save = self._prompts.save
            threading.Thread(target=self._train, args=[save], name="enrolment", daemon=True).start()

    def progress(self) -> Progress:
        note = self._problem or self._note
        if prompts := self._prompts:
            return Progress(self._name, self.phase, note, prompts.prompt, prompts.done, prompts.total)
        return Progress(self._name, self.phase, note)

    def _train(self, save: Callable[[], str]) -> None:
        phase: Phase = "failed"
        try:
            summary = save()
            self._use(self._name)
            self._note, phase = summary, "done"
        except (LipwiseError, OSError) as error:
            self._note = str(error)
        finally:
            self._prompts = None  # With it goes the sound that it held.
            self.phase = phase
