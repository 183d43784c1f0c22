from pathlib import Path

import numpy as np
import pytest

import lipwise
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import Recognizer
from lipwise.media.files import read_sound
from lipwise.media.stream import Sound

SAMPLE = read_sound(Path(lipwise.__file__).parent / "data" / "sample.opus")


def finals(sound, live=False):
    recognizer = Recognizer(Engine.load(Config()), live=live)
    return [e.text for e in recognizer.push(Sound(sound)) + recognizer.finish() if e.topic == "final"]


def test_a_quiet_noisy_microphone_is_heard_as_a_file_is():
    noisy = SAMPLE / SAMPLE.std() + 0.3 * np.random.default_rng(0).standard_normal(len(SAMPLE), np.float32)
    assert finals(noisy * 7e-4, live=True) == finals(noisy * 7e-4) != []


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e20])
def test_a_wild_sample_does_not_end_the_hearing(value):
    sound = np.concatenate([SAMPLE[:4000], np.float32([value]), SAMPLE[:4000], SAMPLE])
    assert finals(sound)[-1] == finals(SAMPLE)[-1]
