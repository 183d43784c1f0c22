"""The demo's web site. It shows a camera, so every path begins with a secret token."""

import base64
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from itertools import count, zip_longest
from pathlib import Path
from typing import Annotated, Any

import cv2
import msgspec
import numpy as np

from lipwise.daemon.demo.stage import Stage, View
from lipwise.daemon.service import Service
from lipwise.daemon.transport.web import FORBIDDEN, NOT_FOUND, Response
from lipwise.errors import LipwiseError
from lipwise.events import Event, Status
from lipwise.grammar.language import Grammar
from lipwise.numeric import Pixels

FRAME_SECONDS = 0.04
PREVIEW_WIDTH = 640
_FILES = {
    "": ("page.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
}


class _Noise(msgspec.Struct):
    level: Annotated[float, msgspec.Meta(ge=-90, le=0)] | None


class _Enrol(msgspec.Struct):
    name: str | None


class Site:
    def __init__(self, service: Service, stage: Stage) -> None:
        self.token = secrets.token_urlsafe(18)
        self.ticket: str | None = secrets.token_urlsafe(18)
        """Leads to the token once. A browser is started with it, as any user can see a command line."""
        self._service, self._stage = service, stage
        self._events: deque[Event] = deque(maxlen=200)
        self._phrases = example_phrases(service.engine.grammar)
        self._numbers = count(1)
        service.sinks.append(self._keep)

    def _keep(self, event: Event) -> None:
        if not isinstance(event, Status):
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
            return self._obey(name, body)
        if name in _FILES:
            file, kind = _FILES[name]
            return Response(Path(__file__).with_name(file).read_bytes(), kind=f"{kind}; charset=utf-8")
        return Response(self._stream(), kind="text/event-stream") if name == "stream" else NOT_FOUND

    def _obey(self, name: str, body: bytes) -> Response:
        try:
            if name == "noise":
                self._stage.noise = msgspec.json.decode(body, type=_Noise).level
            elif name != "enrol":
                return NOT_FOUND
            elif (person := msgspec.json.decode(body, type=_Enrol).name) is None:
                self._stage.end_lesson()
            else:
                self._stage.start_lesson(person.strip())
        except (ValueError, RecursionError, LipwiseError) as error:
            return Response(str(error), HTTPStatus.BAD_REQUEST)
        return Response("ok")

    def _stream(self) -> Iterator[bytes]:
        yield _message("hello", {"phrases": self._phrases, "noise": self._stage.noise})
        seq, shown = 0, None
        while self._service.state != "stopped":
            for event in list(self._events):
                if event.seq > seq:
                    seq = event.seq
                    yield _message("event", event)
            if (view := self._stage.view) and view is not shown:
                shown = view
                yield _message("view", _drawn(view))
            yield _message("scene", self._scene())
            time.sleep(FRAME_SECONDS)

    def _scene(self) -> dict[str, Any]:
        stage, engine = self._stage, self._service.engine
        lesson = stage.lesson
        return {
            "status": self._service.status(),
            "level": round(stage.level, 1),
            "live": stage.capture is not None,
            "reads_lips": engine.lips is not None and engine.config.streams != "audio",
            "profile": engine.config.profile,
            "lesson": lesson and lesson.progress(),
        }


def example_phrases(grammar: Grammar, most: int = 60) -> list[str]:
    """Sentences of the grammar, taking each intent in turn."""
    rng = np.random.default_rng(0)
    by_intent = defaultdict(list)
    for words in dict.fromkeys(grammar.sample(rng) for _ in range(10 * most)):
        meaning = grammar.interpret(words)
        by_intent[meaning and meaning.intent].append(" ".join(words))
    rounds: Iterable[tuple[str | None, ...]] = zip_longest(*by_intent.values())
    return [phrase for phrases in rounds for phrase in phrases if phrase][:most]


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def _message(kind: str, content: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), msgspec.json.encode(content))


def _drawn(view: View) -> dict[str, Any]:
    scale = min(1.0, PREVIEW_WIDTH / max(view.pixels.shape[:2]))
    preview = np.asarray(cv2.resize(view.pixels, None, fx=scale, fy=scale), np.uint8)
    crop = view.mouth.crop
    return {
        "picture": _image(preview),
        "mouth": None if crop is None else _image(crop),
        "corners": [[float(x), float(y)] for x, y in view.mouth.corners],
    }


def _image(pixels: Pixels) -> str:
    _, jpeg = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 85))
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
