import asyncio
import json
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import numpy as np
import pytest
import soxr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rig import PATIENCE, until
from serving import LIGHT, TIMER, default_engine, light, peak_memory, running, sample
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import read_event
from wyoming.info import Describe, Info
from wyoming.wake import Detect, Detection

from lipwise import Config, Error, LipwiseError, Rejected
from lipwise.core.engine import Engine
from lipwise.daemon.wyoming import server as wyoming
from lipwise.daemon.wyoming import wake

ANY_PORT = "tcp://127.0.0.1:0"


@pytest.fixture(scope="module")
def service():
    with running(wyoming.serving, ANY_PORT, "en") as found:
        yield found


def request(sound, rate=16000, width=2, channels=1, chunk=2048):
    sound = soxr.resample(sound, 16000, rate) if len(sound) else sound
    full = (np.repeat(sound, channels).astype(float) * 2**31).clip(-(2**31), 2**31 - 1).astype("<i4")
    top = full.view(np.uint8).reshape(-1, 4)[:, 4 - width :]
    pcm = (top ^ 128 if width == 1 else top).tobytes()
    chunks = [AudioChunk(rate, width, channels, pcm[at : at + chunk]) for at in range(0, len(pcm), chunk)]
    return [Transcribe(language="en"), AudioStart(rate, width, channels), *chunks, AudioStop()]


async def exchange(uri, parts, answers=1):
    """As Home Assistant does it: nothing is read until all is written."""
    async with AsyncClient.from_uri(uri, read_timeout=PATIENCE) as client:
        for part in parts:
            await client.write_event(part.event())
        return [await client.read_event() for _ in range(answers)]


def transcripts(uri, parts, answers=1):
    return [Transcript.from_event(event).text for event in asyncio.run(exchange(uri, parts, answers))]


def connect(uri):
    return socket.create_connection(("127.0.0.1", urlsplit(uri).port), PATIENCE)


def answers_to(uri, data):
    with connect(uri) as channel, channel.makefile("rb") as reader:
        answers = []
        with suppress(ConnectionError):
            channel.sendall(data)
            with suppress(OSError):
                channel.shutdown(socket.SHUT_WR)
            while event := read_event(reader):
                answers.append(event)
        return answers


def test_describes_one_installed_english_model(service):
    [event] = asyncio.run(exchange(service[0], [Describe()]))
    [program] = Info.from_event(event).asr
    assert not program.requires_external_vad
    assert program.installed and [(m.installed, m.languages) for m in program.models] == [(True, ["en"])]


@pytest.mark.parametrize(
    ("rate", "width", "channels", "chunk"),
    [(16000, 2, 1, 320), (8000, 2, 1, 2048), (22050, 1, 1, 999), (44100, 3, 2, 1001), (48000, 4, 6, 1 << 22)],
)
def test_takes_any_layout_cut_anywhere(service, rate, width, channels, chunk):
    assert transcripts(service[0], request(light(), rate, width, channels, chunk)) == [LIGHT]


def test_the_first_command_is_answered_at_once_and_alone(service):
    uri, _ = service
    assert transcripts(uri, request(sample())[:-1]) == [LIGHT]
    assert transcripts(uri, request(sample()) + request(np.zeros(9)), answers=2) == [LIGHT, ""]


def test_with_no_command_it_answers_at_its_time_limit(service):
    assert transcripts(service[0], request(np.zeros(11 * 16000))[:-1]) == [""]


