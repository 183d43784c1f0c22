"""Commands as people say them: near misses, fillers, wake phrases, priority commands and other talk."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import cut_up

import lipwise
from lipwise.cli.main import main
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer, recognise
from lipwise.corpus.augment import loudest_block, mix_by_peaks
from lipwise.media.files import read_sound
from lipwise.media.stream import Sound, to_samples

SAMPLE = read_sound(Path(lipwise.__file__).parent / "data" / "sample.opus")
LIGHT, TIMER, SONG = "turn on the kitchen light", "set a timer for ten minutes", "play the next song"


def piece(start, end):
    return SAMPLE[to_samples(start) : to_samples(end)]


def pause(seconds):
    return np.zeros(to_samples(seconds), np.float32)


SAYS_LIGHT, SAYS_TIMER, CHAT, SAYS_SONG = (
    piece(0.5, 2.2),
    piece(3.5, 5.75),
    piece(7.0, 9.0),
    piece(10.3, 11.75),
)


def engine(grammar=None, **settings):
    loaded = Engine.load(Config(**settings))
    return loaded.parse_grammar(grammar) if grammar else loaded


def heard(parts, grammar=None, **settings):
    return list(
        recognise(engine(grammar, **settings), [Sound(np.concatenate([pause(0.3), *parts, pause(1)]))])
    )


def finals(events):
    return [event.text for event in events if event.topic == "final"]


@pytest.mark.parametrize(
    "grammar",
    [
        "turn off the kitchen light", "turn on the light", "turn on the kitchen", "on the kitchen light",
        "turn on the kitchen door", "turn on both the kitchen light", "turn on the big kitchen light",
    ],
)  # fmt: skip
def test_a_near_miss_is_rejected(grammar):
    events = heard([SAYS_LIGHT], grammar)
    assert events
    assert not finals(events)


@pytest.mark.parametrize(("gap", "expected"), [(0.1, []), (0.5, []), (1.2, [SONG])])
def test_the_speakers_own_words_just_before_count_against_a_command(gap, expected):
    assert finals(heard([CHAT, pause(gap), SAYS_SONG])) == expected


@pytest.mark.parametrize("gap", [0, 0.3, 1.5])
def test_two_commands_in_a_row_both_count(gap):
    assert finals(heard([SAYS_SONG, pause(gap), SAYS_LIGHT])) == [SONG, LIGHT]


def test_a_command_that_its_speaker_talked_on_from_does_not_count_with_a_later_one():
    assert finals(heard([SAYS_SONG[:-1200], CHAT[2400:], pause(0.95), SAYS_LIGHT])) == [LIGHT]


def test_reasons_are_true():
    assert {(e.reason, e.intent) for e in heard([CHAT])} == {("not in grammar", None)}
    assert [(e.reason, e.intent) for e in heard([SAYS_LIGHT], f"{LIGHT} in the morning")] == [
        ("incomplete", None)
    ]


def test_words_that_sound_the_same_share_the_confidence():
    (event,) = heard([SAYS_LIGHT], "turn on the kitchen (light | lite) {thing}")
    assert (event.reason, event.confidence) == ("low confidence", pytest.approx(0.5, abs=0.05))


def test_a_command_is_heard_beside_continuous_talk(shared):
    talk = read_sound(next((shared / "corpora/librispeech/untranscribed").glob("909-*")))
    for sound, text in (SAYS_LIGHT, LIGHT), (SAYS_TIMER, TIMER), (SAYS_SONG, SONG):
        sound = np.concatenate([pause(3), sound, pause(2)])
        assert finals(recognise(engine(), [Sound(mix_by_peaks(sound, np.resize(talk, len(sound)), 15))])) == [
            text
        ]


@pytest.mark.parametrize("decibels", [33, 60])
def test_a_bang_does_not_deafen_it(decibels):
    bang = np.random.default_rng(0).standard_normal(3200, np.float32) * np.geomspace(1, 1e-3, 3200, dtype="f")
    bang *= np.sqrt(loudest_block(SAYS_LIGHT) / loudest_block(bang) * 10 ** (decibels / 10))
    assert finals(heard([bang, pause(decibels / 100), SAYS_LIGHT])) == [LIGHT]


@pytest.mark.parametrize("sample", [1e6, 1e20, np.inf, np.nan])
def test_one_wild_sample_does_not_deafen_it(sample):
    assert finals(heard([np.array([sample], np.float32), pause(1.5), SAYS_LIGHT])) == [LIGHT]


def test_fillers_can_be_changed():
    assert finals(heard([SAYS_LIGHT], "the kitchen light", fillers=("Turn on",))) == ["the kitchen light"]
    assert not finals(heard([SAYS_LIGHT], "the kitchen light"))


@pytest.mark.parametrize(("gap", "expected"), [(0, [LIGHT]), (3, [LIGHT]), (4.5, [])])
def test_a_wake_phrase_is_published_and_keeps_it_open_for_a_while(gap, expected):
    events = heard(
        [SAYS_TIMER, pause(1), SAYS_SONG, pause(gap), SAYS_LIGHT], wake_phrase=("hey you", SONG), follow_up=4
    )
    assert [(e.topic, e.text) for e in events] == [("wake", SONG), *(("final", text) for text in expected)]


def test_a_wake_phrase_that_ends_with_the_sound_is_published():
    events = recognise(engine(wake_phrase=SONG), [Sound(SAYS_SONG[:-2400])])
    assert [(e.topic, e.text) for e in events] == [("wake", SONG)]


def test_a_stream_that_was_woken_elsewhere_stays_awake_through_a_pause():
    recognizer = Recognizer(engine(wake_phrase="hey you"), partials=False)
    recognizer.wake()
    recognizer.hear_only_priority(True)
    recognizer.hear_only_priority(False)
    assert finals(recognizer.push(Sound(SAYS_LIGHT)) + recognizer.finish()) == [LIGHT]


def test_a_priority_command_is_heard_within_talk_and_without_the_wake_phrase():
    events = heard([CHAT, SAYS_SONG, SAYS_SONG, CHAT], wake_phrase="hey you", priority=(SONG,))
    assert [(e.topic, e.text, e.intent) for e in events] == [("final", SONG, "nextTrack")] * 2


def test_a_priority_command_comes_once_and_cancels_the_command_that_it_cuts_into():
    assert finals(heard([SAYS_SONG], priority=(SONG,))) == [SONG]
    assert finals(heard([SAYS_LIGHT[:-1200], SAYS_SONG[800:]], priority=(SONG,))) == [SONG]


def test_a_priority_command_outlasts_a_pause_and_a_change_of_grammar_in_its_midst():
    first = engine(priority=("nextTrack",))
    recognizer = Recognizer(first, partials=False)
    events = recognizer.hear_only_priority(True) + recognizer.push(
        Sound(np.append(SAYS_LIGHT, SAYS_SONG[:12000]))
    )
    events += recognizer.switch(first.parse_grammar("yes\nno")) + recognizer.push(Sound(SAYS_SONG[12000:]))
    assert [(e.topic, e.text, e.intent) for e in events + recognizer.finish()] == [
        ("final", SONG, "nextTrack")
    ]


@settings(max_examples=8)
@given(st.lists(st.integers(0, len(SAMPLE)), max_size=60))
def test_any_chunking_gives_the_same_events_with_wake_and_priority(cuts):
    listening = engine(wake_phrase=LIGHT, priority=(SONG,))
    whole = list(recognise(listening, [Sound(SAMPLE)], partials=True))
    assert list(recognise(listening, cut_up(SAMPLE, [], cuts), partials=True)) == whole
    assert finals(whole) == [TIMER, SONG]


STILL_MISSED = {
    "move-y-forty-millimetres.john", "move-y-forty-millimetres.ljspeech", "start-the-conveyor.john",
    "bin-g-seventeen.john", "set-speed-to-two-hundred-percent.john",
    "turn-off-the-lights-in-ten-minutes.john",
    "turn-on-the-um-kitchen-light.john", "turn-on-the-um-kitchen-light.ljspeech",
}  # fmt: skip


@pytest.mark.parametrize("kind", ["exact", "near miss", "filler", "priority", "wake"])
def test_the_shared_cases(shared, capsys, kind):
    with (shared / "cases/cases.tsv").open() as table:
        rows = [
            row
            for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
            if row["kind"] == kind
        ]
    wrong = []
    for row in rows:
        path, grammar = (str(shared / "cases" / row[column]) for column in ("path", "grammar"))
        main(["transcribe", path, "--grammar", grammar, *shlex.split(row["options"]), "--json"])
        events = map(json.loads, capsys.readouterr().out.splitlines())
        texts = {event["text"] for event in events if event["type"] == "final"} or {"none"}
        wrong += [] if texts <= set(row["right"].split("|")) else [Path(path).stem]
    assert rows
    assert set(wrong) <= STILL_MISSED
