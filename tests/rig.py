"""Devices with no hardware, and a daemon to point at them. The tests and `benchmarks.live` share it."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import soxr

from lipwise.daemon.transport.subscriber import subscribe
from lipwise.events import Result, Status

RATE = 48_000
PATIENCE = 40.0
"""Tests wait this long for what takes a second, so that a loaded machine cannot fail them."""
HAS_PULSEAUDIO = bool(shutil.which("pulseaudio") and shutil.which("pacat"))
LIPWISE = [sys.executable, "-m", "lipwise"]


def until(condition, what="it", patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def as_played(sound):
    """16 kHz mono as the sound server's 48 kHz stereo."""
    pcm = np.round(32767 * np.clip(soxr.resample(sound, 16_000, RATE), -1, 1)).astype("<i2")
    return np.repeat(pcm[:, None], 2, axis=1).tobytes()


def room_tone(seconds, level=5e-4, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(16_000 * seconds)).astype(np.float32)


class SoundServer:
    """A private PulseAudio. What is played into its null sink is what the microphone hears."""

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="pulse-")  # A socket's path must be short.
        self._socket = Path(self._folder.name) / "socket"
        self.env = {"PULSE_SERVER": f"unix:{self._socket}", "PULSE_SOURCE": "mic.monitor"}
        self._server, self._clients = None, []

    def start(self):
        self._socket.unlink(missing_ok=True)
        sink = f"module-null-sink sink_name=mic rate={RATE} channels=2 format=s16le norewinds=1"
        self._server = subprocess.Popen(
            [
                *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"),
                *("-L", sink, "-L", f"module-native-protocol-unix socket={self._socket} auth-anonymous=1"),
            ],
            env=os.environ | dict.fromkeys(("HOME", "XDG_RUNTIME_DIR"), self._folder.name),
            stderr=subprocess.DEVNULL,
        )
        until(self._socket.exists, "PulseAudio")

    def client(self, *arguments, **pipes):
        form = ("--raw", f"--rate={RATE}", "--channels=2", "--format=s16le")
        client = subprocess.Popen(
            ["pacat", *form, *arguments], env=os.environ | self.env, stderr=subprocess.DEVNULL, **pipes
        )
        self._clients.append(client)
        return client

    def play(self, played):
        """Returns at once, with the player."""
        with tempfile.TemporaryFile() as file:
            file.write(played)
            file.seek(0)
            return self.client("--playback", "--device=mic", "--latency-msec=400", stdin=file)

    def freeze(self):
        self._server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._server.send_signal(signal.SIGCONT)

    def kill(self):
        for process in filter(None, [self._server, *self._clients]):
            process.kill()
            process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()


def jpeg(pixels):
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tobytes()


def static(count=8):
    """Pictures that all differ, with no face."""
    return [
        jpeg(picture) for picture in np.random.default_rng(0).integers(90, 160, (count, 120, 160), np.uint8)
    ]


class CameraServer:
    """MJPEG on loopback. `mode` is live, repeat (one picture, again and again) or stall (nothing)."""

    def __init__(self, pictures, fps=25):
        self.pictures, self.fps, self.mode = pictures, fps, "live"
        self.began = time.monotonic()
        """When the first picture is due. They go round and round."""
        self._port, self._server = free_port(), None
        self.url = f"http://127.0.0.1:{self._port}/video"

    def start(self):
        camera = self

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def do_GET(self):
                with suppress(OSError):
                    self.send_response(200)
                    self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=picture")
                    self.end_headers()
                    camera._send(self.server, self.wfile)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def _send(self, server, connection):
        while server is self._server:
            number = int((time.monotonic() - self.began) * self.fps) + 1
            time.sleep(np.clip(self.began + number / self.fps - time.monotonic(), 0, 1 / self.fps))
            if self.mode != "stall":
                picture = self.pictures[number % len(self.pictures) if self.mode == "live" else 0]
                head = b"--picture\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture)
                connection.write(head + picture + b"\r\n")

    def kill(self):
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Running:
    """`lipwise run` in a process of its own, and every event that it publishes."""

    def __init__(self, *arguments, env=None):
        self._folder = tempfile.TemporaryDirectory(prefix="daemon-")
        self.publish = f"tcp://127.0.0.1:{free_port()}"
        self.control = f"ipc://{self._folder.name}/control"
        self.events, self.arrivals = [], []
        self._log = Path(self._folder.name) / "log"
        self._seen = 0
        addresses = ("--publish", self.publish, "--control", self.control, "--wait-for-subscriber")
        with self._log.open("w") as log:
            command = [*LIPWISE, "run", *addresses, *map(str, arguments)]
            self.process = subprocess.Popen(command, env=os.environ | (env or {}), stderr=log)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self):
        with suppress(TimeoutError):
            for event in subscribe(self.publish, timeout=2 * PATIENCE):
                self.arrivals.append(time.monotonic())
                self.events.append(event)
                if isinstance(event, Status) and event.state == "stopped":
                    return

    @property
    def log(self):
        return self._log.read_text()

    @property
    def results(self):
        return [event for event in self.events if isinstance(event, Result)]

    def skip(self):
        """`expect` will look only at events from now on."""
        self._seen = len(self.events)

    def expect(self, kind, **fields):
        """The next event of that kind with those values. A set stands for any of its members."""
        wanted = {name: value if isinstance(value, set) else {value} for name, value in fields.items()}

        def find():
            while self._seen < len(self.events):
                event, self._seen = self.events[self._seen], self._seen + 1
                if isinstance(event, kind) and all(getattr(event, n) in v for n, v in wanted.items()):
                    return event
            assert self.process.poll() in (None, 0), self.log

        try:
            return until(find, f"{kind.__name__} {fields}")
        except AssertionError as error:
            raise AssertionError(f"{error}\nlast events: {self.events[-5:]}\n{self.log}") from None

    def finish(self, stop=True):
        """The exit status, once every event is in."""
        if stop:
            self.process.terminate()
        status = self.process.wait(PATIENCE)
        self._listener.join(5)
        return status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()
