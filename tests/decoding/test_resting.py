"""No frames are scored where there is no speech."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import corpus, trained_model

import lipwise
from lipwise.config import FrameSelection
from lipwise.media.files import read_sound
from lipwise.media.stream import to_samples
from lipwise.models.model import Model
from lipwise.models.units import SILENCE

LIGHT = read_sound(Path(lipwise.__file__).parent / "data" / "sample.opus")[8000:35000]


def in_hiss(speech):
    sound = np.concatenate([np.zeros(to_samples(4), "f"), speech] * 2 + [np.zeros(to_samples(3), "f")])
    return sound + 0.05 * speech.std() * np.random.default_rng(0).standard_normal(len(sound), "f")


def rested(scores):
    return (scores[:, 1:] == scores[:, 1:2]).all(axis=1)


def test_steady_noise_is_not_scored_and_all_speech_in_it_is():
    model, sound = Model.load(), in_hiss(LIGHT)
    every, some = (
        model.acoustic_stream(FrameSelection(rest=rest)).push(sound, True).scores for rest in (False, True)
    )
    assert not rested(every).any()
    assert rested(some).mean() > 0.5
    assert not rested(some)[every.max(axis=1) > every[:, SILENCE] + 2].any()


def test_it_can_be_told_to_stop_resting():
    stream = Model.load().acoustic_stream(FrameSelection())
    stream.stop_resting(80)
    resting = rested(stream.push(in_hiss(LIGHT), True).scores)
    assert resting[:80].any()
    assert not resting[80:].any()


@pytest.mark.parametrize("words", [False, True])
@settings(max_examples=10)
@given(cuts=st.lists(st.integers(0, to_samples(13)), max_size=200))
def test_any_cutting_gives_the_same_scores(words, cuts):
    model = trained_model() if words else Model.load()
    sound = in_hiss(corpus(1, seed=5)[0].sound if words else LIGHT)
    whole, stream = (
        model.acoustic_stream(FrameSelection()).push(sound, True),
        model.acoustic_stream(FrameSelection()),
    )
    parts = [*map(stream.push, np.split(sound, sorted(cuts))), stream.push(sound[:0], True)]
    assert rested(whole.scores).any()
    np.testing.assert_array_equal(np.concatenate([part.scores for part in parts]), whole.scores)
    np.testing.assert_array_equal(np.concatenate([part.levels for part in parts]), whole.levels)
