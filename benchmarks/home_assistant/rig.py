"""Home Assistant and its services, in a network namespace that has only a loopback device."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from benchmarks.home_assistant.house import Json
from lipwise.media.stream import SAMPLE_RATE
from lipwise.numeric import Floats

_ROOT = Path(__file__).parents[2]
PYTHON = _ROOT / "build/home-assistant/bin/python"
URL = "http://127.0.0.1:8123"
PATIENCE = 90.0


def missing() -> str:
    if not PYTHON.exists():
        return "needs Home Assistant: run benchmarks/home_assistant/install"
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))) or subprocess.call(
        ["unshare", "-rn", "true"]
    ):
        return "needs Linux's user and network namespaces, util-linux and iproute2"
    return ""


@contextmanager
def _process(*command: object, **options: Any) -> Iterator[subprocess.Popen[str]]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes | options) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def namespace() -> Iterator[list[str]]:
    """Gives the words that run a command inside it."""
    with _process("unshare", "-rn", "sh", "-c", "ip link set lo up && echo up && exec cat") as holder:
        assert holder.stdout and holder.stdout.readline() == "up\n"
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


class HomeAssistant:
    """The methods are those of `instance.Instance`."""

    def __init__(self, child: subprocess.Popen[str], folder: Path, plan: Json) -> None:
        self._child, self._folder = child, folder
        self.tokens = self.call("boot", str(folder), plan)

    def call(self, method: str, *arguments: object) -> Any:
        assert self._child.stdin and self._child.stdout
        print(json.dumps([method, arguments]), file=self._child.stdin, flush=True)
        if not (line := self._child.stdout.readline()):
            raise RuntimeError(f"Home Assistant failed in {method}")
        return json.loads(line)

    def speak(
        self, pipeline: str, sound: Floats, paced: bool = False, stall: float = 0, wake: bool = False
    ) -> Any:
        file = self._folder / "sound.raw"
        (sound / max(1, np.abs(sound).max()) * 32767).astype("<i2").tofile(file)
        return self.call("speak", pipeline, str(file), paced, stall, wake)


@contextmanager
def home_assistant(inside: list[str], folder: Path, plan: Json) -> Iterator[HomeAssistant]:
    with _process(*inside, PYTHON, "-I", Path(__file__).with_name("instance.py")) as child:
        yield HomeAssistant(child, folder, plan)


def transcript(inside: list[str], port: int, sound: Floats) -> str:
    """Straight from the Wyoming service."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        soundfile.write(file.name, sound, SAMPLE_RATE)
        command = [*inside, sys.executable, _ROOT / "examples/home-assistant/ask.py"]
        return subprocess.check_output([*command, f"tcp://127.0.0.1:{port}", file.name], text=True).strip()


class Program:
    """A Python module that logs to its standard error."""

    def __init__(self, child: subprocess.Popen[str]) -> None:
        self.child, self.log, self._read = child, "", 0
        self._reader = threading.Thread(target=self._listen, daemon=True)
        self._reader.start()

    def _listen(self) -> None:
        for line in self.child.stderr or ():
            self.log += line

    def says(self, pattern: str) -> str:
        """Waits for the next match in its log."""
        deadline = time.monotonic() + PATIENCE
        while True:
            alive = self._reader.is_alive()
            if found := re.compile(pattern).search(self.log, self._read):
                self._read = found.end()
                return found[0]
            if not alive or time.monotonic() > deadline:
                raise RuntimeError(f"no {pattern!r} in:\n{self.log}")
            time.sleep(0.02)

    def port(self) -> int:
        return int(self.says(r"ready;.* tcp://[\d.]+:\d+").rpartition(":")[2])


@contextmanager
def program(inside: list[str], module: str, *arguments: object, token: str = "") -> Iterator[Program]:
    environment = os.environ | {"LIPWISE_HA_TOKEN": token}
    with _process(
        *inside, sys.executable, "-m", module, *arguments, stderr=subprocess.PIPE, env=environment
    ) as child:
        yield Program(child)


def lipwise(inside: list[str], token: str, *options: object, host: str = "127.0.0.1") -> Any:
    places = ("--wyoming", f"tcp://{host}:0", "--control", "tcp://127.0.0.1:*", "--home-assistant", URL)
    return program(inside, "lipwise", "serve", *places, *options, token=token)
