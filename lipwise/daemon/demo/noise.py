"""What the page's slider adds to the sound."""

from functools import cache
from typing import Annotated, Literal

import msgspec
import numpy as np

from lipwise.corpus.augment import babble, change_speed, power
from lipwise.daemon.demo import SAMPLE
from lipwise.media.files import read_sound
from lipwise.media.stream import SAMPLE_RATE, Samples
from lipwise.numeric import Floats

NoiseKind = Literal["crowd", "television"]


class AddedNoise(msgspec.Struct, frozen=True):
    kind: NoiseKind = "crowd"
    level: Annotated[float, msgspec.Meta(ge=-90, le=0)] | None = None
    """Its mean power in dB relative to full scale, or None for off."""

    def mixed_into(self, samples: Floats, start: Samples) -> Floats:
        # A muted microphone must stay silent, or the noise would let the lips alone give commands.
        if self.level is None or not samples.any():
            return samples
        noise = noise_loop(self.kind).take(np.arange(start, start + len(samples)), mode="wrap")
        return samples + np.float32(10 ** (self.level / 20)) * noise


@cache
def noise_loop(kind: NoiseKind) -> Floats:
    """At unit power."""
    sound = _crowd() if kind == "crowd" else read_sound(SAMPLE.with_name("television.opus"))
    return np.asarray(sound / np.sqrt(power(sound)), np.float32)


def _crowd() -> Floats:
    """The sample backwards in many voices, so that it sounds like talk and holds no word."""
    backwards = read_sound(SAMPLE)[::-1].copy()
    voices = [change_speed(backwards, factor) for factor in (0.6, 0.7, 0.8, 0.9, 1.0, 1.1)]
    rng = np.random.default_rng(0)
    crowd = babble(voices, 20 * SAMPLE_RATE, 24, rng)
    return np.asarray(crowd / np.sqrt(power(crowd)) + 0.2 * rng.standard_normal(len(crowd)))
