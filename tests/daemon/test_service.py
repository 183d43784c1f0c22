import json
import os
import queue
import socket
import subprocess
import tempfile
import threading
import urllib.error
import urllib.request
from contextlib import suppress
from types import SimpleNamespace

import pytest
import zmq
from rig import LIPWISE, PATIENCE, Running, free_port

from lipwise.cli.main import main
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import warm_up
from lipwise.daemon.demo import SAMPLE
from lipwise.daemon.metrics import Metrics
from lipwise.daemon.service import Daemon
from lipwise.daemon.sources.source import Source
from lipwise.daemon.transport import control, web
from lipwise.daemon.transport.sockets import connected
from lipwise.errors import LipwiseError
from lipwise.events import Error, Final, Partial, Result, Status
from lipwise.media.files import read_sound
from lipwise.media.stream import Sound

COMMANDS = ["turn on the kitchen light", "set a timer for ten minutes", "play the next song"]


class Scripted(Source):
    def __init__(self):
        self.waiting, self.microphone, self._busy = queue.Queue(), "ok", False

    def say(self, start, end):
        self.waiting.put([Sound(read_sound(SAMPLE)[round(16_000 * start) : round(16_000 * end)])])
        self.waiting.join()

    def read(self, hurry):
        if self._busy:
            self.waiting.task_done()
        self._busy = False
        with suppress(queue.Empty):
            items, self._busy = self.waiting.get(timeout=0.02), True
            return items
        return []

    def now(self):
        return 2.3

    def states(self):
        return {"microphone": self.microphone}


@pytest.fixture(scope="module")
def engine():
    warm_up(engine := Engine.load(Config(heartbeat=0.1)))
    return engine


@pytest.fixture
def service(engine, monkeypatch):
    """A daemon in this process, on the default control address in a folder of its own."""
    events, source = [], Scripted()
    daemon = Daemon(engine, SimpleNamespace(publish=events.append, has_new_subscriber=bool))
    thread = threading.Thread(target=daemon.run, args=[[source]], daemon=True)

    def finals():
        return [event.text for event in events if isinstance(event, Final)]

    with tempfile.TemporaryDirectory() as runtime:
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        with control.serving(daemon, None, None) as address:
            thread.start()
            source.say(0, 0.1)
            yield SimpleNamespace(**locals())
            daemon.stop()
            thread.join(PATIENCE)


def test_nothing_is_heard_while_paused_and_time_runs_on(service, capsys):
    assert main(["ctl", "pause"]) == 0
    assert json.loads(capsys.readouterr().out)["state"] == "paused"
    service.source.say(0.1, 3.2)
    assert main(["ctl", "resume"]) == 0
    service.source.say(3.2, 7)
    (final,) = (event for event in service.events if isinstance(event, Result))
    assert final.text == COMMANDS[1] and final.end == pytest.approx(5.6, abs=0.2)
    states = [event.state for event in service.events if isinstance(event, Status)]
    assert list(dict.fromkeys(states)) == ["ready", "paused"] and states[-1] == "ready"


def test_a_bad_grammar_is_refused_and_a_good_one_takes_over(service, tmp_path, capsys):
    grammar = tmp_path / "mine.jsgf"
    grammar.write_text("#JSGF V1.0;\ngrammar mine;\npublic <a> = (play;\n")
    assert main(["ctl", "grammar", str(grammar)]) == 1
    assert "line 3" in capsys.readouterr().err
    service.source.say(0.1, 3.2)
    grammar.write_text("play the next song\n")
    assert main(["ctl", "grammar", str(grammar)]) == 0
    service.source.say(3.2, 13)
    assert service.finals() == [COMMANDS[0], COMMANDS[2]]


def test_every_malformed_request_gets_an_error_reply(service):
    requests = [b"", b"pause", b"\xff\xfe", b"[]", b"{}", b"[" * 100_000, b'{"command": "explode"}']
    requests += [
        b'{"command": "grammar"}',
        b'{"command": "grammar", "text": 7}',
        b'{"command": "pause", "x": 1}',
    ]
    requests += [b'{"command": "grammar", "path": "a\\u0000b"}', b'{"command": "grammar", "text": ""}']
    with connected(zmq.REQ, service.address, rcvtimeo=int(1000 * PATIENCE)) as client:
        for request in requests:
            client.send(request)
            reply = client.recv_json()
            assert reply["ok"] is False and reply["error"], request
    assert control.ask(control.AskStatus()).state == "ready"


