"""Every setting, with its default and its bounds. `config.yaml` explains each one."""

from typing import Annotated, Literal

import msgspec

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Wait = Annotated[float, msgspec.Meta(ge=0, le=10)]
Streams = Literal["audio", "video", "both"]
Requirement = Literal["lips", "voice"]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class FrameSelection(Section, frozen=True):
    """NmRMR keeps `r` of each `n` frames. Null takes the model's own setting."""

    r: Annotated[int, msgspec.Meta(ge=1, le=10)] | None = None
    n: Annotated[int, msgspec.Meta(ge=1, le=10)] | None = None


class Endpoints(Section, frozen=True):
    """Seconds of silence that end an utterance, by where the grammar stands."""

    finished: Wait = 0.06
    extendable: Wait = 0.7
    unfinished: Wait = 1.0
    longest_utterance: Annotated[float, msgspec.Meta(ge=1, le=120)] = 30.0


class Config(Section, frozen=True):
    model: str | None = None
    grammar: str | None = None
    profile: str | None = None
    streams: Streams = "both"
    require: tuple[Requirement, ...] = ()
    learn: bool = False
    threshold: Share = 0.5
    wake_phrase: str | None = None
    audio_weight: Share | None = None
    pronunciations: dict[str, str | list[str]] = {}
    frames: FrameSelection = FrameSelection()
    endpoints: Endpoints = Endpoints()
