"""Wake phrases as Wyoming's wake words."""

import threading
import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from wyoming.wake import Detection

from lipwise.config import Config
from lipwise.daemon.service import Service
from lipwise.daemon.wyoming.request import Chunk, Layout, Listening
from lipwise.events import Wake
from lipwise.grammar.language import parse_grammar
from lipwise.media.stream import Seconds
from lipwise.models.units import WordUnits
from lipwise.text import normalise_words

_LEAD_IN: Seconds = 0.3
_KEPT: Seconds = 5.0
_MOST_CHUNKS = 1000
_HANDOVER: Seconds = 1.0
"""A request for a command that comes this soon after a wake word is taken to be its speaker's."""


def wake_words(config: Config) -> dict[str, str]:
    """Each phrase as it was typed, by the name that Wyoming knows it by."""
    phrases = [config.wake_phrase] if isinstance(config.wake_phrase, str) else config.wake_phrase or ()
    return {"_".join(words): phrase for phrase in phrases if (words := normalise_words(phrase))}


@dataclass
class _Handover:
    at: float
    ready: threading.Event = field(default_factory=threading.Event)
    chunks: list[Chunk] = field(default_factory=list)


class Handovers:
    """A wake word is known a little after it ends, and Home Assistant does not send that sound again.

    Without it, a command that is said in the same breath would lose its start.
    """

    def __init__(self) -> None:
        self._waiting: dict[str, _Handover] = {}
        self._lock = threading.Lock()

    def offer(self, source: str) -> _Handover:
        """Where several satellites hear one phrase, Home Assistant goes on with the first."""
        handover = _Handover(time.monotonic())
        with self._lock:
            self._forget_old()
            self._waiting.setdefault(source, handover)
        return handover

    def take(self, source: str, first: Chunk) -> list[Chunk]:
        """What came before this chunk, unless the client has gone back and sends that itself."""
        with self._lock:
            self._forget_old()
            handover = self._waiting.pop(source, None)
        if not (handover and handover.ready.wait(_HANDOVER)):
            return []
        before = b"".join(chunk.pcm for chunk in handover.chunks)
        return [] if first.pcm in before else handover.chunks

    def _forget_old(self) -> None:
        oldest = time.monotonic() - _HANDOVER
        self._waiting = {source: its for source, its in self._waiting.items() if its.at > oldest}


class WakeRequest(Listening):
    """Has no time limit, and may detect many times. With no `names`, every phrase counts."""

    def __init__(
        self, service: Service, source: str, names: Collection[object], handovers: Handovers
    ) -> None:
        super().__init__(service, source)
        self.detections: list[Detection] = []
        """For the caller to send, and clear."""
        self.has_detected = False
        units = service.engine.model.units
        known = units.lengths if isinstance(units, WordUnits) else {}
        self._phrases = {
            name: parse_grammar(" ".join(normalise_words(phrase)), known)
            for name, phrase in wake_words(service.engine.config).items()
            if not names or name in names
        }
        self._source, self._handovers = source, handovers
        self._recent: deque[tuple[Seconds, Chunk]] = deque()
        self._offered: tuple[Seconds, _Handover] | None = None
        self._origin = 0
        self._session.on_wake = self._note

    def add(self, layout: Layout, pcm: bytes, timestamp: int = 0) -> None:
        """The client's `timestamp` is in milliseconds."""
        now = self._session.stream.time
        if timestamp:
            self._origin = timestamp - round(1000 * now)
        self._recent.append((now, Chunk(layout, pcm)))
        while self._recent[0][0] < now - _KEPT or len(self._recent) > _MOST_CHUNKS:
            self._recent.popleft()
        super().add(layout, pcm)

    def close(self, cut: bool) -> None:
        super().close(cut)
        if self._offered:
            start, handover = self._offered
            handover.chunks = [chunk for began, chunk in self._recent if began >= start - _LEAD_IN]
            handover.ready.set()

    def _note(self, wake: Wake) -> None:
        for name, phrase in self._phrases.items():
            if phrase.interpret(wake.text.split()):
                self.detections.append(Detection(name, self._origin + round(1000 * wake.end)))
                self.has_detected, self._offered = True, (wake.start, self._handovers.offer(self._source))
                return
