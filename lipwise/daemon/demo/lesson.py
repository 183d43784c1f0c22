"""Enrolment as the page shows it: prompts, then training, then an engine that uses the new profile."""

import threading
from collections.abc import Callable
from typing import Literal

import msgspec

from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import warm_up
from lipwise.errors import LipwiseError
from lipwise.media.stream import Item, Samples, shifted
from lipwise.models.profiles import Profile
from lipwise.training.enrolment.prompted import PromptedEnrolment

Step = Literal["reading", "training", "done", "failed"]


class Progress(msgspec.Struct):
    name: str
    step: Step
    note: str
    prompt: str | None = None
    done: int = 0
    total: int = 0


class Lesson:
    """Someone who is enrolled already has nothing to read: the profile is used as it is."""

    def __init__(self, config: Config, name: str, lips: bool) -> None:
        profile = Profile.named(name)
        self.step: Step = "reading"
        self.engine: Engine | None = None
        self._config = msgspec.structs.replace(config, profile=profile.name, learn=config.learn and lips)
        self._name, self._note = profile.name, ""
        self._start: Samples | None = None
        known = profile.has("lips" if lips else "voice")
        self._enrolment = None if known else PromptedEnrolment(config, name, lips)
        if known:
            self._finish(lambda: "That name is enrolled already. `lipwise enroll` can replace its profile.")

    def push(self, items: list[Item], clock: Samples) -> None:
        """While the step is `reading`. `clock` is where the items begin."""
        assert self._enrolment
        self._start = clock if self._start is None else self._start
        for item in items:
            if (note := self._enrolment.push(shifted(item, -self._start))) is not None:
                self._note = note
        if self._enrolment.prompt is None:
            self._finish(self._enrolment.save)

    def progress(self) -> Progress:
        if enrolment := self._enrolment:
            return Progress(
                self._name, self.step, self._note, enrolment.prompt, enrolment.done, enrolment.total
            )
        return Progress(self._name, self.step, self._note)

    def _finish(self, save: Callable[[], str]) -> None:
        self.step, self._note = "training", ""
        threading.Thread(target=self._train, args=[save], name="enrolment", daemon=True).start()

    def _train(self, save: Callable[[], str]) -> None:
        step: Step = "failed"
        try:
            summary = save()
            engine = Engine.load(self._config)
            warm_up(engine)
            self.engine, self._note, step = engine, summary, "done"
        except (LipwiseError, OSError) as error:
            self._note = str(error)
        finally:
            self._enrolment = None  # With it goes the sound that it held.
            self.step = step
