"""Other systems' drivers, by stand-ins that behave as OpenCV's source says, and other builds of libraries."""

import socket
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from rig import PATIENCE, jpeg, until

from lipwise.config import Capture
from lipwise.errors import LipwiseError
from lipwise.features.tracking import faces
from lipwise.media import camera, devices
from lipwise.media.camera import Camera
from lipwise.media.files import read_sound
from lipwise.media.portaudio import choose

WIDTH, HEIGHT, FPS = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS
HD = Capture(width=1280, height=720, fps=25)


@pytest.fixture
def driver(monkeypatch):
    """Stands in for `cv2.VideoCapture`. A test says which system it is, and what each slow call does."""

    class Driver:
        openings, changes = [], []
        allowed = True

        @staticmethod
        def system(name):
            monkeypatch.setattr(camera, "sys", SimpleNamespace(platform=name))

        def __init__(self, *_):
            self.openings.append(threading.current_thread())
            self._values, self._pictures, self._open = {WIDTH: 640, HEIGHT: 480, FPS: 30}, 0, self.allowed
            self.slow_call()

        def slow_call(self):
            pass

        def isOpened(self):
            return self._open

        def get(self, name):
            return self._values.get(name, 0)

        def set(self, name, value):
            self.slow_call()
            self.changes.append((name, value))
            self._values[name] = value

        def grab(self):
            time.sleep(0.01)
            self._pictures += 1
            return True

        def retrieve(self):
            return True, np.full((48, 64, 3), self._pictures % 256, np.uint8)

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Driver)
    return Driver


def test_a_windows_camera_starts_though_each_call_takes_four_seconds(driver, monkeypatch):
    now, device = [0.0], Camera("0", HD)

    def four_seconds(_):
        for _ in range(4):
            now[0] += 1
            device.take()

    monkeypatch.setattr(devices, "time", SimpleNamespace(monotonic=lambda: now[0]))
    driver.system("win32")
    driver.slow_call = four_seconds
    with device:
        until(lambda: device.state == "ok" or len(driver.openings) > 1)
    assert len(driver.openings) == 1 and now == [16]
    assert driver.changes == [(WIDTH, 1280), (HEIGHT, 720), (FPS, 25)]


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        (Capture(), []),
        (Capture(height=360), [(WIDTH, 640), (HEIGHT, 360)]),
        (HD, [(cv2.CAP_PROP_FOURCC, 0x47504A4D), (WIDTH, 1280), (HEIGHT, 720), (FPS, 25)]),
    ],
)
def test_only_what_differs_is_set_and_linux_is_asked_for_mjpg_when_large(driver, settings, changes):
    driver.system("linux")
    with Camera("0", settings) as device:
        until(device.take)
    assert driver.changes == changes


def test_macos_is_asked_on_the_main_thread_and_the_camera_starts_once_allowed(driver, monkeypatch):
    monkeypatch.setattr(devices, "RETRY", 0.01)
    driver.system("darwin")
    driver.allowed = False
    with Camera("0", Capture()) as device:
        assert driver.openings[0] is threading.main_thread()
        assert "Privacy & Security" in until(lambda: device.problem)
        driver.allowed = True
        until(device.take)


def test_a_raspberry_pis_camera_is_read_as_rpicam_vid_sends_it():
    """With `--codec mjpeg --listen`, that is JPEG files end to end on a TCP socket."""
    pictures = list(map(jpeg, np.random.default_rng(0).integers(120, 130, (8, 480, 640), np.uint8)))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)

        def send():
            with suppress(OSError), server.accept()[0] as connection:
                for picture in pictures * 200:
                    connection.sendall(picture)
                    time.sleep(0.005)

        threading.Thread(target=send, daemon=True).start()
        with Camera(f"tcp://127.0.0.1:{server.getsockname()[1]}", Capture()) as device:
            assert until(device.take)[0].pixels.shape == (480, 640)


def test_a_part_of_a_name_finds_a_sound_servers_microphone_and_not_its_loudspeaker():
    found = [
        {"index": 0, "name": "pulse"},
        {"index": 0, "name": "alsa_output.usb-1.monitor", "description": "Monitor of Acme Headset"},
        {"index": 0, "name": "alsa_input.usb-1", "description": "Acme Headset"},
    ]
    chosen = [choose(found, wanted) for wanted in ("0", "monitor of acme", "acme", "usb-1")]
    assert chosen == [*found, found[2]]


def test_tags_that_are_not_utf8_do_not_stop_a_file(tmp_path):
    path = tmp_path / "tagged.wav"
    with av.open(str(path), "w") as output:
        output.metadata["title"] = "caf?"
        frame = av.AudioFrame.from_ndarray(np.ones((1, 1600), np.int16), "s16", "mono")
        frame.sample_rate = 16_000
        output.mux(output.add_stream("pcm_s16le", rate=16_000, layout="mono").encode(frame))
    tagged = path.read_bytes()
    assert b"caf?" in tagged
    path.write_bytes(tagged.replace(b"caf?", "café".encode("latin-1")))
    assert len(read_sound(path)) == 1600


def test_the_face_detector_loads_or_the_fix_is_named(tmp_path, monkeypatch):
    load = faces._cascade.__wrapped__
    assert not load().empty()
    monkeypatch.setattr(faces, "haarcascades", str(tmp_path))
    with pytest.raises(LipwiseError, match="install opencv-contrib-python-headless"):
        load()
