"""Enrolment as the page shows it: prompts, then training, then an engine that uses the new profile."""

import threading
from typing import Literal

import msgspec

from lipwise.config import Config
from lipwise.daemon.timeline import shifted
from lipwise.engine import Engine
from lipwise.errors import LipwiseError
from lipwise.media.stream import Item, Samples
from lipwise.recognizer import warm_up


class Progress(msgspec.Struct):
    name: str
    step: Literal["reading", "training", "done", "failed"]
    prompt: str | None
    done: int
    total: int
    note: str


class Lesson:
    def __init__(self, config: Config, name: str, lips: bool) -> None:
        from lipwise.training.prompted import PromptedEnrolment

        self.step: Literal["reading", "training", "done", "failed"] = "reading"
        self.engine: Engine | None = None
        self._enrolment = PromptedEnrolment(config, name, lips)
        self._config = msgspec.structs.replace(config, profile=name) if lips else config
        self._name, self._note = name, ""
        self._start: Samples | None = None

    def push(self, items: list[Item], clock: Samples) -> None:
        """`clock` is where the items begin."""
        self._start = clock if self._start is None else self._start
        for item in items:
            if (note := self._enrolment.push(shifted(item, -self._start))) is not None:
                self._note = note
            if self._enrolment.prompt is None:
                self.step = "training"
                threading.Thread(target=self._train, name="enrolment", daemon=True).start()
                return

    def progress(self) -> Progress:
        enrolment = self._enrolment
        return Progress(self._name, self.step, enrolment.prompt, enrolment.done, enrolment.total, self._note)

    def _train(self) -> None:
        try:
            self._note = self._enrolment.save()
            engine = Engine.load(self._config)
            warm_up(engine)
            self.engine, self.step = engine, "done"
        except (LipwiseError, OSError) as error:
            self._note = str(error)
        finally:
            self.step = "done" if self.engine else "failed"
