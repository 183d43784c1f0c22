"""Trains a background model for speaker verification from recordings of many speakers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path

import numpy as np
import scipy.linalg
import soxr
from numpy.random import Generator
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd
from tqdm import tqdm

from lipwise.corpus.augment import NoiseMaker
from lipwise.corpus.manifest import Row, read_manifest
from lipwise.errors import LipwiseError
from lipwise.features.voice import CEPSTRA, band_powers, cepstral_frames, speech_frames
from lipwise.media.files import read_sound
from lipwise.media.stream import SAMPLE_RATE, to_samples
from lipwise.models.mixtures import Mixtures
from lipwise.models.storage import check_destination
from lipwise.models.voices import VoiceDescription, VoiceModel
from lipwise.models.voices.encoder import Candidates, VoiceEncoder
from lipwise.models.voices.mixture import VoiceMixture, unit
from lipwise.models.voices.network import VoiceNetwork
from lipwise.numeric import Floats
from lipwise.training.acoustic.gaussians import by_label, fit_mixtures
from lipwise.training.voices.channels import Channels, looped_excerpt
from lipwise.training.voices.cohort import COHORT_SIZE, fit_cohort, hear_speaker

DEFAULT_STEPS = 3000
FILES_PER_SPEAKER, SECONDS_PER_SPEAKER = 16, 160
SPEEDS = (0.8, 0.9, 1.0, 1.1, 1.2)
"""A recording played faster or slower counts as another speaker."""
COMPONENTS, NUISANCE_DIRECTIONS = 256, 12
GROUPS, GROUP_COMPONENTS = 8, 8
EMBEDDING_WIDTH = 320
LEAST_SPEAKERS, LEAST_SECONDS = 20, 1
_MIXTURE_FRAMES = 100_000
_RIDGE = 0.3  # of the mean variance within a speaker

Recordings = Mapping[str, Sequence[Floats]]
Powers = Sequence[Sequence[Floats]]
"""Band powers, by speaker and then by file."""


def read_speakers(rows: Sequence[Row]) -> Recordings:
    """A bounded sample of each speaker, spread over their files so as to meet each of their sessions."""
    paths: dict[str, list[Row]] = {}
    for row in rows:
        paths.setdefault(row.speaker, []).append(row)
    speakers = {}
    for speaker, own in tqdm(paths.items(), desc="reading", disable=None):
        chosen = np.unique(np.linspace(0, len(own) - 1, FILES_PER_SPEAKER).round().astype(int))
        length = to_samples(SECONDS_PER_SPEAKER / len(chosen))
        sounds = [read_sound(own[index].path)[:length].copy() for index in chosen]
        speakers[speaker] = [sound for sound in sounds if speech_frames(band_powers(sound)).any()]
    return speakers


def _speech_at(speed: float, sounds: Sequence[Floats]) -> Floats:
    played = (soxr.resample(sound, SAMPLE_RATE * speed, SAMPLE_RATE) for sound in sounds)
    return np.concatenate([powers[speech_frames(powers)] for powers in map(band_powers, played)])


def _fit_network(speakers: Recordings, steps: int, rng: Generator) -> VoiceNetwork:
    from lipwise.training.voices.network import train_network

    channels = Channels([band_powers(sound) for sounds in speakers.values() for sound in sounds[::4]], rng)
    voices = [_speech_at(speed, sounds) for sounds in speakers.values() for speed in SPEEDS]
    return train_network([voice for voice in voices if len(voice)], channels, steps, rng)


def _fit_embedding(powers: Powers, network: VoiceNetwork, channels: Channels, rng: Generator) -> VoiceNetwork:
    """Add a last layer that whitens what varies within a speaker (WCCN) and keeps the widest directions."""
    by_speaker = []
    for own in powers:
        speech = cycle([each[speech_frames(each)] for each in own])
        excerpts = [looped_excerpt(next(speech), 200, rng) for _ in range(max(6, len(own)))]
        excerpts[1::2] = map(channels.apply, excerpts[1::2])
        by_speaker.append(np.array([network.pool(excerpt) for excerpt in excerpts]))
    pooled = np.concatenate(by_speaker)
    centre, scale = pooled.mean(axis=0), 1 / (pooled.std(axis=0) + 1e-3)
    within = np.cov((np.concatenate([own - own.mean(axis=0) for own in by_speaker]) * scale).T)
    within += _RIDGE * np.diag(within).mean() * np.eye(len(within))
    directions = scipy.linalg.eigh(np.cov((pooled * scale).T), within)[1][:, -EMBEDDING_WIDTH:]
    weights = np.ascontiguousarray(scale[:, None] * directions, np.float32)
    return VoiceNetwork(network.arrays | {"embedding.weights": weights, "embedding.bias": -centre @ weights})


def _frames(powers: Floats) -> Floats:
    speech = speech_frames(powers)
    return cepstral_frames(powers, speech) if speech.any() else np.zeros((0, 2 * CEPSTRA), np.float32)


def _sample(frames: Floats, count: int, rng: Generator) -> Floats:
    return frames[rng.permutation(len(frames))[:count]]


def _fit_mixture(powers: Powers, network: VoiceNetwork, channels: Channels, rng: Generator) -> VoiceMixture:
    share = _MIXTURE_FRAMES // len(powers)
    frames = [_sample(np.concatenate([_frames(each) for each in own]), share, rng) for own in powers]
    embeddings = unit(np.array([network.embed(own[0][speech_frames(own[0])]) for own in powers]))
    group_of = KMeans(GROUPS, n_init=3, random_state=0).fit_predict(embeddings)
    groups = by_label(np.concatenate(frames), np.repeat(group_of, [len(own) for own in frames]), GROUPS)
    background = grow_mixtures([np.concatenate(frames)], COMPONENTS)
    plain = VoiceMixture(
        background, grow_mixtures(groups, GROUP_COMPONENTS), np.zeros((0, background.means.size), np.float32)
    )

    def vector(frames: Floats) -> Floats:
        return unit(plain.embed(plain.deviations(frames, 1, 1, enrolling=False)))

    changes = []
    for own in powers:
        # The first and last of a speaker's files are the likeliest to come from different days.
        sides = own[: len(own) // 4], own[len(own) - len(own) // 4 :]
        if len(own) >= 4:
            first, last = (vector(np.concatenate([_frames(each) for each in side])) for side in sides)
            changes.append(2 * (first - last))
        altered = (_frames(channels.apply(own[0])) for _ in range(2))
        changes += [vector(_frames(own[0])) - vector(each) for each in altered if len(each)]
    nuisance = randomized_svd(np.array(changes), NUISANCE_DIRECTIONS, random_state=0)[2]
    return replace(plain, nuisance=nuisance.astype(np.float32))


def grow_mixtures(groups: list[Floats], components: int) -> Mixtures:
    """A mixture for each group of frames, doubled until it has `components`, a power of two."""
    mixtures = fit_mixtures(groups, 1, passes=1)
    while (size := 2 * mixtures.weights.shape[1]) <= components:
        mixtures = fit_mixtures(groups, size, mixtures, passes=8 if size == components else 3)
    return mixtures


def fit_background(speakers: Recordings, steps: int = DEFAULT_STEPS, seed: int = 0) -> VoiceModel:
    """Speakers with too little speech are left out."""
    speakers = {
        name: own for name, own in speakers.items() if sum(map(len, own)) >= to_samples(LEAST_SECONDS)
    }
    if len(speakers) < LEAST_SPEAKERS:
        raise LipwiseError(
            f"a background model needs {LEAST_SPEAKERS} speakers with {LEAST_SECONDS} s of speech each, "
            f"and hundreds to be good; there are {len(speakers)}"
        )
    network = _fit_network(speakers, steps, np.random.default_rng(seed))
    rng = np.random.default_rng(seed + 1)
    powers = [[band_powers(sound) for sound in sounds] for sounds in speakers.values()]
    channels = Channels([own[0] for own in powers], rng)
    network = _fit_embedding(powers, network, channels, rng)
    encoder = VoiceEncoder(network, _fit_mixture(powers, network, channels, rng), Candidates())
    noises = NoiseMaker([sounds[0] for sounds in speakers.values()])
    voices = [hear_speaker(encoder, sounds, noises, rng) for sounds in list(speakers.values())[:COHORT_SIZE]]
    return fit_cohort(VoiceModel(VoiceDescription(len(speakers), encoder.candidates), encoder, ()), voices)


def train_background(
    manifest: str | Path, out: Path, steps: int = DEFAULT_STEPS, seed: int = 0
) -> VoiceModel:
    """Train on a manifest with `path` and `speaker`, and save the model in the folder `out`."""
    if find_spec("torch") is None:
        raise LipwiseError(
            'training a background model needs PyTorch: install Lipwise with the extra "recipes"'
        )
    if steps < 1:
        raise LipwiseError(f"steps must be 1 or more, not {steps}")
    check_destination(out, "voice model")
    fit_background(read_speakers(read_manifest(manifest, ["speaker"])), steps, seed).save(out)
    return VoiceModel.load(out)
