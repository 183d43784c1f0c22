"""The noise and the channel that a recording is tested under. A file always gets the same noise."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Literal

import numpy as np
import soxr

from lipwise.config import Channels
from lipwise.corpus.augment import babble, excerpt, mix, mix_by_peaks
from lipwise.errors import LipwiseError
from lipwise.evaluation.references import Reference
from lipwise.media.files import read_media
from lipwise.media.stream import SAMPLE_RATE, Decibels, Samples, Seconds, Sound, to_samples
from lipwise.numeric import Floats

SnrDefinition = Literal["mean", "peak"]

NOISE_SECONDS: Seconds = 300
MOST_NOISE_FILES = 50
"""One kind of noise is at most this long, from this many files: it is sent to every worker."""
BABBLE_TALKERS = 8
MOST_TALKERS = 10
"""To be beside. They are few, so that each can go on for longer than a clip."""
TALK_BEFORE: Seconds = 3
TALK_AFTER: Seconds = 2
NARROW_RATE = 8000


@dataclass(frozen=True, eq=False)
class Noise:
    """White, unless it has sounds."""

    name: str = "white"
    sounds: Sequence[Floats] = ()
    voices: Sequence[Reference] = ()
    """Where each sound came from, if from a manifest."""
    talkers: int = 1

    def draw(self, length: Samples, reference: Reference, rng: np.random.Generator) -> Floats:
        if not self.sounds:
            return rng.standard_normal(length, np.float32)
        sounds = self._strangers_to(reference) if self.voices else self.sounds
        if self.talkers > 1:
            return babble(sounds, length, self.talkers, rng)
        # No gain brings digital silence to an SNR.
        for _ in range(100):
            if (noise := excerpt(sounds[int(rng.integers(len(sounds)))], length, rng)).any():
                return noise
        raise LipwiseError(f"{self.name}: the noise is mostly silence")

    def _strangers_to(self, reference: Reference) -> list[Floats]:
        """Other speakers if there are any, and never the file itself."""
        others = [(v, s) for v, s in zip(self.voices, self.sounds, strict=True) if v.path != reference.path]
        return [s for v, s in others if v.row.speaker != reference.row.speaker] or [s for _, s in others]


def read_opening(path: Path, length: Samples, channel: Channels = None) -> Floats:
    blocks: list[Floats] = []
    for item in read_media(path, pictures=False, channel=channel):
        blocks += [item.samples] if isinstance(item, Sound) else []
        if sum(map(len, blocks)) >= length:
            break
    if not blocks:
        raise LipwiseError(f"{path}: the file has no sound track")
    return np.concatenate(blocks)[:length]


def _noise_in(path: Path, length: Samples, channel: Channels = None) -> Floats:
    if not (sound := read_opening(path, length, channel)).any():
        raise LipwiseError(f"{path}: it holds no sound to use as noise")
    return sound


def recorded_noise(name: str, paths: Sequence[Path], most: int = MOST_NOISE_FILES) -> Noise:
    """Each test file gets a stretch of one of these."""
    paths = paths[:: -(-len(paths) // most)]
    return Noise(name, [_noise_in(path, to_samples(NOISE_SECONDS / len(paths))) for path in paths])


def spoken_noise(references: Sequence[Reference], channel: Channels = None) -> dict[str, Noise]:
    """`babble` and one competing `talker`, from as many of a manifest's speakers as will fit."""
    by_speaker: dict[str, list[Reference]] = {}
    for reference in sorted({r.name: r for r in references}.values(), key=lambda r: _number(r.name)):
        by_speaker.setdefault(reference.row.speaker, []).append(reference)
    in_turn = [reference for turn in zip_longest(*by_speaker.values()) for reference in turn if reference]
    voices, sounds = [], []
    for reference in in_turn[:MOST_NOISE_FILES]:
        with suppress(LipwiseError):  # It is reported when it is tested.
            sounds.append(_noise_in(reference.path, to_samples(NOISE_SECONDS / MOST_NOISE_FILES), channel))
            voices.append(reference)
    if len(sounds) < 2:
        raise LipwiseError("babble and talker are made from the manifest's other files, so it needs two")
    return {name: Noise(name, sounds, voices, n) for name, n in (("babble", BABBLE_TALKERS), ("talker", 1))}


def _number(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def own_generator(reference: Reference, seed: int) -> np.random.Generator:
    """The same for a file whatever the other files, their order and the workers."""
    return np.random.default_rng([seed, _number(reference.name)])


@dataclass(frozen=True)
class Condition:
    noise: Noise | None = None
    snr: Decibels = 0.0
    definition: SnrDefinition = "mean"
    narrow: bool = False
    """Through 8 kHz, after the noise is added."""
    seed: int = 0
    beside: bool = False
    """The noise is a talker, who starts before the clip and goes on after it."""

    @property
    def noise_name(self) -> str | None:
        return ("beside " if self.beside else "") + self.noise.name if self.noise else None

    @property
    def name(self) -> str:
        heard = f"{self.noise_name} at {self.snr:g} dB" if self.noise else "clean"
        return heard + (", 8 kHz" if self.narrow else "")

    @property
    def lead(self) -> Samples:
        """How far into the result of `apply` the clip starts."""
        return to_samples(TALK_BEFORE) if self.beside else 0

    def apply(self, sound: Floats, reference: Reference) -> Floats:
        if self.beside:
            sound = np.pad(sound, (self.lead, to_samples(TALK_AFTER)))
        if self.noise:
            noise = self.noise.draw(len(sound), reference, own_generator(reference, self.seed))
            sound = (mix_by_peaks if self.definition == "peak" else mix)(sound, noise, self.snr)
        if self.narrow:
            sound = soxr.resample(soxr.resample(sound, SAMPLE_RATE, NARROW_RATE), NARROW_RATE, SAMPLE_RATE)
        return sound
