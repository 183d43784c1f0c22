"""Fits all that a voice model does after its encoder. Voiceprints outlast a new fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.random import Generator
from sklearn.utils.extmath import randomized_svd

from lipwise.corpus.augment import NoiseMaker, mix
from lipwise.media.stream import to_samples
from lipwise.models.voices import LEAST_TO_VERIFY, VoiceModel
from lipwise.models.voices.encoder import Vectors, VoiceEncoder
from lipwise.models.voices.scores import Cohort, Cosines, contrasts
from lipwise.numeric import Floats
from lipwise.training.voices.trials import ENROL_SECONDS, TEST_SECONDS

COHORT_SIZE = 192
_DIRECTIONS = (150, 30)  # by branch
_TESTS_PER_SPEAKER = 8
_NOISY_TESTS, _SNRS = 3, (5, 15)
_STRANGERS_NAMED, _WITH_ENROLLED = 0.02, 50


@dataclass(frozen=True)
class BackgroundVoice:
    enrolment: Vectors
    tests: list[Vectors]
    in_noise: list[Vectors]


def hear_speaker(
    encoder: VoiceEncoder, sounds: Sequence[Floats], noises: NoiseMaker, rng: Generator
) -> BackgroundVoice:
    """As if enrolled on the start of the recordings, and then saying commands at their end."""

    def vectors(pieces: Iterable[Floats]) -> list[Vectors]:
        return [encoder.vectors(e) for e in map(encoder.hear, pieces) if e.seconds >= LEAST_TO_VERIFY]

    sound, length = np.concatenate(sounds), to_samples(TEST_SECONDS)
    ends = range(len(sound), min(length, len(sound)) - 1, -length)[:_TESTS_PER_SPEAKER]
    pieces = [sound[max(0, end - length) : end] for end in ends]
    noisy = (mix(piece, noises.draw(len(piece), rng), rng.uniform(*_SNRS)) for piece in pieces[:_NOISY_TESTS])
    enrolment = encoder.vectors(encoder.hear(sound[: to_samples(ENROL_SECONDS)], enrolling=True))
    return BackgroundVoice(enrolment, vectors(pieces), vectors(noisy))


def _cohort(voices: Sequence[BackgroundVoice], branch: int) -> Cohort:
    by_speaker = [np.array([each[branch] for each in (v.enrolment, *v.tests, *v.in_noise)]) for v in voices]
    changes = np.concatenate([own - own.mean(axis=0) for own in by_speaker])
    count = min(_DIRECTIONS[branch], len(changes) // 4)
    _, spreads, directions = randomized_svd(changes, count, random_state=0)
    enrolments = np.array([own[0] for own in by_speaker])
    space = Cohort(enrolments.mean(axis=0), directions, 1 - spreads[-1] / spreads, enrolments)
    return replace(space, members=space.whiten(enrolments))


def _least_contrast(voices: Sequence[BackgroundVoice], model: VoiceModel) -> float:
    """What few tests reach as strangers, when many of the other background speakers are enrolled."""
    members, tests = model.members, model.whiten(test for voice in voices for test in voice.tests)
    cosines, among = tests @ members.T, members @ members.T
    cosines[np.arange(len(tests)), np.repeat(np.arange(len(voices)), [len(v.tests) for v in voices])] = -1
    people = Cosines(among, among[:, :0]).neighbourhoods().diagonal()
    strangers = contrasts(Cosines(cosines, cosines[:, :0]), people)
    return round(float(np.quantile(strangers, 1 - _STRANGERS_NAMED / _WITH_ENROLLED)), 3)


def fit_cohort(model: VoiceModel, voices: Sequence[BackgroundVoice]) -> VoiceModel:
    model = replace(model, cohorts=tuple(_cohort(voices, branch) for branch in range(len(_DIRECTIONS))))
    description = msgspec.structs.replace(
        model.description, least_contrast=_least_contrast(voices, model), encoder_checksum=model.checksum
    )
    return replace(model, description=description)
