"""The demo's web site. It shows a camera, so every path begins with a secret token.

Pages ask for the scene again and again. Streams would use up a browser's six connections at six tabs.
"""

import secrets
import time
from collections import deque
from http import HTTPStatus
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from lipwise.daemon.demo.choices import Choices
from lipwise.daemon.demo.noise import AddedNoise, noise_loop
from lipwise.daemon.demo.source import DemoSource
from lipwise.daemon.service import Service
from lipwise.daemon.transport.web import FORBIDDEN, NOT_FOUND, Response
from lipwise.errors import LipwiseError
from lipwise.events import Event, Final, Partial, Status
from lipwise.media.stream import Decibels, Seconds

FACE_MARKED_FOR: Seconds = 3.0
_FILES = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}


class _Seen(msgspec.Struct):
    """The numbers of the last event and picture that a page has."""

    event: int = 0
    picture: int = 0


class _Person(msgspec.Struct):
    name: str
    again: bool = False


class _ProfileChoice(msgspec.Struct):
    name: str | None


class _OwnPhrases(msgspec.Struct):
    text: str


class _LastCommand(NamedTuple):
    final: Final
    level: Decibels | None
    arrived: float


class Site:
    """All that a page shows is kept here, so every tab shows the same, and a reload loses nothing."""

    def __init__(self, service: Service, source: DemoSource) -> None:
        self.token = secrets.token_urlsafe(18)
        self.ticket: str | None = secrets.token_urlsafe(18)
        """Leads to the token once. A browser is started with it, as any user can see a command line."""
        self._service, self._source, self._choices = service, source, Choices(source)
        self._events: deque[Event] = deque(maxlen=200)
        self._command: _LastCommand | None = None
        self._numbers = count(1)
        service.sinks.append(self._keep)

    def _keep(self, event: Event) -> None:
        if isinstance(event, Status):
            return
        if isinstance(event, Final):
            level = self._source.level_between(event.start, event.end)
            self._command = _LastCommand(event, level, time.monotonic())
        if self._events and isinstance(self._events[-1], Partial):
            self._events.pop()
        self._events.append(msgspec.structs.replace(event, seq=next(self._numbers)))

    def __call__(self, path: str, body: bytes | None) -> Response:
        secret, slash, name = path.removeprefix("/").partition("/")
        if self.ticket and _equal(secret, self.ticket):
            self.ticket, secret, slash = None, self.token, ""
        if not _equal(secret, self.token):
            return FORBIDDEN
        if not slash:
            return Response(status=HTTPStatus.SEE_OTHER, headers={"Location": f"/{self.token}/"})
        if body is not None:
            try:
                return self._answer(name, body)
            except (ValueError, RecursionError, LipwiseError, OSError) as error:
                return Response(str(error), HTTPStatus.BAD_REQUEST)
        if name not in _FILES:
            return NOT_FOUND
        file, kind = _FILES[name]
        return Response(Path(__file__).with_name(file).read_bytes(), kind=f"{kind}; charset=utf-8")

    def _answer(self, name: str, body: bytes) -> Response:
        choices, decode = self._choices, msgspec.json.decode
        match name:
            case "scene":
                scene = self._scene(decode(body, type=_Seen))
                return Response(msgspec.json.encode(scene), kind="application/json")
            case "noise":
                noise = decode(body, type=AddedNoise)
                noise_loop(noise.kind)  # Made here, so that recognition does not wait for it.
                self._source.noise = noise
            case "phrases":
                choices.use_phrases(decode(body, type=_OwnPhrases).text)
            case "use":
                choices.use_profile(decode(body, type=_ProfileChoice).name)
            case "delete":
                choices.delete_profile(decode(body, type=_Person).name)
            case "enrol":
                person = decode(body, type=_Person)
                choices.start_enrolment(person.name.strip(), person.again)
            case "close":
                choices.end_enrolment()
            case _:
                return NOT_FOUND
        return Response("ok")

    def _scene(self, seen: _Seen) -> dict[str, Any]:
        source, choices = self._source, self._choices
        engine, preview, enrolment = source.engine, source.preview, source.enrolment
        return {
            "status": self._service.status(),
            "live": source.capture is not None,
            "events": [event for event in list(self._events) if event.seq > seen.event],
            "picture": preview and preview.number,
            "preview": preview.encoded if preview and preview.number != seen.picture else None,
            "level": source.level,
            "noise": source.noise,
            "command": self._last_command(),
            "reads_lips": engine.reads_lips,
            "own_lips": engine.lips is not None,
            "wake_phrase": engine.config.wake_phrase,
            "examples": choices.examples,
            "own_phrases": choices.own_phrases,
            "profile": engine.config.profile,
            "profiles": choices.profiles(),
            "enrolment": enrolment and enrolment.progress(),
        }

    def _last_command(self) -> dict[str, Any] | None:
        if not self._command:
            return None
        final, level, arrived = self._command
        fresh = time.monotonic() - arrived < FACE_MARKED_FOR and final.source == self._source.name
        return {
            "audio_weight": final.audio_weight,
            "level": level,
            "face": final.face if fresh else None,
            "name": final.speaker and final.speaker.name,
        }


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
