import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import zmq
from conftest import need
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rig import HAS_PULSEAUDIO, LIPWISE, PATIENCE, SoundServer, as_played, free_port, until
from serving import LIGHT, SAMPLE, default_engine, light, peak_memory, process, running, sample

from lipwise import Config, Error, Final, Keys, LipwiseError, Rejected, Status
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.daemon.ingest import sender as ingest_sender
from lipwise.daemon.ingest import server as ingest
from lipwise.daemon.ingest.messages import (
    LARGEST_MESSAGE,
    Block,
    Closed,
    Crop,
    End,
    Hello,
    Reply,
    Welcome,
    in_blocks,
)
from lipwise.daemon.ingest.sender import StreamLost, file_items, sending
from lipwise.daemon.sources import timeline
from lipwise.daemon.transport.keys import make_keys
from lipwise.daemon.transport.sockets import connected
from lipwise.media.files import read_media
from lipwise.media.stream import MOUTH_SHAPE, Gap, Mouth, Picture, Sound

ANY_PORT = "tcp://127.0.0.1:*"
HELLO = Hello(1, "odd", False)


@pytest.fixture(autouse=True)
def patient_senders(monkeypatch):
    monkeypatch.setattr(ingest_sender, "PATIENCE", PATIENCE)
    monkeypatch.setattr(ingest, "PATIENCE", PATIENCE)


@pytest.fixture(scope="module")
def service():
    with running(ingest.serving, ANY_PORT, None, 200) as found:
        yield found


def sent(address, items, source="good", keys=None):
    with sending(address, keys, source, live=False) as sender:
        return list(sender.send(items))


def works(address, keys=None):
    return [(r.topic, r.text) for r in sent(address, [Sound(light())], keys=keys)] == [("final", LIGHT)]


@contextmanager
def raw(address, *messages):
    with connected(zmq.DEALER, address, rcvtimeo=int(1000 * PATIENCE)) as socket:
        for message in messages:
            frames = message if isinstance(message, list) else [message]
            socket.send_multipart([f if isinstance(f, bytes) else msgspec.msgpack.encode(f) for f in frames])
        yield socket


def reply(socket):
    return msgspec.msgpack.decode(socket.recv(), type=Reply)


def closing(socket):
    while not isinstance(answer := reply(socket), Closed):
        pass
    return answer.problem


def test_streams_at_once_give_the_events_of_a_file_under_their_own_names(service):
    address, events = service
    cuts = {"whole": [], "even": range(480, len(sample()), 480), "ragged": [1, 7, 9000, 9001, 70000]}
    with ThreadPoolExecutor() as threads:
        streams = {name: map(Sound, np.split(sample(), at)) for name, at in cuts.items()}
        results = {name: threads.submit(sent, address, items, name) for name, items in streams.items()}
    for name, result in results.items():
        assert result.result() == list(recognise(default_engine(), read_media(SAMPLE), name))
        assert events.of(Final | Rejected, name) == result.result() != []
        assert [status.state for status in events.of(Status, name)] == ["connected", "disconnected"]


def test_a_gap_moves_the_clock(service):
    items = [Sound(light()), Gap(100_000), Sound(light())]
    results = sent(service[0], items)
    assert results == list(recognise(default_engine(), items, "good"))
    assert results[1].start - results[0].start == pytest.approx(3 + 6.25, abs=0.1)


def test_only_mouth_crops_are_sent_and_no_more_than_the_server_takes():
    crop = np.full(MOUTH_SHAPE, 7, np.uint8)
    mouths = [Mouth(time, crop, 0.9, ((0.1, 0.2),)) for time in (0, 10, 640, 600, 9000)]
    items = [
        Picture(0, np.full((480, 640), 9, np.uint8)),
        *mouths,
        Mouth(9640, None),
        Sound(np.zeros(10_000)),
    ]
    assert [(block.time, block.mouths) for block in in_blocks(items)] == [
        (0, [Crop(0, crop.tobytes(), 0.9), Crop(640, crop.tobytes(), 0.9)]),
        (8000, [Crop(9000, crop.tobytes(), 0.9), Crop(9640, None, 0.0)]),
    ]


