"""The microphone and the camera, as one stream."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Self

from lipwise.config import Config
from lipwise.daemon.sources.source import Source, log_changes
from lipwise.daemon.sources.timeline import Timeline
from lipwise.errors import LipwiseError
from lipwise.events import DeviceState
from lipwise.media.devices import Device, settle
from lipwise.media.microphone import Microphone
from lipwise.media.portaudio import BLOCK_SECONDS
from lipwise.media.stream import Item, Seconds

if TYPE_CHECKING:
    from lipwise.media.camera import Camera


class LiveCapture(Source):
    """Devices are open inside a `with`. One that fails is reopened until it works; time runs on."""

    dated = True

    def __init__(self, config: Config, *, pictures: bool) -> None:
        super().__init__(config.name or "")
        self.microphone = None if config.streams == "video" else Microphone(config.microphone, config.channel)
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

    def read(self) -> list[Item]:
        if not (microphone := self.microphone):
            time.sleep(BLOCK_SECONDS)
        blocks = microphone.blocks(wait=2 * BLOCK_SECONDS) if microphone else []
        for block in blocks:
            self._timeline.add_sound(block.arrived, block.samples, block.follows)
        if not (blocks or (microphone and microphone.state in ("ok", "muted"))):
            self._timeline.add_silence(time.monotonic())
        for shot in self.camera.take() if self.camera else []:
            self._timeline.add_picture(shot.arrived, shot.pixels)
        expects_pictures = self.camera and self.camera.state == "ok"
        return self._timeline.take(time.monotonic() if expects_pictures else None)

    def now(self) -> Seconds:
        return self._timeline.clock.now()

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
        yield from capture.read()
        known = log_changes(known, capture.problems())
