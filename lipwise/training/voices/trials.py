"""The speaker verification test: enrol on each speaker's first 20 s, score each test file's first 3 s."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipwise.corpus.manifest import read_manifest
from lipwise.errors import LipwiseError
from lipwise.media.files import read_sound
from lipwise.media.stream import Seconds, to_samples
from lipwise.models.voices import DEFAULT_THRESHOLD, LEAST_TO_VERIFY, VoiceModel, Voiceprint
from lipwise.models.voices.encoder import Vectors
from lipwise.models.voices.scores import DEPTH, Cosines
from lipwise.numeric import Flags, Floats, Ints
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


@dataclass(frozen=True)
class Encoded:
    """A protocol's sound as vectors. None stands for a test with too little speech."""

    enrolments: dict[str, Vectors]
    tests: list[tuple[str, Vectors | None]]

    @classmethod
    def of(cls, protocol: Protocol, model: VoiceModel) -> Encoded:
        heard = ((talker, model.encoder.hear(sound)) for talker, sound in protocol.tests)
        return cls(
            {name: _enroll(model, name, own).vectors for name, own in protocol.enrolments.items()},
            [(name, model.encoder.vectors(e) if e.seconds >= LEAST_TO_VERIFY else None) for name, e in heard],
        )


class Comparisons:
    """Every cosine of a protocol, from which follow the scores with any of its speakers enrolled."""

    def __init__(self, encoded: Encoded, model: VoiceModel) -> None:
        self._model, self.names = model, np.array(list(encoded.enrolments))
        self._talkers = [talker for talker, _ in encoded.tests]
        self._spoken = np.array([vectors is not None for _, vectors in encoded.tests])
        enrolled = model.whiten(encoded.enrolments.values())
        tests = model.whiten(vectors for _, vectors in encoded.tests if vectors)
        self._heard, self._people = (
            Cosines(voices @ enrolled.T, np.sort(voices @ model.members.T)[:, -DEPTH:])
            for voices in (tests, enrolled)
        )

    def scores(self, heard: Cosines, people: Cosines, threshold: float) -> Floats:
        return self._model.scores(heard, people.neighbourhoods().diagonal(), threshold)

    def together(self, chosen: Ints | None = None, threshold: float = DEFAULT_THRESHOLD) -> Trials:
        """With the speakers at these places enrolled, or else all."""
        chosen = np.arange(len(self.names)) if chosen is None else chosen
        scores = np.full((len(self._talkers), len(chosen)), -np.inf)
        people = Cosines(self._people.enrolled[np.ix_(chosen, chosen)], self._people.cohort[chosen])
        heard = Cosines(self._heard.enrolled[:, chosen], self._heard.cohort)
        scores[self._spoken] = self.scores(heard, people, threshold)
        return Trials(self.names[chosen].tolist(), self._talkers, scores)

    def alone(self) -> Trials:
        """With one enrolled at a time."""
        columns = [self.together(np.array([place])).scores for place in range(len(self.names))]
        return Trials(self.names.tolist(), self._talkers, np.hstack(columns))


def verification_trials(
    enrol_manifest: str | Path,
    test_manifest: str | Path,
    model: VoiceModel | None = None,
    threshold: float = DEFAULT_THRESHOLD,
) -> Trials:
    """The scores that `lipwise verify` gives with all of the enrolment manifest's speakers enrolled."""
    model = model or VoiceModel.load()
    encoded = Encoded.of(read_protocol(enrol_manifest, test_manifest), model)
    return Comparisons(encoded, model).together(threshold=threshold)
