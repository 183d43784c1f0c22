import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipwise.errors import LipwiseError
from lipwise.media.resample import Resampler


def tone(rate):
    return np.sin(2 * np.pi * 440 * np.arange(rate) / rate)


def through(resampler, pieces):
    return np.concatenate([*map(resampler.push, pieces), resampler.flush()])


@pytest.mark.parametrize("rate", [8_000, 16_000, 22_050, 44_100, 96_000])
def test_a_tone_keeps_its_level_phase_and_length(rate):
    resampler = Resampler(rate)
    for _ in range(2):
        sound = through(resampler, [tone(rate)])
        assert (sound.dtype, len(sound)) == (np.float32, 16_000)
        np.testing.assert_allclose(sound[500:-500], tone(16_000)[500:-500], atol=1e-3)


@given(st.lists(st.integers(0, 44_100), max_size=8))
def test_any_chunking_gives_the_same_sound(cuts):
    stereo = np.random.default_rng(0).uniform(-1, 1, (44_100, 2))
    stereo[:20_000, 1] = -stereo[:20_000, 0]
    whole = through(Resampler(44_100), [stereo])
    np.testing.assert_array_equal(through(Resampler(44_100), np.split(stereo, sorted(cuts))), whole)


@pytest.mark.parametrize(
    "samples",
    [
        np.array([0.5, -1], np.float32),
        np.array([[1, 0], [-1, -1]], float),
        np.array([2**14, -(2**15)], np.int16),
        np.array([[2**30] * 2, [-(2**31)] * 2], np.int32),
        np.array([192, 0], np.uint8),
    ],
)
def test_full_scale_is_one_and_the_input_is_left_alone(samples):
    before = samples.copy()
    assert Resampler(16_000).push(samples).tolist() == [0.5, -1]
    np.testing.assert_array_equal(samples, before)


@pytest.mark.parametrize(
    ("rate", "samples", "cause"),
    [
        (0, [0.0], "sample rate"),
        (16_000, [np.nan], "NaN"),
        (16_000, np.zeros((2, 2, 2)), "shape"),
        (16_000, np.zeros((2, 16_000)), "transpose"),
        (16_000, ["a"], "numbers"),
    ],
)
def test_bad_input_is_named(rate, samples, cause):
    with pytest.raises(LipwiseError, match=cause):
        Resampler(rate).push(samples)