def test_lips_reach_the_server(shared):
    clip = str(shared / "corpora/grid/s1/sgbc7s.mp4")
    engine = Engine.load(Config(grammar=str(shared / "grammars" / "grid.jsgf"), require=("lips",)))
    with running(ingest.serving, ANY_PORT, None, 2, engine=engine) as (address, _):
        seen, unseen = (
            sent(address, file_items(clip, sound=True, pictures=pictures, fast=True), clip)
            for pictures in (True, False)
        )
    assert seen == [msgspec.structs.replace(r, face=None) for r in recognise(engine, read_media(clip), clip)]
    assert [result.topic for result in seen] == ["final"]
    assert [result.reason for result in unseen] == ["no face"]


def floats(value, count=4000):
    return np.full(count, value, "<f4").tobytes()


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([b"\xc1"], "not a message"),
        ([{"type": "hello", "version": 2, "source": "a", "live": False}], "version"),
        ([Block(0, b"")], "no stream is open"),
        ([HELLO, [b"a", b"b"]], "one frame"),
        ([HELLO, HELLO], "one hello"),
        ([HELLO, Block(0, b"abc")], "32-bit"),
        ([HELLO, Block(0, floats(0, 8001))], "length"),
        ([HELLO, Block(0, floats(np.nan))], "NaN"),
        ([HELLO, Block(0, floats(3e38))], "full scale"),
        ([HELLO, Block(0, floats(0)), Block(5, floats(0))], "before the last"),
        ([HELLO, Block(2**62, b"")], "ahead of the server"),
        ([HELLO, Block(0, floats(0), [Crop(0, b"small", 1.0)])], "length"),
        ([HELLO, Block(0, floats(0), [Crop(9, None, 1.0), Crop(9, None, 1.0)])], "out of order"),
        ([HELLO, Block(0, floats(0), [Crop(10**9, None, 1.0)])], "outside its block"),
    ],
)
def test_a_faulty_sender_is_told_why_and_disturbs_no_other(service, messages, cause):
    def around_the_fault():
        yield Sound(light()[:20_000])
        with raw(service[0], *messages) as socket:
            assert cause in closing(socket)
        yield Sound(light()[20_000:])

    assert [result.text for result in sent(service[0], around_the_fault())] == [LIGHT]


def test_a_message_over_the_limit_is_never_read(service):
    with raw(service[0]) as socket, socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
        socket.send(bytes(LARGEST_MESSAGE + 1))
        assert monitor.poll(int(1000 * PATIENCE)) and not socket.poll(0)
        socket.disable_monitor()


def test_a_sender_that_dies_in_a_command_gives_no_final_and_frees_its_name(monkeypatch):
    monkeypatch.setattr(ingest, "PATIENCE", 0.5)
    engine = default_engine().parse_grammar("turn on the kitchen light [in ten minutes]")
    hello = Hello(1, "hall", True)
    with running(ingest.serving, ANY_PORT, None, 9, engine=engine) as (address, events):
        with raw(address, hello) as first:
            assert isinstance(reply(first), Welcome)
            with pytest.raises(StreamLost, match="another device"), sending(address, None, "hall", live=True):
                pass
            for block in in_blocks([Sound(light()[:40_000])]):
                first.send(msgspec.msgpack.encode(block))
            assert "no sound came" in closing(first)
        assert [(r.reason, r.text) for r in events.of(Final | Rejected)] == [("interrupted", LIGHT)]
        assert events.of(Error, "hall")
        with sending(address, None, "hall", live=True) as again:
            assert again.is_open


