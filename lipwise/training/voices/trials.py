"""The speaker verification test: enrol on each speaker's first 20 s, score each test file's first 3 s."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipwise.corpus.manifest import read_manifest
from lipwise.errors import LipwiseError
from lipwise.media.files import read_sound
from lipwise.media.stream import Seconds, to_samples
from lipwise.models.voices import (
    DEFAULT_THRESHOLD,
    LEAST_TO_VERIFY,
    Verifier,
    VoiceModel,
    Voiceprint,
)
from lipwise.numeric import Flags, Floats
from lipwise.training.voices.detection import equal_error_rate

ENROL_SECONDS: Seconds = 20.0
TEST_SECONDS: Seconds = 3.0


@dataclass(frozen=True)
class Trials:
    enrolled: Sequence[str]
    talkers: Sequence[str]
    """Who speaks in each test."""
    scores: Floats
    """(tests, enrolled). Minus infinity where a test had too little speech."""

    @property
    def is_true(self) -> Flags:
        return np.asarray(np.array(self.talkers)[:, None] == np.array(self.enrolled))

    @property
    def true_scores(self) -> Floats:
        return self.scores[self.is_true]

    @property
    def impostor_scores(self) -> Floats:
        return self.scores[~self.is_true]

    @property
    def equal_error_rate(self) -> float:
        return equal_error_rate(self.true_scores, self.impostor_scores)

    def false_accepts(self, threshold: float) -> float:
        return float(np.mean(self.impostor_scores >= threshold))

    def misses(self, threshold: float) -> float:
        return float(np.mean(self.true_scores < threshold))


@dataclass(frozen=True)
class Protocol:
    enrolments: dict[str, list[Floats]]
    tests: list[tuple[str, Floats]]

    def trials(self, scores: Floats) -> Trials:
        return Trials(list(self.enrolments), [talker for talker, _ in self.tests], scores)


def read_protocol(enrol_manifest: str | Path, *test_manifests: str | Path) -> Protocol:
    """The manifests need `path` and `speaker`. A test speaker who is not enrolled is an impostor."""
    enrolments: dict[str, list[Floats]] = {}
    for row in read_manifest(enrol_manifest, ["speaker"]):
        own = enrolments.setdefault(row.speaker, [])
        if (wanted := to_samples(ENROL_SECONDS) - sum(map(len, own))) > 0:
            own.append(read_sound(row.path)[:wanted].copy())
    rows = [row for manifest in test_manifests for row in read_manifest(manifest, ["speaker"])]
    return Protocol(
        enrolments, [(r.speaker, read_sound(r.path)[: to_samples(TEST_SECONDS)].copy()) for r in rows]
    )


def _enroll(model: VoiceModel, name: str, sounds: Sequence[Floats]) -> Voiceprint:
    try:
        return model.enroll(sounds)
    except LipwiseError as error:
        raise LipwiseError(f"speaker {name}: {error}") from None


def score_protocol(
    protocol: Protocol, model: VoiceModel, threshold: float = DEFAULT_THRESHOLD
) -> tuple[Trials, Trials]:
    """The trials with one person enrolled at a time, and with all enrolled together."""
    prints = {name: _enroll(model, name, own) for name, own in protocol.enrolments.items()}
    verifier = Verifier(model, prints, threshold)
    alone, together = np.full((2, len(protocol.tests), len(prints)), -np.inf)
    for row, (_, sound) in enumerate(protocol.tests):
        if (evidence := model.encoder.hear(sound)).seconds >= LEAST_TO_VERIFY:
            likeness = verifier.likeness(evidence)
            alone[row], together[row] = likeness - verifier.handicaps, verifier.scores(likeness)
    return protocol.trials(alone), protocol.trials(together)


def verification_trials(
    enrol_manifest: str | Path,
    test_manifest: str | Path,
    model: VoiceModel | None = None,
    threshold: float = DEFAULT_THRESHOLD,
) -> Trials:
    """The scores that `lipwise verify` gives with all of the enrolment manifest's speakers enrolled."""
    return score_protocol(
        read_protocol(enrol_manifest, test_manifest), model or VoiceModel.load(), threshold
    )[1]
