"""Trains a background model for speaker verification from recordings of many speakers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from statistics import NormalDist

import msgspec
import numpy as np
import scipy.linalg
import soxr
from numpy.random import Generator
from sklearn.cluster import KMeans
from sklearn.utils.extmath import randomized_svd
from tqdm import tqdm

from lipwise.corpus.manifest import Row, read_manifest
from lipwise.errors import LipwiseError
from lipwise.features.voice import CEPSTRA, band_powers, cepstral_frames, speech_frames
from lipwise.media.files import read_sound
from lipwise.media.stream import SAMPLE_RATE, to_samples
from lipwise.models.mixtures import Mixtures
from lipwise.models.storage import check_destination
from lipwise.models.voices import LEAST_TO_VERIFY, ScoreCalibration, VoiceDescription, VoiceModel
from lipwise.models.voices.encoder import NO_EVIDENCE, Candidates, VoiceEncoder
from lipwise.models.voices.mixture import VoiceMixture, unit
from lipwise.models.voices.network import VoiceNetwork
from lipwise.models.voices.scores import Cohort
from lipwise.numeric import Floats
from lipwise.training.acoustic.gaussians import by_label, fit_mixtures
from lipwise.training.voices.channels import Channels, looped_excerpt
from lipwise.training.voices.trials import ENROL_SECONDS, TEST_SECONDS

DEFAULT_STEPS = 3000
HELD_OUT_EVERY = 12
FILES_PER_SPEAKER, SECONDS_PER_SPEAKER = 16, 160
SPEEDS = (0.8, 0.9, 1.0, 1.1, 1.2)
"""A recording played faster or slower counts as another speaker."""
COMPONENTS, NUISANCE_DIRECTIONS = 256, 12
GROUPS, GROUP_COMPONENTS = 8, 8
EMBEDDING_WIDTH, COHORT_SIZE = 320, 200
LEAST_SPEAKERS, LEAST_SECONDS = 20, 1
_MIXTURE_FRAMES = 100_000
_TESTS_PER_SPEAKER = 8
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


def _cohorts(speakers: Recordings, encoder: VoiceEncoder) -> tuple[Cohort, ...]:
    chosen = list(speakers.values())[:COHORT_SIZE]
    heard = (sum((encoder.hear(sound, enrolling=True) for sound in own[:2]), NO_EVIDENCE) for own in chosen)
    vectors = [encoder.vectors(evidence) for evidence in heard if evidence.seconds]
    return tuple(Cohort.of(np.array(branch)) for branch in zip(*vectors, strict=True))


def _impostor_scores(speakers: Recordings, model: VoiceModel) -> Floats:
    """Each speaker enrolled, against commands' worth of each of the others."""
    encoder, piece = model.encoder, to_samples(TEST_SECONDS)
    enrolled, tests, owners = [], [], []
    for owner, sounds in enumerate(speakers.values()):
        sound = np.concatenate(sounds)
        enrolled.append(encoder.vectors(encoder.hear(sound[: to_samples(ENROL_SECONDS)], enrolling=True)))
        for start in np.linspace(0, max(0, len(sound) - piece), _TESTS_PER_SPEAKER).astype(int):
            if (evidence := encoder.hear(sound[start : start + piece])).seconds >= LEAST_TO_VERIFY:
                tests.append(encoder.vectors(evidence))
                owners.append(owner)
    others = np.array(owners)[:, None] != np.arange(len(enrolled))
    return np.asarray(model.compare(model.place(tests), model.place(enrolled))[others])


def _calibrate(speakers: Recordings, model: VoiceModel) -> ScoreCalibration:
    impostors = _impostor_scores(speakers, model)
    scale = float(NormalDist().inv_cdf(0.99) / (np.quantile(impostors, 0.99) - impostors.mean()))
    offset = float(-scale * impostors.mean())
    disguised = [model.score_in_disguise(np.concatenate(sounds)) for sounds in speakers.values()]
    return ScoreCalibration(scale, offset, scale * float(np.quantile(disguised, 0.75)) + offset)


def fit_background(speakers: Recordings, steps: int = DEFAULT_STEPS, seed: int = 0) -> VoiceModel:
    """Every twelfth speaker, and at least five, is kept out of training to calibrate the scores."""
    speakers = {
        name: own for name, own in speakers.items() if sum(map(len, own)) >= to_samples(LEAST_SECONDS)
    }
    if len(speakers) < LEAST_SPEAKERS:
        raise LipwiseError(
            f"a background model needs {LEAST_SPEAKERS} speakers with {LEAST_SECONDS} s of speech each, "
            f"and hundreds to be good; there are {len(speakers)}"
        )
    every = min(HELD_OUT_EVERY, len(speakers) // 5)
    held_out = {name: speakers[name] for name in list(speakers)[::every]}
    training = {name: own for name, own in speakers.items() if name not in held_out}
    network = _fit_network(training, steps, np.random.default_rng(seed))
    rng = np.random.default_rng(seed + 1)
    powers = [[band_powers(sound) for sound in sounds] for sounds in training.values()]
    channels = Channels([own[0] for own in powers], rng)
    network = _fit_embedding(powers, network, channels, rng)
    encoder = VoiceEncoder(network, _fit_mixture(powers, network, channels, rng), Candidates())
    description = VoiceDescription(len(speakers), encoder.candidates, ScoreCalibration())
    model = VoiceModel(description, encoder, _cohorts(training, encoder))
    calibration = _calibrate(held_out, model)
    return replace(model, description=msgspec.structs.replace(description, calibration=calibration))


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
