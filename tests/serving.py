"""What the tests of `lipwise serve` and of the Python API share."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import tracemalloc
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

from hypothesis import strategies

import lipwise
from lipwise.core.engine import Engine
from lipwise.core.recognizer import warm_up
from lipwise.daemon.grammar_watch import GrammarWatch
from lipwise.daemon.service import Service
from lipwise.media.files import read_sound

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "lipwise" / "data" / "sample.opus"
LIGHT, TIMER = "turn on the kitchen light", "set a timer for ten minutes"


@cache
def sample():
    return read_sound(SAMPLE)


def light():
    """The sample's first sentence, with silence on each side."""
    return sample()[: 3 * 16000]


@cache
def default_engine():
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, LIPWISE_HOME=home):
        engine = Engine.load(lipwise.Config())
    warm_up(engine)
    return engine


class Collector(list):
    """Stands in for a publisher."""

    def __bool__(self):
        return True

    def publish(self, event):
        self.append(event)
        return event

    def has_new_subscriber(self):
        return False

    def of(self, kind, source=None):
        return [event for event in self if isinstance(event, kind) and source in (None, event.source)]


@contextmanager
def running(serving, *arguments, engine=None, recordings=None):
    """A service on a thread of this process: its address, and the events that it has published."""
    events = Collector()
    events.service = service = Service(engine or default_engine(), events, recordings)
    GrammarWatch(service)
    with serving(service, *arguments) as address:
        thread = threading.Thread(target=service.run)
        thread.start()
        try:
            yield address, events
            assert thread.is_alive()
        finally:
            service.stop()
            thread.join()


@contextmanager
def process(*command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes | options) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def command(*arguments):
    """`lipwise`, once it is ready: the process, and the addresses in its ready line."""
    with process(sys.executable, "-m", "lipwise", *arguments, "--control", "tcp://127.0.0.1:*") as child:
        said = ""
        for line in child.stderr:
            said += line
            if "ready" in line:
                yield child, re.findall(r"\w+://[^\s;,]+", line)
                return
        raise AssertionError(said)


def peak_memory(fuzz):
    """In bytes."""
    strategies.text().validate()  # In a fresh checkout Hypothesis first builds 200 MB of Unicode tables.
    tracemalloc.start()
    try:
        fuzz()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
