"""From a stream of sound to two vectors that describe its voice: the network's and the mixture's."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np

from lipwise.features.mfcc import HOP
from lipwise.features.voice import band_powers, cepstral_frames, speech_frames
from lipwise.media.stream import SAMPLE_RATE, Seconds, to_samples
from lipwise.models.voices.mixture import VoiceMixture, unit
from lipwise.models.voices.network import VoiceNetwork
from lipwise.numeric import Floats

STRETCH = to_samples(6)
"""Longer sound is judged in stretches of this length, whose evidence is summed."""
_LEAST_IN_STRETCH: Seconds = 0.2
_LOUDEST = 1e6  # Float files may pass full scale, but powers must stay finite.

Vectors = tuple[Floats, Floats]


class Candidates(msgspec.Struct, frozen=True):
    """The mixture is offered a frame every `hop` samples, and NmRMR keeps `r` of each `n`."""

    hop: Literal[16, 32, 40, 80, 160] = 80
    r: Annotated[int, msgspec.Meta(ge=1)] = 6
    n: Annotated[int, msgspec.Meta(ge=1)] = 10


@dataclass(frozen=True)
class Evidence:
    """Sums over speech, so that the evidence of several stretches adds up."""

    seconds: Seconds
    network: Floats
    mixture: Floats

    def __add__(self, other: Evidence) -> Evidence:
        return Evidence(
            self.seconds + other.seconds, self.network + other.network, self.mixture + other.mixture
        )


NO_EVIDENCE = Evidence(0.0, np.zeros(1, np.float32), np.zeros(1, np.float32))


@dataclass(frozen=True)
class VoiceEncoder:
    network: VoiceNetwork
    mixture: VoiceMixture
    candidates: Candidates

    def hear_stretch(self, sound: Floats, enrolling: bool) -> Evidence:
        hop, r, n = msgspec.structs.astuple(self.candidates)
        density = HOP // hop
        powers = band_powers(np.clip(np.nan_to_num(sound), -_LOUDEST, _LOUDEST), hop)
        speech = speech_frames(powers, hop)
        seconds = int(speech.sum()) * hop / SAMPLE_RATE
        if seconds < _LEAST_IN_STRETCH:
            return NO_EVIDENCE
        return Evidence(
            seconds,
            seconds * self.network.embed(powers[::density][speech[::density]]),
            self.mixture.deviations(cepstral_frames(powers, speech, hop), r, n, enrolling) / density,
        )

    def hear(self, sound: Floats, enrolling: bool = False) -> Evidence:
        hearing = VoiceStream(self, enrolling)
        hearing.push(sound)
        return hearing.evidence()

    def vectors(self, evidence: Evidence) -> Vectors:
        return unit(evidence.network), unit(self.mixture.embed(evidence.mixture))


class VoiceStream:
    """Gathers evidence from a stream. It holds at most one stretch of sound."""

    def __init__(self, encoder: VoiceEncoder, enrolling: bool = False) -> None:
        self._encoder, self._enrolling = encoder, enrolling
        self._sound = np.empty(STRETCH, np.float32)
        self._filled = 0
        self._past = NO_EVIDENCE

    def push(self, samples: Floats) -> None:
        while len(samples):
            taken, samples = samples[: STRETCH - self._filled], samples[STRETCH - self._filled :]
            self._sound[self._filled : self._filled + len(taken)] = taken
            self._filled += len(taken)
            if self._filled == STRETCH:
                self._past, self._filled = self.evidence(), 0

    def evidence(self) -> Evidence:
        return self._past + self._encoder.hear_stretch(self._sound[: self._filled], self._enrolling)
