"""Each way to recognise a list of files, in a process of its own."""

import json
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import lipwise
from benchmarks.speed.inputs import Recording
from benchmarks.speed.usage import Usage, measure
from lipwise.events import Result, Status

LIPWISE = Path(sys.executable).with_name("lipwise")
_SILENT_SECONDS = 60  # A daemon that is alive sends heartbeats.

Settings = Mapping[str, object]
Program = Callable[[Sequence[Recording], bool], tuple[Usage, list[str]]]
"""From files, and whether each holds many sentences, to the cost and every word heard."""


def flags(settings: Settings) -> list[object]:
    return [part for name, value in settings.items() for part in (f"--{name}", value)]


def child(job: str, settings: Settings, paths: Sequence[Path]) -> Usage:
    module = ("-m", "benchmarks.speed.child")
    return measure(sys.executable, *module, job, json.dumps(settings, default=str), *paths)


def command(settings: Settings, files: Sequence[Recording], long: bool) -> tuple[Usage, list[str]]:
    usage = measure(LIPWISE, "transcribe", "--json", *flags(settings), *(file.path for file in files))
    return usage, [word for line in usage.output.splitlines() for word in json.loads(line)["text"].split()]


def python(settings: Settings, files: Sequence[Recording], long: bool) -> tuple[Usage, list[str]]:
    usage = child("transcribe", settings, [file.path for file in files])
    return usage, usage.output.split()


def _words_published(address: str) -> list[str]:
    words = []
    with suppress(TimeoutError):
        for event in lipwise.subscribe(address, timeout=_SILENT_SECONDS):
            if isinstance(event, Status) and event.state == "stopped":
                break
            words += event.text.split() if isinstance(event, Result) else []
    return words


def daemon(settings: Settings, files: Sequence[Recording], long: bool) -> tuple[Usage, list[str]]:
    """With a subscriber to every topic, on sockets that no other daemon has."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        sockets = {name: f"ipc://{folder}/{name}" for name in ("publish", "control")}
        words = pool.submit(_words_published, sockets["publish"])
        replay = ("--fast", "--wait-for-subscriber", "--replay", *(file.path for file in files))
        return measure(LIPWISE, "run", *flags({**settings, **sockets}), *replay), words.result()


def verify(files: Sequence[Recording], long: bool) -> tuple[Usage, list[str]]:
    return measure(LIPWISE, "verify", *(file.path for file in files)), []


def sphinx(grammar: Path, files: Sequence[Recording], long: bool) -> tuple[Usage, list[str]]:
    usage = child("sphinx", {"grammar": grammar, "long": long}, [file.path for file in files])
    return usage, usage.output.split()


def interfaces(**settings: object) -> dict[str, Program]:
    programs = {"`transcribe`": command, "Python": python, "`run --replay`": daemon}
    return {name: partial(program, settings) for name, program in programs.items()}
