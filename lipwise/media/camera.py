"""A camera as grey pictures, each with the time at which it arrived."""

import os
import re
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from lipwise.config import Capture
from lipwise.errors import LipwiseError
from lipwise.media.devices import GIVE_UP, STALL, Device
from lipwise.numeric import Pixels

MOST_WAITING = 36
_STABLE_NAMES = Path("/dev/v4l/by-id")
_LOCAL = re.compile(r"\d+|/[\w./:-]+")
_URL = re.compile(
    r"(?P<scheme>[a-zA-Z]+://)([^/?#;&=]*@)?(?P<host>([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?)([/?][^@]*)?"
)
_STREAM_PROPERTIES = (
    *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 8000),
    *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, 2000),
    *(cv2.CAP_PROP_N_THREADS, 1),  # Each further thread holds back a picture.
)
_LARGEST_RAW = 640 * 480
"""Above this, USB 2 carries few uncompressed pictures a second, and Linux picks those unless told."""
_PRIVACY_SETTINGS = {
    "darwin": "allow this terminal to use it in System Settings > Privacy & Security > Camera, ",
    "win32": "allow desktop apps to use it in Settings > Privacy & security > Camera, ",
}


@dataclass(frozen=True, slots=True)
class Shot:
    arrived: float
    pixels: Pixels


class Camera(Device[Shot]):
    """`wanted` is an index, a device's path or a stream's URL."""

    KIND = "camera"

    def __init__(self, wanted: str | None, settings: Capture) -> None:
        self._wanted = wanted or "0"
        if os.path.isfile(self._wanted):  # noqa: PTH113 (pathlib's raises, with the address, on a long one)
            raise LipwiseError(f"{wanted} is a file, not a camera; give files to --replay")
        super().__init__(without_secrets(self._wanted), MOST_WAITING)
        self.colour: Pixels | None = None
        """The newest picture as it came, in BGR."""
        self._settings = settings
        self._last = Shot(0.0, np.empty((0, 0), np.uint8))
        self._stable_name: Path | None = None
        # Faults are reported as the device's state. OpenCV would repeat them, with any password in the URL.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "rtsp_flags;prefer_tcp|fpsprobesize;0")

    def __enter__(self) -> Self:
        on_main_thread = threading.current_thread() is threading.main_thread()
        if sys.platform == "darwin" and self._wanted.isdecimal() and on_main_thread:
            cv2.VideoCapture(int(self._wanted)).release()  # Only from here does macOS ask for permission.
        return super().__enter__()

    def _read(self) -> None:
        capture = self._connect()
        try:
            if not capture.isOpened():
                raise LipwiseError(self._why_not_open())
            self._watch(capture)
        finally:
            capture.release()

    def _connect(self) -> cv2.VideoCapture:
        if "://" in self._wanted:
            return cv2.VideoCapture(self._wanted, cv2.CAP_FFMPEG, _STREAM_PROPERTIES)
        # A camera that is plugged in again may get another number, but keeps its name.
        if self._stable_name and self._stable_name.exists():
            capture = cv2.VideoCapture(str(self._stable_name), cv2.CAP_V4L2)
        elif self._wanted.isdecimal():
            capture = cv2.VideoCapture(int(self._wanted))
        else:
            capture = cv2.VideoCapture(self._wanted, cv2.CAP_V4L2)
        if capture.isOpened():
            node = self._node().resolve()
            names = (name for name in _STABLE_NAMES.glob("*") if name.resolve() == node)
            self._stable_name = self._stable_name or next(names, None)
            self._configure(capture)
        return capture

    def _configure(self, capture: cv2.VideoCapture) -> None:
        """Media Foundation can take seconds over each change, so only what differs is set.

        Properties given to the constructor are set one by one too, and there a refused one fails the opening.
        """
        width, height, fps = self._settings.width, self._settings.height, self._settings.fps
        wishes = [(cv2.CAP_PROP_FRAME_WIDTH, width), (cv2.CAP_PROP_FRAME_HEIGHT, height)]
        # V4L2 takes a width only together with a height.
        if all(capture.get(name) == value for name, value in wishes):
            wishes = []
        if sys.platform == "linux" and width * height > _LARGEST_RAW:
            wishes.insert(0, (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG")))
        for name, value in wishes:
            self._allow_slow_call()
            capture.set(name, value)
        if round(capture.get(cv2.CAP_PROP_FPS)) != round(fps):
            self._allow_slow_call()
            capture.set(cv2.CAP_PROP_FPS, fps)
        self._allow_slow_call()  # For the first picture.

    def _node(self) -> Path:
        return Path(f"/dev/video{self._wanted}" if self._wanted.isdecimal() else self._wanted)

    def _why_not_open(self) -> str:
        if "://" in self._wanted:
            return "no video comes from there; check the address, and that the camera is on"
        if self._node().exists() and not os.access(self._node(), os.R_OK | os.W_OK):
            return "permission denied; add this user to the group `video`"
        fixes = "plug it in, close any program that uses it, or name another with --camera"
        return f"cannot be opened; {_PRIVACY_SETTINGS.get(sys.platform, '')}{fixes}"

    def _watch(self, capture: cv2.VideoCapture) -> None:
        opened = time.monotonic()
        while capture.grab():
            arrived = time.monotonic()
            decoded, colour = capture.retrieve()
            if not (decoded and self._is_wanted()):
                break
            shot = Shot(arrived, np.asarray(cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY), np.uint8))
            if not _same(shot.pixels, self._last.pixels):
                self._last, self.colour = shot, np.asarray(colour, np.uint8)
                self._note_life()
                self._deliver(shot)
            elif arrived - self._last.arrived > STALL:
                self._note_life("frozen", "repeats one picture; open its shutter, or plug it in again")
                if arrived - max(opened, self._last.arrived) > GIVE_UP:
                    return
        raise LipwiseError("its pictures stopped")


def without_secrets(address: str) -> str:
    """Only what cannot be a password, wherever a camera takes one: fit for events and logs."""
    if _LOCAL.fullmatch(address):
        return address
    url = _URL.fullmatch(address)
    return url["scheme"] + url["host"] if url else "(address not shown)"


def _same(one: Pixels, other: Pixels) -> bool:
    """Sensor noise makes any two live pictures differ, nearly always within a few pixels."""
    return np.array_equal(one[::32, ::32], other[::32, ::32]) and np.array_equal(one, other)