@pytest.mark.parametrize(("live", "reason"), [(True, "stale"), (False, None)])
def test_a_devices_sound_that_was_held_up_is_stale_and_a_files_is_not(monkeypatch, live, reason):
    first, *rest = in_blocks([Sound(light())])
    with (
        running(ingest.serving, ANY_PORT, None, 1) as (address, events),
        raw(address, Hello(1, "late", live), first) as socket,
    ):
        reply(socket), reply(socket)
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + 20, sleep=time.sleep)
        monkeypatch.setattr(ingest, "time", later)
        monkeypatch.setattr(timeline, "time", later)
        for message in (*rest, End()):
            socket.send(msgspec.msgpack.encode(message))
        assert closing(socket) is None
    result = events.of(Final | Rejected)[0]
    assert (getattr(result, "reason", None), result.text) == (reason, LIGHT)
    assert result.at < time.time() - 15 if live else result.at is None


def test_a_device_is_asked_to_open_a_camera_only_if_the_server_needs_one(service, monkeypatch):
    monkeypatch.setattr(Engine, "watches", True)
    for needed in (False, True):
        monkeypatch.setattr(Engine, "opens_camera", needed)
        with raw(service[0], Hello(1, f"device {needed}", True), End()) as socket:
            assert reply(socket) == Welcome(watches=needed, takes_mouths=True)


def test_a_device_that_gave_up_on_a_starting_server_does_not_block_its_own_name(monkeypatch):
    monkeypatch.setattr(ingest_sender, "PATIENCE", 0.3)
    monkeypatch.setattr(ingest, "OPENING_PATIENCE", 10 * PATIENCE)

    @contextmanager
    def slow_to_start(*arguments):
        with ingest.serving(*arguments) as address:
            with pytest.raises(StreamLost, match="no answer"), sending(address, None, "hall", live=True):
                pass
            yield address

    with running(slow_to_start, ANY_PORT, None, 9) as (_, events):
        until(lambda: [status.state for status in events.of(Status, "hall")] == ["connected", "disconnected"])
        assert not events.of(Error)


def test_streams_over_the_limit_are_refused_until_one_leaves():
    with running(ingest.serving, ANY_PORT, None, 1) as (address, events):
        with sending(address, None, "first", live=True), pytest.raises(StreamLost, match="full"):
            works(address)
        until(lambda: len(events.of(Status, "first")) == 2)
        assert works(address)


def test_a_stream_in_real_time_goes_ahead_of_hasty_ones(monkeypatch):
    turns, recognise_batch = [], ingest.Stream.push

    def slowly(stream, items):
        turns.append(stream.recognizer._reporter._source)
        time.sleep(0.002)
        return recognise_batch(stream, items)

    monkeypatch.setattr(ingest.Stream, "push", slowly)
    monkeypatch.setattr(ingest, "WORKERS", 1)
    monkeypatch.setattr(ingest._Client, "is_hasty", lambda client, now: client.hello.source == "hasty")
    blocks = list(in_blocks([Gap(64_000)]))
    with running(ingest.serving, ANY_PORT, None, 20) as (address, _), ExitStack() as stack:
        names = ["hasty"] * 10 + ["live"]
        sockets = [stack.enter_context(raw(address, Hello(1, name, False))) for name in names]
        for socket in sockets:
            reply(socket)
        for socket in sockets:
            socket.send(msgspec.msgpack.encode(blocks[-1]))
            socket.send(msgspec.msgpack.encode(End()))
        assert [closing(socket) for socket in sockets] == [None] * 11
    own = [turn for turn, name in enumerate(turns) if name == "live"]
    assert len(own) >= 8 and np.median(np.diff(own)) <= 2


