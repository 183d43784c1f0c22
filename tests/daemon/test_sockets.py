import asyncio
import json
import threading
import time
from contextlib import contextmanager

import pytest
import zmq
from rig import PATIENCE, until

from lipwise.cli.listen import readable
from lipwise.cli.main import main
from lipwise.daemon.transport import publisher as publishing
from lipwise.daemon.transport.keys import Keys
from lipwise.daemon.transport.publisher import Publisher
from lipwise.daemon.transport.sockets import bound, connected
from lipwise.daemon.transport.subscriber import subscribe, subscribe_async
from lipwise.errors import LipwiseError
from lipwise.events import Error, Final, Partial, Status

ANY_PORT = "tcp://127.0.0.1:*"


@contextmanager
def chattering(publisher):
    done = threading.Event()

    def chatter():
        while not done.wait(0.02):
            publisher.publish(Status(state="ready"))
            publisher.publish(Error(message="oops"))

    with publisher:
        thread = threading.Thread(target=chatter)
        thread.start()
        try:
            yield publisher.address
        finally:
            done.set()
            thread.join()


@pytest.fixture
def keys(tmp_path):
    assert main(["keygen", *(str(tmp_path / name) for name in ("server", "client", "stranger"))]) == 0
    return lambda own, trusted: Keys.load(tmp_path / f"{own}.key_secret", tmp_path / f"{trusted}.key")


@pytest.mark.parametrize("opener", [bound, connected])
@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0", "192.0.2.1", "127.0.0.1.example.invalid"])
def test_anything_but_loopback_needs_keys(opener, host, monkeypatch):
    monkeypatch.setattr(zmq, "Context", None)  # No socket may be made, even if the rule fails.
    with pytest.raises(LipwiseError, match="lipwise keygen"), opener(zmq.PUB, f"tcp://{host}:5556"):
        pass


@pytest.mark.parametrize(
    "address", ["5556", "localhost:5556", "tcp://localhost", "tcp://[::1]:70000", "ipc://"]
)
def test_a_malformed_address_is_explained(address):
    with pytest.raises(LipwiseError, match="write it like"):
        Publisher(address)


def test_only_a_client_with_a_trusted_key_gets_events(keys):
    with chattering(Publisher(ANY_PORT, keys("server", "client"))) as address:
        assert next(subscribe(address, "status", keys=keys("client", "server"), timeout=PATIENCE)).seq
        for refused in (None, keys("stranger", "server")):
            with pytest.raises(TimeoutError):
                next(subscribe(address, keys=refused, timeout=0.4))


def test_a_secret_key_is_private_and_never_replaced(keys, tmp_path, capsys):
    secret = tmp_path / "server.key_secret"
    before = secret.read_text()
    assert secret.stat().st_mode & 0o077 == 0
    assert main(["keygen", str(tmp_path / "server")]) == 1
    assert "exists already" in capsys.readouterr().err and secret.read_text() == before
    with pytest.raises(LipwiseError, match="no secret key"):
        Keys.load(tmp_path / "server.key", tmp_path)
    with pytest.raises(LipwiseError, match="not a key"):
        Keys.load(secret, __file__)


def test_an_ipc_address_replaces_neither_a_file_nor_a_running_daemon(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(LipwiseError, match="no socket"):
        Publisher("ipc://notes")
    assert (tmp_path / "notes").read_text() == "mine"
    with Publisher("ipc://events"), pytest.raises(LipwiseError, match="in use"):
        Publisher("ipc://events")


def test_asyncio_subscribers_get_their_topic_only():
    async def two(address):
        events = subscribe_async(address, "error", timeout=PATIENCE)
        return await anext(events), await anext(events)

    with chattering(Publisher(ANY_PORT)) as address:
        first, second = asyncio.run(two(address))
    assert (first.message, second.message, second.seq - first.seq) == ("oops", "oops", 2)


def test_a_stalled_subscriber_loses_events_and_sees_the_gap(monkeypatch):
    monkeypatch.setattr(publishing, "BACKLOG", 1000)
    with Publisher(ANY_PORT) as publisher, connected(zmq.SUB, publisher.address, rcvhwm=1) as stalled:
        stalled.subscribe("")
        until(publisher.has_new_subscriber)
        for _ in range(8000):
            publisher.publish(Error(message="x" * 4000))
        numbers = []
        while not numbers or numbers[-1] <= 8000:
            if not stalled.poll(50):
                publisher.publish(Error(message="after"))
                continue
            topic, body = stalled.recv_multipart()
            numbers.append(json.loads(body)["seq"])
    assert topic == b"error" and numbers[:3] == [1, 2, 3] and len(numbers) < 6000


def final(text, at=None):
    spoken = {"utterance": 1, "start": 0, "end": 1, "confidence": 1, "words": [], "audio_weight": 1}
    return Final(**spoken, text=text, intent=None, slots={}, alternatives=[], at=at)


def test_a_flood_of_partials_costs_a_stalled_subscriber_no_final(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Publisher("ipc://events") as publisher, connected(zmq.SUB, "ipc://events") as stalled:
        stalled.subscribe("")
        until(publisher.has_new_subscriber)
        for _ in range(400):
            for _ in range(50):
                publisher.publish(Partial(utterance=1, start=0, end=1, text="turn on", audio_weight=1))
            last = publisher.publish(final("turn on the light")).seq
        events = []
        while len(events) < last and stalled.poll(5000):
            events.append(json.loads(stalled.recv_multipart()[1]))
    assert [event["seq"] for event in events] == list(range(1, last + 1))
    assert sum(event["type"] == "final" for event in events) == 400


@pytest.mark.parametrize(("options", "first"), [({}, "new"), ({"max_age": None}, "old")])
def test_a_subscriber_drops_old_finals_and_says_so(options, first, caplog):
    with Publisher(ANY_PORT) as publisher:

        def speak():
            until(publisher.has_new_subscriber)
            publisher.publish(final("old", time.time() - 60))
            publisher.publish(final("new", time.time() + PATIENCE))

        threading.Thread(target=speak).start()
        assert next(subscribe(publisher.address, "final", timeout=PATIENCE, **options)).text == first
    assert ("dropped a final" in caplog.text) == (first == "new")


def test_listen_shows_gaps_hides_heartbeats_and_passes_no_control_codes():
    events = [Status(seq=1, state="ready"), Status(seq=2, state="ready"), Error(seq=6, message="a\033[2Jb")]
    assert list(readable(events)) == ["status   ready", "missed   3 events", "error    a [2Jb"]


def test_listen_names_the_source_once_there_are_several():
    ready, joined = Status(state="ready"), Status(state="connected", source="hall")
    assert list(readable([ready, joined, ready])) == ["status   ready", "status   [hall] connected"]