def test_running_out_of_memory_gives_an_empty_transcript(service, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(wyoming, "Request", exhausted)
    assert transcripts(service[0], request(light())) == [""]


def test_a_rejection_and_silence_give_an_empty_transcript(service):
    uri, events = service
    events.clear()
    assert transcripts(uri, request(light()[::-1].copy())) == [""]
    assert events.of(Rejected, "wyoming 127.0.0.1")
    assert transcripts(uri, request(np.zeros(16000))) == [""]
    assert transcripts(uri, request(np.zeros(0))) == [""]
    assert transcripts(uri, [AudioStop()]) == [""]


@pytest.mark.parametrize("layout", [(0, 2, 1), (16000, 7, 1), (16000, 2, 0), (10**30, 2, 1), ("fast", 2, 1)])
def test_a_bad_layout_gives_an_empty_transcript_and_the_connection_goes_on(service, layout):
    uri, events = service
    events.clear()
    bad = [AudioStart(*layout), AudioChunk(*layout, b"\0" * 64), *request(light())[2:]]
    assert transcripts(uri, bad + request(light()), answers=2) == ["", LIGHT]
    assert len(events.of(Error)) == 1


def test_requests_at_once_do_not_mix_and_a_stalled_one_holds_up_none(service):
    uri, _ = service
    timer = sample()[3 * 16000 : 104000]
    written = default_engine().grammar.interpret(TIMER.split()).written or TIMER

    async def several():
        return await asyncio.gather(*(exchange(uri, request(sound)) for sound in (light(), timer) * 2))

    with connect(uri) as stalled:
        stalled.sendall(b'{"type": "audio-chunk", "payload_length": 1000}\nabc')
        assert [event.data["text"] for [event] in asyncio.run(several())] == [LIGHT, written] * 2


def test_a_client_that_never_reads_is_dropped(service):
    uri, _ = service
    with connect(uri) as deaf, pytest.raises(ConnectionError):
        for _ in range(1000):
            deaf.sendall(json.dumps({"type": "ping", "data": {"text": "x" * 500_000}}).encode() + b"\n")
    assert transcripts(uri, request(light())) == [LIGHT]


def test_a_length_over_the_limit_is_refused_unread(service):
    uri, _ = service
    start = b'{"type": "audio-start"}\n'
    with connect(uri) as channel, channel.makefile("rb") as reader:
        channel.sendall(start + b'{"type": "audio-chunk", "payload_length": 99999999999}\n')
        assert read_event(reader).data == {"text": ""}
        assert read_event(reader) is None


def test_connections_over_the_limit_are_closed(monkeypatch):
    monkeypatch.setattr(wyoming, "MOST_CONNECTIONS", 2)
    with running(wyoming.serving, ANY_PORT, "en") as (uri, events):
        with connect(uri), connect(uri), connect(uri) as third:
            assert third.recv(1) == b""
            assert "2 are open" in events.of(Error)[0].message
        assert until(lambda: answers_to(uri, b'{"type": "describe"}\n'))[0].type == "info"


values = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from([1, 2, 16000])
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)
data = values | st.dictionaries(st.sampled_from(["rate", "width", "channels", "text"]), values)
kinds = st.sampled_from(["describe", "ping", "transcribe", "audio-start", "audio-chunk", "audio-stop"])
layouts = st.fixed_dictionaries(
    {"rate": st.integers(0, 800_000), "width": st.integers(0, 5), "channels": st.integers(0, 70)}
)


@st.composite
def messages(draw):
    extra, payload = json.dumps(draw(layouts | data)).encode(), draw(st.binary(max_size=300))
    header = {"type": draw(kinds), "data_length": len(extra), "payload_length": len(payload)}
    header |= draw(
        st.dictionaries(st.sampled_from([*header, "data"]), data, max_size=draw(st.integers(0, 1)))
    )
    return json.dumps(header).encode() + b"\n" + extra + payload


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_fuzzed_events_cost_little_memory_and_stop_nothing(service, caplog):
    uri, _ = service
    odd = [b"[" * 100_000 + b"\n", b"x" * (2 << 20), b"\xff\n", b"POST / HTTP/1.1\r\n\r\n"]

    @settings(max_examples=100, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(messages() | messages() | st.binary() | st.sampled_from(odd), min_size=1, max_size=5))
    def fuzz(parts):
        assert {event.type for event in answers_to(uri, b"".join(parts))} <= {"info", "pong", "transcript"}

    assert peak_memory(fuzz) < 100e6
    assert not [record for record in caplog.records if record.exc_info]
    assert transcripts(uri, request(light())) == [LIGHT]


