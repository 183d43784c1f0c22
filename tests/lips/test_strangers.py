"""The bundled lip network on a talker whom it never saw."""

from dataclasses import replace

import jiwer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import cut_up

from benchmarks.lips import views
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer, recognise
from lipwise.corpus.augment import mix
from lipwise.corpus.clips import read_clip
from lipwise.corpus.manifest import read_manifest
from lipwise.decoding.two_streams import TwoStreamScorer
from lipwise.media.files import read_sound
from lipwise.media.stream import Sound, shifted, to_samples


@pytest.fixture(scope="module")
def rows(shared):
    return read_manifest(shared / "corpora/grid/s1-dev.tsv", ["path"])[:24]


@pytest.fixture(scope="module")
def clips(rows):
    return [read_clip(row.path, row.words) for row in rows]


@pytest.fixture(scope="module")
def noisy(clips, shared):
    babble = read_sound(shared / "corpora/noise/dev/babble.opus")
    return [
        replace(c, sound=mix(c.sound, babble[9000 * i :][: len(c.sound)], 0)) for i, c in enumerate(clips)
    ]


@pytest.fixture(scope="module")
def engine(shared):
    return lambda **settings: Engine.load(Config(grammar=str(shared / "grammars/grid.jsgf"), **settings))


def late(clip, seconds):
    mouths = [shifted(mouth, to_samples(seconds)) for mouth in clip.mouths]
    return replace(clip, mouths=[mouth for mouth in mouths if 0 <= mouth.time < len(clip.sound)])


def dubbed(clips):
    return [replace(clip, mouths=other.mouths) for clip, other in zip(clips, clips[::-1], strict=True)]


def results(engine, clips):
    return [
        max(recognise(engine, c.items()), key=lambda event: event.confidence, default=None) for c in clips
    ]


def word_errors(engine, clips):
    return jiwer.wer(
        [" ".join(c.words) for c in clips], [r.text if r else "" for r in results(engine, clips)]
    )


def accepted(engine, clips):
    return sum(result.topic == "final" for result in results(engine, clips))


def test_pictures_are_of_use_but_open_no_camera(engine):
    assert (engine().watches, engine().opens_camera) == (True, False)
    assert not engine(streams="audio").watches
    assert engine(require=("lips",)).opens_camera


def test_lips_cut_the_errors_in_babble(engine, noisy):
    assert word_errors(engine(), noisy) < 0.8 * word_errors(engine(streams="audio"), noisy)


def test_late_lips_do_no_harm_at_first_and_help_once_their_delay_is_known(engine, noisy):
    delayed = [late(clip, 0.2) for clip in noisy]
    assert word_errors(engine(), delayed) < word_errors(engine(streams="audio"), noisy) + 0.03

    def errors_in_one_stream(listening):
        starts = np.cumsum([0, *(len(clip.sound) for clip in delayed)])
        items = [
            shifted(item, int(start))
            for clip, start in zip(delayed, starts, strict=False)
            for item in clip.items()
        ]
        heard = " ".join(event.text for event in recognise(listening, items))
        return jiwer.wer(" ".join(word for clip in noisy for word in clip.words), heard)

    by_both, by_ear = errors_in_one_stream(engine()), errors_in_one_stream(engine(streams="audio"))
    assert by_both < 0.9 * by_ear


def test_hindsight_mends_the_first_command_before_a_late_camera(engine, noisy, monkeypatch):
    delayed = [late(clip, 0.2) for clip in noisy]
    in_hindsight = word_errors(engine(), delayed)
    monkeypatch.setattr(TwoStreamScorer, "_misjudged", lambda _: False)
    assert in_hindsight < word_errors(engine(), delayed)


def test_hearing_again_repeats_no_result_and_no_partial(engine, clips):
    delayed, starts = [late(clip, 0.3) for clip in clips[:3]], [0, 48_000, 96_000]
    items = [shifted(item, start) for c, start in zip(delayed, starts, strict=True) for item in c.items()]
    events = list(recognise(engine(), items, partials=True))
    assert [len(event.words) for event in events if event.topic != "partial"] == [6, 6, 6]
    ends = [event.end for event in events if event.topic == "partial"]
    assert ends == sorted(ends)


def test_another_sentences_face_or_a_silent_one_does_not_overrule_clear_sound(engine, clips):
    by_ear = word_errors(engine(streams="audio"), clips)
    assert word_errors(engine(), dubbed(clips)) < by_ear + 0.03
    assert word_errors(engine(), [replace(c, mouths=views.still(c.mouths)) for c in clips]) < by_ear + 0.02


@pytest.mark.parametrize("delay", [-0.1, 0, 0.16, 0.4])
def test_the_cameras_delay_is_found_within_two_commands(engine, clips, delay):
    recognizer, clock = Recognizer(engine()), 0
    assert recognizer.camera_delay is None
    for clip in clips[:2]:
        for item in late(clip, delay).items():
            recognizer.push(shifted(item, clock))
        clock += len(clip.sound)
    assert recognizer.camera_delay == pytest.approx(delay, abs=0.03)


def test_requiring_lips_checks_a_strangers_words(engine, clips):
    checking, plain = engine(require=("lips",), threshold=0.2), engine(threshold=0.2)
    assert accepted(checking, [late(clip, 0.2) for clip in clips]) >= accepted(plain, clips) - 3 >= 10
    assert accepted(checking, dubbed(clips)) <= 3


@pytest.mark.parametrize("view", ["beside a silent face", "beside a talking face"])
def test_the_face_that_spoke_is_named_beside_a_larger_one(engine, rows, clips, view):
    mouths = views.filmed(rows[3].path, view, rows[2].path)
    (result,) = recognise(engine(require=("lips",), threshold=0.1), [*mouths, Sound(clips[3].sound)])
    assert result.topic == "final"
    assert 450 / 810 < result.face.left < result.face.left + result.face.width < 1
    assert 0.1 < result.face.width < 0.25


def test_no_face_is_named_for_a_voice_from_out_of_view(engine, clips):
    (result,) = recognise(engine(), replace(clips[1], mouths=views.still(clips[1].mouths)).items())
    assert result.face is None


@settings(max_examples=8)
@given(st.lists(st.integers(0, 47_000), max_size=80), st.sampled_from([-0.1, 0.3]), st.integers(0, 30))
def test_any_chunking_gives_the_same_events(engine, noisy, cuts, delay, joins):
    own = late(noisy[0], delay).mouths
    other = [replace(theirs, time=ours.time) for ours, theirs in zip(own, noisy[1].mouths, strict=False)]
    mouths = sorted(own + other[joins:], key=lambda mouth: mouth.time)
    whole = list(recognise(engine(), cut_up(noisy[0].sound, mouths, []), partials=True))
    assert whole
    assert list(recognise(engine(), cut_up(noisy[0].sound, mouths, cuts), partials=True)) == whole


def test_held_speech_does_not_outlive_an_abort(engine, clips):
    clip, recognizer = dubbed(clips)[1], Recognizer(engine(), partials=False)
    early = [mouth for mouth in clip.mouths if mouth.time < to_samples(1.5)]
    for item in [*early, Sound(clip.sound[: to_samples(1.5)])]:
        recognizer.push(item)
    (cut,) = recognizer.abort()
    assert cut.reason == "interrupted"
    later = recognizer.push(Sound(np.zeros(to_samples(2), np.float32))) + recognizer.finish()
    assert all(event.start > 1.2 for event in later)
