"""What Lipwise tells its subscribers. An event's `type` is also its ZeroMQ topic."""

from typing import Literal

import msgspec

Reason = Literal[
    "not in grammar", "low confidence", "incomplete", "too long", "no sound",
    "no face", "mouth still", "lips disagree", "unknown voice", "too little speech",
    "interrupted", "stale",
]  # fmt: skip
Value = int | float | str
DeviceState = Literal["off", "opening", "ok", "lost", "stalled", "frozen", "muted"]


class Word(msgspec.Struct):
    """One recognised word. Times are seconds from the start of the source; confidence is from 0 to 1."""

    word: str
    start: float
    end: float
    confidence: float


class Alternative(msgspec.Struct):
    """Another sentence of the grammar that the utterance may have been."""

    text: str
    confidence: float


class Speaker(msgspec.Struct):
    """Who spoke: the enrolled name, or null with the reason. `score` is that of the closest voice."""

    name: str | None
    score: float | None
    reason: Literal["unknown voice", "too little speech"] | None = None


class FaceBox(msgspec.Struct):
    """Where the face that spoke is, as shares of the picture's width and height from its top left."""

    left: float
    top: float
    width: float
    height: float


class BaseEvent(msgspec.Struct, tag_field="type", kw_only=True):
    """`seq` counts a publisher's events, so a jump shows that some were lost."""

    version: int = 1
    seq: int = 0
    source: str = ""

    @property
    def topic(self) -> str:
        return str(self.__struct_config__.tag)


class Partial(BaseEvent, tag="partial", kw_only=True):
    """The words heard so far. They may still change, so never act on them. Times are in seconds."""

    utterance: int
    start: float
    end: float
    text: str
    audio_weight: float


class Wake(BaseEvent, tag="wake", kw_only=True):
    """A wake phrase was heard. Times are seconds from the start of the source; `at` is in Unix seconds."""

    start: float
    end: float
    text: str
    confidence: float
    at: float | None = None


class Result(BaseEvent, kw_only=True):
    """A finished utterance. `audio_weight` is 1 where only the ears counted and 0 where only the lips did."""

    utterance: int
    start: float
    end: float
    text: str
    confidence: float
    words: list[Word]
    intent: str | None
    slots: dict[str, str]
    alternatives: list[Alternative]
    audio_weight: float
    speaker: Speaker | None = None
    written: str = ""
    values: dict[str, Value | list[Value]] = {}
    grammar: str = ""
    at: float | None = None
    face: FaceBox | None = None


class Final(Result, tag="final", kw_only=True):
    """An accepted command. Times are seconds from the start of the source."""


class Rejected(Result, tag="rejected", kw_only=True):
    """An utterance that must not be acted on, with the grammar's closest sentence."""

    reason: Reason


class Status(BaseEvent, tag="status", kw_only=True):
    """The daemon's state, sent when it changes and repeated as a heartbeat.

    `state` is ready, paused, priority (only those commands are heard) or stopped; a server also says when a
    remote source is connected or disconnected. `camera_delay` is in seconds, once it has been measured.
    `time` is in seconds from the start of the source. `problems` has a sentence for each device that does
    not work, and `drops` counts the blocks and pictures lost so far.
    """

    state: str
    time: float = 0.0
    microphone: DeviceState = "off"
    camera: DeviceState = "off"
    problems: list[str] = []
    face: bool = False
    audio_weight: float = 1.0
    drops: dict[str, int] = {}
    grammar: str = ""
    camera_delay: float | None = None


class Error(BaseEvent, tag="error", kw_only=True):
    """Something failed, and the rest goes on."""

    message: str


Event = Partial | Wake | Final | Rejected | Status | Error
