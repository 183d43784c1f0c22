"""Every setting, with its default and its bounds. `config.yaml` explains each one."""

from typing import Annotated, Literal

import msgspec

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Wait = Annotated[float, msgspec.Meta(ge=0, le=10)]
Streams = Literal["audio", "video", "both"]
Requirement = Literal["lips", "voice"]
Channel = Annotated[int, msgspec.Meta(ge=1, le=64)]
Channels = Channel | tuple[Channel, ...] | None
"""Counted from 1. None takes them all."""

DEFAULT_PUBLISH = "tcp://127.0.0.1:5556"
PATH_SETTINGS = ("model", "grammar", "voice_model", "key", "trust", "record")
"""In a settings file, these are relative to the file."""


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class FrameSelection(Section, frozen=True):
    """NmRMR keeps `r` of each `n` frames. Null takes the model's own setting."""

    r: Annotated[int, msgspec.Meta(ge=1, le=10)] | None = None
    n: Annotated[int, msgspec.Meta(ge=1, le=10)] | None = None
    rest: bool = True
    """Keep none where there is no speech."""


class Endpoints(Section, frozen=True):
    """Seconds of silence that end an utterance, by where the grammar stands."""

    finished: Wait = 0.15
    extendable: Wait = 0.7
    unfinished: Wait = 1.0
    longest_utterance: Annotated[float, msgspec.Meta(ge=1, le=120)] = 30.0


class Capture(Section, frozen=True):
    """How the devices are read. `camera_delay` is how much later a picture arrives than its sound."""

    width: Annotated[int, msgspec.Meta(ge=160, le=3840)] = 640
    height: Annotated[int, msgspec.Meta(ge=120, le=2160)] = 480
    fps: Annotated[float, msgspec.Meta(ge=5, le=120)] = 30.0
    camera_delay: Annotated[float, msgspec.Meta(ge=-1, le=1)] = 0.0


class Config(Section, frozen=True):
    model: str | None = None
    grammar: str | None = None
    voice_model: str | None = None
    profile: str | None = None
    streams: Streams = "both"
    require: tuple[Requirement, ...] = ()
    learn: bool = False
    threshold: Share = 0.7
    wake_phrase: str | tuple[str, ...] | None = None
    follow_up: Annotated[float, msgspec.Meta(ge=0, le=600)] = 5.0
    priority: tuple[str, ...] = ()
    fillers: tuple[str, ...] | None = None
    audio_weight: Share | None = None
    pronunciations: dict[str, str | list[str]] = {}
    frames: FrameSelection = FrameSelection()
    endpoints: Endpoints = Endpoints()
    microphone: str | None = None
    channel: Channels = None
    camera: str | None = None
    capture: Capture = Capture()
    name: str | None = None
    publish: str = DEFAULT_PUBLISH
    control: str | None = None
    key: str | None = None
    trust: str | None = None
    metrics: str | None = None
    heartbeat: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = 2.0
    record: str | None = None
    record_megabytes: Annotated[int, msgspec.Meta(ge=1, le=100_000_000)] = 2000