def test_an_open_stream_takes_up_a_changed_grammar(tmp_path, caplog):
    caplog.set_level("INFO", "lipwise")
    grammar = tmp_path / "phrases.txt"
    grammar.write_text("open the pod bay doors\n")

    def items():
        yield from (Sound(light()), Gap(24_000))
        until(lambda: events.of(Rejected))
        grammar.write_text(LIGHT)
        until(lambda: "reloaded" in caplog.text)
        yield Sound(light())

    engine = Engine.load(Config(grammar=str(grammar)))
    with running(ingest.serving, ANY_PORT, None, 1, engine=engine) as (address, events):
        assert [result.topic for result in sent(address, items())] == ["rejected", "final"]


def test_off_loopback_needs_keys_and_with_keys_only_trusted_devices_get_in(tmp_path, monkeypatch):
    with pytest.raises(LipwiseError, match="CURVE"), running(ingest.serving, "tcp://0.0.0.0:*", None, 1):
        pass
    server, device, stranger = (make_keys(tmp_path / name) for name in ("server", "device", "stranger"))
    with running(ingest.serving, ANY_PORT, Keys.load(server[1], device[0]), 9) as (address, events):
        assert works(address, Keys.load(device[1], server[0]))
        monkeypatch.setattr(ingest_sender, "FIRST_PATIENCE", 0.5)
        for keys in (None, Keys.load(stranger[1], server[0])):
            with pytest.raises(StreamLost, match="no answer"):
                sent(address, [], "stranger", keys)
        assert not events.of(Status, "stranger")


def test_a_microphone_is_sent_to_a_server_that_comes_late_and_restarts():
    need(HAS_PULSEAUDIO, "needs PulseAudio")
    address = f"tcp://127.0.0.1:{free_port()}"
    line = [*LIPWISE, "send", address, "--microphone", "pulse", "--name", "hall"]
    with SoundServer() as room:
        room.start()
        with process(*line, env=os.environ | room.env) as device:
            for _ in range(2):
                with running(ingest.serving, address, None, 1) as (_, events):
                    until(lambda: "sending to" in device.stderr.readline())
                    room.play(as_played(sample()[:56_000]))
                    assert LIGHT in device.stdout.readline()
                    assert [event.text for event in events.of(Final, "hall")] == [LIGHT]
            device.terminate()
            assert device.wait(PATIENCE) == 0


times = st.integers(0, 9000) | st.integers(-(2**63), 2**64 - 1)
sounds = st.binary(max_size=40) | st.builds(
    lambda values, count: np.resize(np.array(values, "<f4"), count).tobytes(),
    st.lists(st.floats(width=32) | st.floats(-1e6, 1e6, width=32), min_size=1, max_size=5),
    st.integers(0, 8000),
)
crops = st.builds(Crop, times, st.none() | st.just(bytes(1280)) | st.binary(max_size=3), st.floats())
requests = st.one_of(
    st.builds(
        Block, st.sampled_from([0, 8000, 16000]) | times, sounds, st.just([]) | st.lists(crops, max_size=3)
    ),
    st.builds(Hello, st.integers(0, 2), st.text(max_size=9), st.booleans()),
).map(msgspec.msgpack.encode)


@st.composite
def damaged(draw):
    message = bytearray(draw(requests))
    message[draw(st.integers(0, min(len(message) - 1, 60)))] = draw(st.integers(0, 255))
    return bytes(message)


def test_fuzzed_messages_cost_little_memory_and_stop_nothing(service, caplog):
    odd = [b"\x81\xa1a" + b"\x91" * 200_000, b"\x81\xa1a\xdd\xff\xff\xff\xff", b"\xdf\xff\xff\xff\xff", b""]
    odd.append(b"\x82\xa4type\xa5block\xa6mouths\xdd\x7f\xff\xff\xff")

    @settings(max_examples=100, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(requests | damaged() | st.binary() | st.sampled_from(odd), max_size=3))
    def fuzz(messages):
        with raw(service[0], HELLO, *messages, End()) as socket:
            closing(socket)

    assert peak_memory(fuzz) < 100e6
    assert not [record for record in caplog.records if record.exc_info]
    assert works(service[0])
