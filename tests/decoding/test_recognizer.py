"""The bundled model on the bundled synthetic sample, and a trained model on a made-up language."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import cut_up, say, trained_model

import lipwise
from lipwise.config import Config, Endpoints, FrameSelection
from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer, recognise
from lipwise.errors import LipwiseError
from lipwise.lexicon.pronunciations import pronounce
from lipwise.media.files import read_sound
from lipwise.media.stream import Gap, Mouth, Sound, to_samples

SAMPLE = read_sound(Path(lipwise.__file__).parent / "data" / "sample.opus")
COMMANDS = ["turn on the kitchen light", "set a timer for ten minutes", "play the next song"]
FIRST = SAMPLE[: to_samples(3)]
CLIP = say(["drei", "ein", "fünf"], np.random.default_rng(9))
NOISE = np.random.default_rng(1).standard_normal(len(CLIP.sound), np.float32)


def finals(events):
    return [event.text for event in events if event.topic == "final"]


def heard(sound, grammar=None, **settings):
    engine = Engine.load(Config(**settings))
    return list(recognise(engine.parse_grammar(grammar) if grammar else engine, [Sound(sound)]))


@pytest.fixture(scope="module")
def bundled():
    return Engine.load(Config())


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    trained_model().save(folder)
    return lambda **settings: Engine.load(Config(model=str(folder), **settings))


def test_commands_are_accepted_and_other_talk_is_not(bundled):
    events = list(recognise(bundled, [Sound(SAMPLE)]))
    assert finals(events) == COMMANDS
    assert "rejected" in [event.topic for event in events]
    assert events[0].slots == {"state": "on", "room": "kitchen"}
    assert all(a.start < a.end <= b.start for a, b in zip(events[0].words, events[0].words[1:], strict=False))


def test_each_utterance_has_partials_and_then_one_result(bundled):
    events = list(recognise(bundled, [Sound(SAMPLE)], partials=True))
    utterances = [[event.topic for event in group] for _, group in groupby(events, lambda e: e.utterance)]
    assert len(utterances) == events[-1].utterance >= 4
    assert all(set(topics[:-1]) == {"partial"} and topics[-1] != "partial" for topics in utterances)


@settings(max_examples=10)
@given(st.lists(st.integers(0, len(SAMPLE)), max_size=60), st.sampled_from([(1, 3), (6, 10), (4, 4)]))
def test_any_chunking_gives_the_same_events(cuts, kept):
    engine = Engine.load(Config(frames=FrameSelection(r=kept[0], n=kept[1])))
    whole = list(recognise(engine, [Sound(SAMPLE)], partials=True))
    assert list(recognise(engine, cut_up(SAMPLE, [], cuts), partials=True)) == whole
    assert finals(whole) == COMMANDS


@given(st.lists(st.integers(0, len(NOISE)), max_size=80), st.integers(0, 20), st.integers(20, 50))
def test_any_chunking_gives_the_same_events_with_lips(made_up, cuts, first, lost):
    engine, sound = made_up(require=("lips",)), CLIP.sound + 0.3 * NOISE
    mouths = [Mouth(m.time, None) if lost <= i < lost + 3 else m for i, m in enumerate(CLIP.mouths)][first:]
    whole = list(recognise(engine, cut_up(sound, mouths, []), partials=True))
    assert whole
    assert list(recognise(engine, cut_up(sound, mouths, cuts), partials=True)) == whole


def test_a_file_after_another_equals_the_file_alone(made_up):
    alone, engine = list(recognise(made_up(), CLIP.items())), made_up()
    list(recognise(engine, say(["zwei"], np.random.default_rng(2)).items()))
    assert list(recognise(engine, CLIP.items())) == alone
    assert finals(alone) == ["drei ein fünf"]


@pytest.mark.parametrize("rate", [16000, 8000])
def test_speech_may_fill_a_file_to_its_ends(rate):
    result = heard(FIRST)[0]
    trimmed = FIRST[to_samples(result.start) : to_samples(result.end)]
    assert finals(heard(soxr.resample(soxr.resample(trimmed, 16000, rate), rate, 16000))) == COMMANDS[:1]


def test_a_pause_within_a_command_does_not_split_it():
    split = to_samples(heard(FIRST)[0].words[3].start)
    assert finals(heard(np.insert(FIRST, split, np.zeros(to_samples(0.6))))) == COMMANDS[:1]


@pytest.mark.parametrize(
    "grammar", ["stop", "light", "turn on the garage door", "turn on the kitchen light now please"]
)
def test_a_grammar_of_one_phrase_can_say_no(grammar):
    events = heard(FIRST, grammar)
    assert events
    assert not finals(events)


def test_silence_and_noise_give_no_commands():
    assert not heard(np.zeros(to_samples(5), np.float32))
    assert not finals(heard(np.tile(0.1 * NOISE, 5)))
    assert not heard(np.zeros(0, np.float32))


def test_the_wake_phrase_is_needed_and_left_out_of_the_text():
    assert finals(heard(FIRST, "the kitchen light", wake_phrase="Turn on,")) == ["the kitchen light"]
    assert not finals(heard(FIRST, wake_phrase="hey computer"))


def test_the_users_pronunciations_come_first():
    grammar = "turn on the xq light"
    assert not finals(heard(FIRST, grammar))
    assert finals(heard(FIRST, grammar, pronunciations={"XQ": "k ih1 ch ah0 n"})) == [grammar]
    with pytest.raises(LipwiseError, match="pronunciation of 'xq'"):
        heard(FIRST, grammar, pronunciations={"xq": "kitchen"})


def test_unknown_words_are_sounded_out_and_other_alphabets_are_named():
    assert pronounce(["lipwise"])["lipwise"] == [("L", "IH", "P", "W", "AY", "Z")]
    with pytest.raises(LipwiseError, match="lacks these words: свет"):
        heard(FIRST, "свет")


def test_an_endless_utterance_is_cut_off():
    assert heard(FIRST, endpoints=Endpoints(longest_utterance=1))[0].reason == "too long"


def test_switching_the_grammar_keeps_the_clock(bundled):
    recognizer = Recognizer(bundled.parse_grammar("stop"), partials=False)
    assert not finals(recognizer.push(Sound(FIRST)) + recognizer.switch(bundled))
    events = recognizer.push(Sound(SAMPLE[len(FIRST) :])) + recognizer.finish()
    assert finals(events) == COMMANDS[1:]
    assert next(event for event in events if event.topic == "final").start > 3


def test_the_lips_take_over_in_noise(made_up):
    (quiet,) = recognise(made_up(), CLIP.items())
    (loud,) = recognise(made_up(), replace(CLIP, sound=CLIP.sound + 0.5 * NOISE).items())
    assert quiet.text == loud.text == "drei ein fünf"
    assert loud.audio_weight < quiet.audio_weight


def test_it_decodes_the_stream_that_it_has(made_up):
    (by_eye,) = recognise(made_up(), [*CLIP.mouths, Gap(len(CLIP.sound))])
    (by_ear,) = recognise(made_up(), [*(Mouth(m.time, None) for m in CLIP.mouths), Sound(CLIP.sound)])
    assert (by_eye.text, by_eye.audio_weight) == ("drei ein fünf", 0)
    assert (by_ear.text, by_ear.audio_weight) == ("drei ein fünf", 1)


def test_a_frozen_picture_is_not_trusted(made_up):
    frozen = [replace(CLIP.mouths[0], time=mouth.time) for mouth in CLIP.mouths]
    assert list(recognise(made_up(), [*frozen, Sound(CLIP.sound)])) == list(
        recognise(made_up(), [Sound(CLIP.sound)])
    )


def test_a_camera_that_freezes_after_one_command_does_not_cost_the_next(made_up):
    frozen = [replace(CLIP.mouths[-1], time=len(CLIP.sound) + mouth.time) for mouth in CLIP.mouths]
    engine = made_up(endpoints=Endpoints(extendable=0.3))
    first, second = recognise(engine, [*CLIP.mouths, *frozen, Sound(np.tile(CLIP.sound, 2))])
    assert finals([first, second]) == ["drei ein fünf"] * 2
    assert first.audio_weight < second.audio_weight == 1


@pytest.mark.parametrize("silence", [Gap(len(NOISE)), Sound(0 * NOISE), Sound(5e-4 * NOISE)])
@pytest.mark.parametrize(("streams", "expected"), [("both", []), ("video", ["drei ein fünf"])])
def test_live_lips_alone_command_only_when_asked_to(made_up, silence, streams, expected):
    recognizer = Recognizer(made_up(streams=streams, audio_weight=0.0, threshold=0.0), live=True)
    events = [event for item in [*CLIP.mouths, silence] for event in recognizer.push(item)]
    assert finals(events + recognizer.finish()) == expected


@pytest.mark.parametrize(
    ("mouths", "reason"),
    [
        (CLIP.mouths, None),
        ([], "no face"),
        ([replace(CLIP.mouths[0], time=mouth.time) for mouth in CLIP.mouths], "mouth still"),
        (say(["zwei", "zwei", "ein"], np.random.default_rng(9)).mouths, "lips disagree"),
    ],
)
def test_requiring_lips_names_what_is_wrong(made_up, mouths, reason):
    (result,) = recognise(made_up(require=("lips",), streams="audio"), [*mouths, Sound(CLIP.sound)])
    assert getattr(result, "reason", None) == reason
