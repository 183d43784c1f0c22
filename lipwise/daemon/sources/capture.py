"""The microphone and the camera, as one stream."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Self

from lipwise.config import Config
from lipwise.daemon.sources.source import IDLE_STEP, Source, log_changes
from lipwise.daemon.sources.timeline import Timeline
from lipwise.errors import LipwiseError
from lipwise.events import DeviceState
from lipwise.media.devices import Device, settle
from lipwise.media.microphone import Microphone
from lipwise.media.portaudio import BLOCK_SECONDS
from lipwise.media.stream import Item, Seconds, to_seconds

if TYPE_CHECKING:
    from lipwise.media.camera import Camera


class LiveCapture(Source):
    """Devices are open inside a `with`. One that fails is reopened until it works; time runs on."""

    def __init__(self, config: Config, *, pictures: bool) -> None:
        self.name = config.name or ""
        self.microphone = None if config.streams == "video" else Microphone(config.microphone)
        self.camera: Camera | None = None
        if pictures and config.streams != "audio":
            from lipwise.media import camera  # OpenCV takes time and memory to load.

            self.camera = camera.Camera(config.camera, config.capture)
        self._devices: list[Device[Any]] = [device for device in (self.microphone, self.camera) if device]
        self._timeline = Timeline(config.capture.camera_delay)
        self._open = ExitStack()

    def __enter__(self) -> Self:
        for device in self._devices:
            self._open.enter_context(device)
        settle(self._devices, ("opening",), 1.5)
        self.name = self.name or next((device.name for device in self._devices), "")
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def read(self, hurry: bool) -> list[Item]:
        step = BLOCK_SECONDS if hurry else IDLE_STEP
        if not self.microphone:
            time.sleep(step)
        self._collect(step + BLOCK_SECONDS, hurry)
        expects_pictures = self.camera and self.camera.state == "ok"
        return self._timeline.take(time.monotonic() if expects_pictures else None)

    def rest(self) -> list[Item]:
        self._collect(wait=0.0, hurry=True)
        return self._timeline.take()

    def _collect(self, wait: Seconds, hurry: bool) -> None:
        microphone = self.microphone
        blocks = microphone.blocks(wait, hurry) if microphone else []
        for block in blocks:
            self._timeline.add_sound(block.arrived, block.samples, block.follows)
        if not (blocks or (microphone and microphone.state in ("ok", "muted"))):
            self._timeline.add_silence(time.monotonic())
        for shot in self.camera.take() if self.camera else []:
            self._timeline.add_picture(shot.arrived, shot.pixels)

    def now(self) -> Seconds:
        return to_seconds(self._timeline.position(time.monotonic()))

    def states(self) -> dict[str, DeviceState]:
        return {device.KIND: device.state for device in self._devices}

    def problems(self) -> list[str]:
        return [device.problem for device in self._devices if device.problem]

    def drops(self) -> dict[str, int]:
        drops = {device.KIND: device.dropped for device in self._devices}
        if self.camera:
            drops[self.camera.KIND] += self._timeline.dropped_pictures
        return drops


@contextmanager
def live_items(config: Config, *, pictures: bool) -> Iterator[Iterator[Item]]:
    """Endless sound, and pictures if asked, from the configured devices and on one clock.

    Raises LipwiseError if there is no microphone at the start. Any other fault is logged as a warning, and
    the device is reopened when it returns.
    """
    with LiveCapture(config, pictures=pictures) as capture:
        if capture.microphone and capture.microphone.state == "lost":
            raise LipwiseError(capture.microphone.problem)
        yield _items(capture)


def _items(capture: LiveCapture) -> Iterator[Item]:
    known: list[str] = []
    while True:
        yield from capture.read(hurry=True)
        known = log_changes(known, capture.problems())
