"""The examples, and `serve` and `send`, run as a user would run them."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
import soxr
from conftest import need
from rig import PATIENCE, until
from serving import LIGHT, ROOT, SAMPLE, command, light, process

import lipwise
from lipwise.cli.main import main
from lipwise.daemon.transport.publisher import Publisher

EXAMPLES = ROOT / "examples"


def output(example, *arguments, **options):
    line = [sys.executable, EXAMPLES / example, *arguments]
    return subprocess.check_output(line, timeout=PATIENCE, **options).decode().splitlines()


def test_transcribe():
    assert f"{LIGHT} -> switchLight" in output("transcribe.py", SAMPLE)[0]


def test_own_capture():
    pcm = np.repeat(soxr.resample(light(), 16000, 48000) * 32767, 2).astype("<i2").tobytes()
    assert output("own_capture.py", input=pcm) == [f"{LIGHT} {{'state': 'on'}}"]


def test_confirm_or_cancel():
    pcm = (np.concatenate([light(), np.zeros(9 * 16000), light()]) * 32767).astype("<i2").tobytes()
    asked = f"{LIGHT}? Say confirm or cancel."
    assert output("confirm.py", input=pcm) == [asked, "No answer, so cancelled.", asked]


@pytest.mark.parametrize("example", ["subscribe.py", "subscribe_async.py", "node/subscribe.mjs"])
def test_subscribers(example):
    program = sys.executable
    if example.startswith("node"):
        program = shutil.which("node")
        need(
            program and (EXAMPLES / "node" / "node_modules").is_dir(), "needs `npm ci --prefix examples/node`"
        )
    final = lipwise.Lipwise().transcribe(SAMPLE)[0]
    with (
        Publisher("tcp://127.0.0.1:*") as daemon,
        process(program, EXAMPLES / example, daemon.address) as child,
    ):
        until(daemon.has_new_subscriber)
        daemon.publish(final)
        until(lambda: daemon.publish(lipwise.Status(state="stopped")) and child.poll() is not None)
        assert (child.communicate(), child.returncode) == (("kitchen: light on\n", ""), 0)


def test_proxy(tmp_path):
    address = f"ipc://{tmp_path}/all"
    with ExitStack() as stack:
        daemons = {name: stack.enter_context(Publisher("tcp://127.0.0.1:*")) for name in ("hall", "yard")}
        upstream = [daemon.address for daemon in daemons.values()]
        stack.enter_context(process(sys.executable, EXAMPLES / "proxy.py", address, *upstream))
        listen = stack.enter_context(process(sys.executable, "-m", "lipwise", "listen", address, "--json"))
        for name, daemon in daemons.items():
            until(daemon.has_new_subscriber)
            daemon.publish(lipwise.Status(source=name, state="ready"))
            assert json.loads(listen.stdout.readline())["source"] == name


def test_home_assistant_and_a_remote_device_share_one_server(tmp_path, capsys):
    clip = str(tmp_path / "clip.wav")
    soundfile.write(clip, light(), 16000)
    places = [
        "--wyoming",
        "tcp://127.0.0.1:0",
        "--ingest",
        "tcp://127.0.0.1:*",
        "--publish",
        "tcp://127.0.0.1:*",
    ]
    with command("serve", *places, "--grammar", EXAMPLES / "home-assistant" / "home.jsgf") as (server, found):
        publish, ingest, uri = found
        events = lipwise.subscribe(publish, ["status", "final"], timeout=PATIENCE)
        assert next(events).state == "ready"
        assert output("home-assistant/ask.py", uri, clip) == ["turn on the Kitchen light"]  # As it is listed.
        assert main(["send", ingest, "--json", "--fast", str(tmp_path / "absent.wav"), clip]) == 1
        assert json.loads(capsys.readouterr().out)["text"] == LIGHT
        server.terminate()
        finals = []
        while getattr(event := next(events), "state", "") != "stopped":
            finals += [(event.source, event.text)] if isinstance(event, lipwise.Final) else []
        assert finals == [("wyoming 127.0.0.1", LIGHT), (clip, LIGHT)]
        assert server.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("serve", "--wyoming URI"),
        ("serve --wyoming tcp://127.0.0.1:0 --require lips", "no pictures"),
        ("serve --ingest tcp://127.0.0.1:* --channel 1", "`channel` cannot apply"),
        ("run --replay a.wav --record kept", "cannot go with --replay"),
        ("send 5560", "no address"),
        ("send tcp://127.0.0.1:5560 --fast", "files"),
    ],
)
def test_a_wrong_command_line_is_named(line, cause, capsys):
    assert main(line.split()) == 1
    assert cause in capsys.readouterr().err