def test_follows_a_list_of_names_and_outlasts_a_bad_grammar(tmp_path):
    grammar, names = tmp_path / "lights.txt", tmp_path / "names.txt"
    grammar.write_text("the @names.txt\n")
    names.write_text("big espresso machine upstairs\n")
    engine = Engine.load(Config(grammar=str(grammar), wake_phrase="turn on"))
    with running(wyoming.serving, ANY_PORT, "en", engine=engine) as (uri, events):

        def said():
            return transcripts(uri, request(light()))[0].lower()

        assert said() != "the kitchen light"
        names.write_text("big espresso machine upstairs\nKitchen Light\n")
        until(lambda: said() == "the kitchen light")
        grammar.write_text("the (@names.txt\n")
        [error] = until(lambda: events.of(Error))
        assert "lights.txt" in error.message
        assert said() == "the kitchen light"


def test_a_unix_socket_replaces_no_file_and_no_other_server(tmp_path):
    uri, document = f"unix://{tmp_path}/s", tmp_path / "notes"
    document.write_text("mine")
    with running(wyoming.serving, uri, "en"):
        for taken in (uri, f"unix://{document}"):
            with pytest.raises(LipwiseError, match="in use"), running(wyoming.serving, taken, "en"):
                pass
        assert transcripts(uri, request(light())) == [LIGHT]
    assert document.read_text() == "mine" and not (tmp_path / "s").exists()


@pytest.mark.parametrize(
    "uri", ["10300", "tcp://:10300", "tcp://127.0.0.1", "tcp://127.0.0.1:99999", "unix://"]
)
def test_a_uri_must_name_where_to_listen(uri):
    with pytest.raises(LipwiseError, match="no Wyoming URI"), running(wyoming.serving, uri, "en"):
        pass


@pytest.fixture(scope="module")
def waking():
    engine = Engine.load(Config(grammar="home", wake_phrase=("Set a Timer", "hey workshop")))
    with running(wyoming.serving, ANY_PORT, "en", engine=engine) as (uri, _):
        yield uri


def detecting(sound, names=None):
    return [Detect(names), *request(sound)[1:]]


def test_each_wake_phrase_is_a_wake_word(service, waking):
    [program] = Info.from_event(*asyncio.run(exchange(waking, [Describe()]))).wake
    assert [(m.name, m.phrase) for m in program.models] == [
        ("set_a_timer", "Set a Timer"),
        ("hey_workshop", "hey workshop"),
    ]
    assert not Info.from_event(*asyncio.run(exchange(service[0], [Describe()]))).wake
    assert asyncio.run(exchange(service[0], detecting(light())))[0].type == "not-detected"


def test_one_stream_detects_again_and_again_with_no_time_limit(waking):
    sound = np.concatenate([sample(), np.zeros(16 * 16000), sample()])
    first, second = map(Detection.from_event, asyncio.run(exchange(waking, detecting(sound)[:-1], 2)))
    assert first.name == second.name == "set_a_timer"
    assert second.timestamp - first.timestamp == pytest.approx(len(sample()) / 16 + 16000, abs=100)


def test_only_the_wake_words_asked_for_count_and_a_command_needs_none(waking, monkeypatch):
    monkeypatch.setattr(wake, "_HANDOVER", 0)  # Nothing of an earlier test is passed on.
    parts = detecting(sample(), ["hey_workshop"]) + request(light())
    missed, transcript = asyncio.run(exchange(waking, parts, 2))
    assert (missed.type, transcript.data["text"]) == ("not-detected", LIGHT)


def test_what_was_heard_while_detecting_is_passed_on_to_the_next_request(monkeypatch):
    monkeypatch.setattr(wake, "_HANDOVER", PATIENCE)
    engine = Engine.load(Config(wake_phrase="turn on")).parse_grammar("the kitchen light")
    with running(wyoming.serving, ANY_PORT, "en", engine=engine) as (uri, _):
        [found] = asyncio.run(exchange(uri, detecting(light())))
        assert transcripts(uri, request(light())) == ["the kitchen light"]  # A client that goes back itself.
        cut = 16 * (Detection.from_event(found).timestamp + 450)
        assert transcripts(uri, request(light()[cut:])) == [""]
        assert asyncio.run(exchange(uri, detecting(light()[:cut])))[0].type == "detection"
        assert transcripts(uri, request(light()[cut:])) == ["the kitchen light"]
