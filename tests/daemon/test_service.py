import json
import os
import queue
import socket
import subprocess
import tempfile
import threading
import urllib.error
import urllib.request
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pytest
import zmq
from rig import LIPWISE, PATIENCE, Running, free_port, until

from lipwise.cli.main import main
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise, warm_up
from lipwise.daemon.demo import SAMPLE
from lipwise.daemon.grammar_watch import GrammarWatch
from lipwise.daemon.metrics import Metrics
from lipwise.daemon.recording import Recordings
from lipwise.daemon.service import Service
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
        super().__init__()
        self.waiting, self.microphone, self._busy = queue.Queue(), "ok", False

    def say(self, start, end):
        self.waiting.put([Sound(read_sound(SAMPLE)[round(16_000 * start) : round(16_000 * end)])])
        self.waiting.join()

    def read(self):
        if self._busy:
            self.waiting.task_done()
        self._busy = False
        with suppress(queue.Empty):
            items, self._busy = self.waiting.get(timeout=0.02), True
            if isinstance(items, Exception):
                raise items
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
    daemon = Service(engine)
    daemon.sinks.append(events.append)
    GrammarWatch(daemon)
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
        control.ask(control.AskStatus())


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


CUTS = {
    "pause": lambda service: control.ask(control.Pause()),
    "grammar": lambda service: control.ask(control.SetGrammar(path="digits"), timeout=PATIENCE),
    "signal": lambda service: service.daemon.stop(),
    "read error": lambda service: service.source.waiting.put(LipwiseError("cannot read")),
}


@pytest.mark.parametrize("cut", CUTS)
def test_a_cut_utterance_is_interrupted_and_never_the_shorter_command(service, engine, cut):
    both = engine.parse_grammar("turn on the kitchen\nturn on the kitchen light")
    whole = next(recognise(both, [Sound(read_sound(SAMPLE)[:48_000])]))
    assert (whole.topic, whole.text) == ("final", COMMANDS[0])
    service.daemon.switch(both)
    service.source.say(0.1, whole.words[-1].start + 0.05)
    CUTS[cut](service)
    (result,) = until(lambda: [event for event in service.events if isinstance(event, Result)])
    assert (result.topic, result.reason) == ("rejected", "interrupted")
    assert result.text == "turn on the kitchen"


def test_a_pause_outlasts_a_restart_until_it_is_resumed(service, engine):
    address = f"tcp://127.0.0.1:{free_port()}"

    def restarted():
        with control.serving(again := Service(engine), address, None):
            return again.mode

    for request, mode in ((control.Pause(), "paused"), (control.Resume(), "ready")):
        with control.serving(service.daemon, address, None):
            control.ask(request, address)
        assert restarted() == mode


def test_a_pause_can_spare_the_priority_commands_if_there_are_any(service, capsys):
    assert main(["ctl", "pause", "--except-priority"]) == 1
    assert "no priority command" in capsys.readouterr().err
    service.daemon.switch(Engine.load(Config(grammar="home", priority=(COMMANDS[2],))))
    assert main(["ctl", "pause", "--except-priority"]) == 0
    status = json.loads(capsys.readouterr().out)
    assert (status["state"], status["grammar"]) == ("priority", "home")
    (session,) = service.daemon.sessions
    assert session.stream.recognizer._decoder.priority_only


def test_without_ipc_the_default_control_socket_is_a_port_with_a_private_key(service, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setattr(zmq, "has", lambda feature: feature != "ipc")
    with control.serving(service.daemon, None, None) as address:
        assert address.startswith("tcp://127.0.0.1:") and control.ask(control.Pause()).state == "paused"
        with pytest.raises(LipwiseError, match="no answer"):
            control.ask(control.Resume(), address, timeout=0.3)
    with pytest.raises(LipwiseError, match="no daemon"):
        control.ask(control.AskStatus())
    with pytest.raises(LipwiseError, match="no ipc"):
        control.ask(control.AskStatus(), "ipc://control")


def test_a_slow_compile_stops_no_heartbeat_and_a_refused_grammar_waits_for_a_change(
    service, tmp_path, monkeypatch
):
    grammar, readings, read = tmp_path / "mine.txt", [], Engine.read_grammar
    grammar.write_text("open the door\n")
    control.ask(control.SetGrammar(path=str(grammar)), timeout=PATIENCE)

    def beats(count):
        before = len(service.events)
        until(lambda: len(service.events) >= before + count)

    def slowly(engine, name):
        beats(2)
        readings.append(name)
        return read(engine, name)

    beats(5)
    monkeypatch.setattr(Engine, "read_grammar", slowly)
    grammar.write_text("open the @names.txt\n")
    until(lambda: any(isinstance(event, Error) for event in service.events))
    beats(10)
    assert len(readings) == 1
    (tmp_path / "names.txt").write_text("window\n")
    until(lambda: "window" in service.daemon.engine.grammar.words)


def test_enrolments_are_looked_for_while_it_runs(service, engine, monkeypatch):
    looked = threading.Event()
    monkeypatch.setattr(engine.speakers, "refresh", looked.set)
    assert looked.wait(PATIENCE)


@pytest.mark.parametrize(
    ("flags", "needed", "opened"), [([], False, False), (["--camera", "0"], False, True), ([], True, True)]
)
def test_run_opens_a_camera_only_if_it_is_named_or_needed(monkeypatch, flags, needed, opened):
    asked = []

    def capture(config, pictures):
        asked.append(pictures)
        return nullcontext(Source())

    monkeypatch.setattr(Engine, "watches", True)
    monkeypatch.setattr(Engine, "opens_camera", needed)
    monkeypatch.setattr("lipwise.core.recognizer.warm_up", lambda engine: None)
    monkeypatch.setattr("lipwise.daemon.sources.capture.LiveCapture", capture)
    assert main(["run", "--publish", "tcp://127.0.0.1:*", "--control", "tcp://127.0.0.1:*", *flags]) == 0
    assert asked == [opened]


def test_a_stopped_recording_shows_in_a_metric(engine, tmp_path):
    metrics = Metrics(Service(engine, recordings=(recordings := Recordings(tmp_path, 10**6))))
    assert b"lipwise_recording 1.0" in metrics.site("/metrics", None).body
    recordings.problem = "the disk is full"
    assert b"lipwise_recording 0.0" in metrics.site("/metrics", None).body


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
        assert 'lipwise_results_total{reason="stale",type="rejected"} 0.0' in text
        service.source.microphone = "muted"  # As a noise gate makes it between commands.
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