def test_the_default_control_socket_is_private_and_not_taken_over(service, caplog):
    path = service.address.removeprefix("ipc://")
    folder = path.removesuffix("/control")
    assert os.lstat(path).st_mode & 0o077 == os.lstat(folder).st_mode & 0o077 == 0
    with control.serving(service.daemon, None, None) as second:
        assert second is None and "another daemon" in caplog.text
    assert control.ask(control.AskStatus()).state == "ready"
    os.chmod(folder, 0o777)  # noqa: PTH101
    with pytest.raises(LipwiseError, match="open to other users"):
        control.default_address()


def test_a_web_pages_post_is_not_taken_for_a_request_on_a_tcp_control_socket(service):
    with control.serving(service.daemon, "tcp://127.0.0.1:*", None) as address:
        # To ZeroMQ's oldest protocol, "P" is the length of an identity frame, and frames follow it.
        request = b'{"command": "pause"}'
        post = b"POST / HTTP/1.1\r\n\r\n".ljust(81) + b"\x01\x01" + bytes([len(request) + 1, 0]) + request
        with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), PATIENCE) as page:
            page.sendall(post)
            with suppress(ConnectionError):
                assert b"paused" not in b"".join(iter(lambda: page.recv(4096), b""))
        assert control.ask(control.AskStatus(), address).state == "ready"


def test_stopping_closes_the_open_utterance(service):
    service.source.say(0.1, 1.5)
    assert not any(isinstance(event, Result) for event in service.events)
    service.daemon.stop()
    service.thread.join(PATIENCE)
    assert isinstance(service.events[-2], Result) and service.events[-1].state == "stopped"


def test_metrics_and_health(service):
    with web.serving(Metrics(service.daemon).site, "127.0.0.1:0") as url:
        get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        service.source.say(0.1, 3.2)
        text = get(f"{url}/metrics").read().decode()
        for line in (
            "latency_seconds_count 1.0",
            "face_seen 0.0",
            "audio_weight 1.0",
            "cpu_share ",
            "healthy 1",
        ):
            assert f"\nlipwise_{line}" in text
        assert get(f"{url}/health").read() == b"ok\n"
        service.source.microphone = "lost"
        with pytest.raises(urllib.error.HTTPError) as refusal:
            get(f"{url}/health")
        assert (refusal.value.code, refusal.value.read()) == (503, b"microphone lost\n")


def test_ctl_says_when_no_daemon_answers():
    with pytest.raises(LipwiseError, match="is it running"):
        control.ask(control.Pause(), f"tcp://127.0.0.1:{free_port()}", timeout=0.1)


def test_a_replay_reports_a_bad_file_does_the_rest_and_tells_systemd(tmp_path):
    (tmp_path / "bad.wav").write_text("not sound")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{folder}/notify")
        env = {"NOTIFY_SOCKET": f"{folder}/notify"}
        with Running("--fast", "--replay", tmp_path / "bad.wav", SAMPLE, env=env) as daemon:
            assert daemon.finish(stop=False) == 1
            assert "Traceback" not in daemon.log
        assert systemd.recv(100) == b"READY=1"
    events = daemon.events
    assert (events[0].state, events[-1].state) == ("ready", "stopped")
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert [e.source for e in events if isinstance(e, Error)] == [str(tmp_path / "bad.wav")]
    assert [(e.source, e.text) for e in events if isinstance(e, Final)] == [
        (str(SAMPLE), c) for c in COMMANDS
    ]
    assert any(isinstance(event, Partial) for event in events)


def test_listen_prints_partials_and_then_the_final():
    address, spare = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
    with subprocess.Popen([*LIPWISE, "listen", address], stdout=subprocess.PIPE, text=True) as listener:
        try:
            addresses = ["--publish", address, "--control", spare]
            assert main(["run", *addresses, "--replay", str(SAMPLE), "--fast", "--wait-for-subscriber"]) == 0
            lines = list(iter(listener.stdout.readline, "status   stopped\n"))
        finally:
            listener.kill()
    assert lines[0] == "status   ready\n" and lines[1].startswith("partial")
    assert any(line.startswith(f"final    {COMMANDS[0]}") and '"room": "kitchen"' in line for line in lines)
