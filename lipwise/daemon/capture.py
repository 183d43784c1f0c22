"""The microphone and the camera, as one stream."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from lipwise.config import Config
from lipwise.daemon.source import IDLE_STEP, Source
from lipwise.daemon.timeline import Timeline
from lipwise.errors import LipwiseError
from lipwise.events import DeviceState
from lipwise.media.devices import Device
from lipwise.media.microphone import Microphone
from lipwise.media.portaudio import BLOCK_SECONDS
from lipwise.media.stream import Item, Seconds, to_seconds

if TYPE_CHECKING:
    from lipwise.media.camera import Camera

log = logging.getLogger(__name__)


class Capture(Source):
    """Devices are open inside a `with`. One that fails is reopened until it works; time runs on."""

    def __init__(self, config: Config, *, pictures: bool) -> None:
        self.microphone = None if config.streams == "video" else Microphone(config.microphone)
        self.camera: Camera | None = None
        if pictures and config.streams != "audio":
            from lipwise.media import camera  # OpenCV takes time and memory to load.

            self.camera = camera.Camera(config.camera, config.capture)
        self._devices: list[Device[Any]] = [device for device in (self.microphone, self.camera) if device]
        self._timeline = Timeline(config.capture.camera_delay)

    def __enter__(self) -> Self:
        for device in self._devices:
            device.open()
        self.settle(("opening",), 1.5)
        return self

    def __exit__(self, *_: object) -> None:
        for device in self._devices:
            device.close()

    def settle(self, passing: tuple[DeviceState, ...], patience: Seconds) -> None:
        """Waits while a device is in a passing state, and discards what arrives meanwhile."""
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and any(device.state in passing for device in self._devices):
            time.sleep(0.02)
            for device in self._devices:
                device.take()
        self.name = self._devices[0].name if self._devices else ""

    def read(self, hurry: bool) -> list[Item]:
        microphone, camera = self.microphone, self.camera
        if not (hurry and microphone):
            time.sleep(BLOCK_SECONDS if hurry else IDLE_STEP - BLOCK_SECONDS)
        blocks = microphone.take(wait=2 * BLOCK_SECONDS) if microphone else []
        for block in blocks:
            self._timeline.add_sound(block.arrived, block.serial, block.samples)
        now = time.monotonic()
        if not (blocks or (microphone and microphone.state in ("ok", "muted"))):
            self._timeline.add_silence(now)
        for shot in camera.take() if camera else []:
            self._timeline.add_picture(shot.arrived, shot.pixels)
        return self._timeline.take(now if camera and camera.state == "ok" else None)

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
    with Capture(config, pictures=pictures) as capture:
        if capture.microphone and capture.microphone.state == "lost":
            raise LipwiseError(capture.microphone.problem)
        yield _items(capture)


def _items(capture: Capture) -> Iterator[Item]:
    known: list[str] = []
    while True:
        yield from capture.read(hurry=True)
        known = log_changes(known, capture.problems())


def log_changes(known: list[str], problems: list[str]) -> list[str]:
    """Says each problem once, and says when all are over. Returns what is known now."""
    for problem in problems:
        if problem not in known:
            log.warning("%s", problem)
    if known and not problems:
        log.info("the devices work again")
    return problems
