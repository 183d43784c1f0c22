import json
import subprocess
import sys

import av
import jsonschema
import msgspec
import numpy as np
import pytest
import soundfile
import soxr
from serving import LIGHT, ROOT, SAMPLE, TIMER, light, sample

import lipwise
from lipwise.media.files import read_media
from lipwise.media.stream import Picture, Sound


@pytest.fixture
def home():
    return lipwise.Lipwise()


def test_transcribes_a_path_or_an_open_file(home):
    first, second, *_ = results = home.transcribe(SAMPLE)
    assert isinstance(first, lipwise.Final) and first.source == str(SAMPLE)
    assert (first.intent, first.slots, second.text) == (
        "switchLight",
        {"state": "on", "room": "kitchen"},
        TIMER,
    )
    with SAMPLE.open("rb") as file:
        assert [result.words for result in home.transcribe(file)] == [result.words for result in results]


def test_a_stream_gives_what_the_file_does(home):
    stream = home.stream(source=str(SAMPLE))
    assert list(stream.recognise(np.array_split(sample(), 77))) == home.transcribe(SAMPLE)
    assert stream.time == len(sample()) / 16000
    with pytest.raises(lipwise.LipwiseError, match="finished"):
        stream.hear(light())


def test_a_stream_takes_a_sound_cards_blocks_in_a_buffer_that_is_used_again(home):
    pcm = (soxr.resample(light(), 16000, 44100) * 32767).astype(np.int16)
    stream, buffer, events = home.stream(44100, partials=True), np.zeros((441, 2), np.int16), []
    for block in pcm.reshape(-1, 441):
        buffer[:, 0] = block
        events += stream.hear(buffer)
    *partials, final = events
    assert partials and all(isinstance(event, lipwise.Partial) for event in partials)
    assert isinstance(final, lipwise.Final) and final.text == LIGHT
    assert stream.finish() == []


def test_a_stream_sees_colour_pictures(shared):
    clip = shared / "corpora/grid/s1/sgbc7s.mp4"
    watchful = lipwise.Lipwise(shared / "grammars" / "grid.jsgf", require="lips")
    stream, events = watchful.stream(source=str(clip)), []
    for item in read_media(clip):
        if isinstance(item, Picture):
            stream.see(np.dstack([item.pixels] * 3), item.time / 16000)
        else:
            events += stream.hear(item.samples if isinstance(item, Sound) else np.zeros(item.length))
    events += stream.finish()
    assert events == watchful.transcribe(clip)
    assert [event.topic for event in events] == ["final"]


def test_a_stream_changes_its_grammar_pauses_and_breaks_off():
    stream = lipwise.Lipwise("home").stream()
    assert stream.set_grammar([LIGHT, "turn on the kitchen"], name="short") == []
    assert [(r.topic, r.grammar) for r in stream.hear(np.pad(light(), (0, 16000)))] == [("final", "short")]
    with pytest.raises(lipwise.LipwiseError):
        stream.set_grammar(["(unclosed"])
    assert stream.hear(light()[:26_000]) == []
    assert [r.reason for r in stream.set_grammar(None)] == ["interrupted"]
    assert stream.pause() + stream.hear(light()) + stream.resume() == []
    assert [(r.topic, r.grammar) for r in stream.hear(np.pad(light(), (0, 16000)))] == [("final", "home")]
    assert [r.reason for r in stream.hear(light()[:26_000]) + stream.abort()] == ["interrupted"]


def test_a_channel_can_be_picked_and_opposite_ones_do_not_cancel(home, tmp_path, caplog):
    timer = sample()[48_000:96_000]
    soundfile.write(file := tmp_path / "array.wav", np.stack([light(), timer], axis=1), 16000)
    assert [r.text for r in lipwise.Lipwise(channel=1).transcribe(file)] == [LIGHT]
    assert [r.text for r in lipwise.Lipwise(channel=[2]).stream().recognise([soundfile.read(file)[0]])] == [
        TIMER
    ]
    with pytest.raises(lipwise.LipwiseError, match="no channel 3"):
        lipwise.Lipwise(channel=3).transcribe(file)
    assert not caplog.text
    soundfile.write(file, np.stack([light(), -light()], axis=1), 16000)
    assert [(r.topic, r.text) for r in home.transcribe(file)] == [("final", LIGHT)]
    assert caplog.text.count("cancel") == 1


def test_keywords_override_a_settings_file(tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text("grammar: digits\nwake_phrase: turn on\n")
    wake, final = lipwise.Lipwise(["the kitchen light {what}"], config=file).stream().recognise([light()])
    assert (wake.topic, wake.text) == ("wake", "turn on")
    assert (final.topic, final.slots) == ("final", {"what": "light"})
    [other] = lipwise.Lipwise("lights", config=file, wake_phrase="").stream().recognise([light()])
    assert (other.topic, other.intent) == ("final", "switchLight")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda home: lipwise.Lipwise(threshold=2), "threshold"),
        (lambda home: lipwise.Lipwise(treshold=0.2), "treshold"),
        (lambda home: lipwise.Lipwise("turn on the light"), "no such grammar"),
        (lambda home: lipwise.Lipwise([]), "grammar"),
        (lambda home: home.transcribe("absent.wav"), "absent.wav"),
        (lambda home: home.stream(16), "sample rate"),
        (lambda home: home.stream().hear(np.zeros((2, 999))), "transpose"),
        (lambda home: home.stream().hear(np.array([np.nan])), "NaN"),
        (lambda home: home.stream().hear(b"\0\0"), "numbers"),
        (lambda home: home.stream().see(np.zeros((9, 9))), "uint8"),
        (lambda home: home.stream().see(None), "uint8"),
        (lambda home: home.stream().see(np.zeros((9, 9), np.uint8), 1.8e9), "first sample"),
    ],
)
def test_bad_input_is_named(home, call, cause):
    with pytest.raises(lipwise.LipwiseError, match=cause):
        call(home)


def test_a_film_with_no_sound_is_an_error_and_not_an_empty_result(home, tmp_path):
    with av.open(tmp_path / "silent.avi", "w") as file:
        track = file.add_stream("mpeg4", 25, width=64, height=64)
        frame = av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8))
        for packets in (track.encode(frame), track.encode()):
            file.mux(packets)
    with pytest.raises(lipwise.LipwiseError, match="no sound track"):
        home.transcribe(tmp_path / "silent.avi")


def test_every_public_name_exists_and_a_subscriber_loads_no_numerics():
    assert all(getattr(lipwise, name) for name in lipwise.__all__)
    code = (
        "import sys, lipwise; lipwise.subscribe, lipwise.Final; print({'numpy', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs" / "events.schema.json").read_text())
    assert published == lipwise.event_schema(), "run: python -m lipwise.schema > docs/events.schema.json"


def test_the_schema_fits_every_kind_of_event_and_no_broken_one(home):
    validator = jsonschema.Draft202012Validator(lipwise.event_schema())
    heard = home.stream(partials=True).recognise([light(), light()[::-1]])
    events = [*heard, lipwise.Status(state="ready"), lipwise.Error(message="no")]
    events.append(lipwise.Wake(start=0, end=1, text="hey computer", confidence=1))
    by_type = {event.topic: json.loads(msgspec.json.encode(event)) for event in events}
    assert set(by_type) == {"wake", "partial", "final", "rejected", "status", "error"}
    for event in by_type.values():
        validator.validate(event)
        assert not validator.is_valid(event | {"seq": "one"})
    assert not validator.is_valid(by_type["final"] | {"type": "rejected"})
