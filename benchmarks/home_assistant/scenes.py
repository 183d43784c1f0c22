"""What a satellite hears, from the moment that it starts to listen."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwise.corpus.augment import excerpt, mix_by_peaks
from lipwise.evaluation.references import read_references
from lipwise.media.files import read_sound
from lipwise.media.stream import Decibels, Seconds, to_samples, to_seconds
from lipwise.numeric import Floats

TALK_BELOW: Decibels = 15
_HISS_BELOW: Decibels = 50


class Scene(NamedTuple):
    sound: Floats
    end: Seconds
    """Of the command's speech."""


def trimmed(speech: Floats) -> Floats:
    """From the first to the last sample within 40 dB of the loudest."""
    loud = np.flatnonzero(np.abs(speech) > 0.01 * np.abs(speech).max())
    return speech[loud[0] : loud[-1] + 1]


def readers(shared: Path, count: int = 30) -> list[Floats]:
    """Three recordings of each."""
    files: dict[str, list[Path]] = {}
    for reference in read_references(shared / "corpora/librispeech/voices-test.tsv"):
        files.setdefault(reference.row.speaker, []).append(reference.path)
    return [np.concatenate([read_sound(f) for f in paths[:3]]) for paths in list(files.values())[:count]]


def quiet(speech: Floats) -> Scene:
    sound = np.pad(speech, (to_samples(0.5), to_samples(2)))
    hiss = np.random.default_rng(0).standard_normal(len(sound), np.float32)
    return Scene(mix_by_peaks(sound, hiss, _HISS_BELOW), 0.5 + to_seconds(len(speech)))


def beside_talk(speech: Floats, talk: list[Floats], rng: np.random.Generator) -> Scene:
    """The command starts 3 s into one reader, who goes on for 2 s after it."""
    sound = np.pad(speech, (to_samples(3), to_samples(2)))
    reader = excerpt(talk[rng.integers(len(talk))], len(sound), rng)
    return Scene(mix_by_peaks(sound, reader, TALK_BELOW), 3 + to_seconds(len(speech)))
