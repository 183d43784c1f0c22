"""Speaker verification: the background model, voiceprints, and calibrated scores against them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from lipwise.errors import LipwiseError
from lipwise.events import Speaker
from lipwise.media.stream import Seconds
from lipwise.models import storage
from lipwise.models.mixtures import Mixtures
from lipwise.models.storage import Arrays, prefixed, section
from lipwise.models.voice_encoder import NO_EVIDENCE, Candidates, Evidence, Hearing, Vectors, VoiceEncoder
from lipwise.models.voice_mixture import VoiceMixture, unit
from lipwise.models.voice_network import VoiceNetwork
from lipwise.numeric import Floats

BUNDLED = Path(__file__).parents[1] / "data/voices"
DEFAULT_THRESHOLD = 2.5
LEAST_TO_ENROL: Seconds = 5.0
LEAST_TO_VERIFY: Seconds = 0.4
_BRANCHES = ("network", "mixture")
_MIXTURE_PARTS = ("weights", "means", "variances")


class Calibration(msgspec.Struct, frozen=True):
    """Weighs the two branches so that held-out impostors score 0 on average, and 1% of them over 2.33."""

    weights: tuple[float, float] = (0.5, 0.5)
    offset: float = 0.0


class VoiceDescription(msgspec.Struct, frozen=True):
    speakers: int
    candidates: Candidates
    calibration: Calibration


@dataclass(frozen=True)
class Cohort:
    """Background voices, against which a vector's similarities are standardised (s-norm)."""

    centre: Floats
    members: Floats

    @classmethod
    def of(cls, vectors: Floats) -> "Cohort":
        return cls(vectors.mean(axis=0), unit(vectors - vectors.mean(axis=0)))

    def place(self, vectors: Floats) -> "Placed":
        centred = unit(vectors - self.centre)
        similarities = np.einsum("vd,md->vm", centred, self.members)
        return Placed(centred, similarities.mean(axis=1), similarities.std(axis=1) + 1e-6)


@dataclass(frozen=True)
class Placed:
    """Centred unit vectors, each with the mean and deviation of its cosines with a cohort."""

    vectors: Floats
    means: Floats
    deviations: Floats

    def compare(self, other: "Placed") -> Floats:
        """(own vectors, other's vectors)"""
        cosines = np.einsum("ad,bd->ab", self.vectors, other.vectors)
        ours = (cosines - self.means[:, None]) / self.deviations[:, None]
        return np.asarray(ours + (cosines - other.means) / other.deviations) / 2


@dataclass(frozen=True)
class Voiceprint:
    """Two vectors that describe a voice. They are averages over all its speech: no sound or word is left."""

    vectors: Vectors
    seconds: Seconds
    """Of speech, without pauses."""
    model_checksum: str

    def arrays(self) -> Arrays:
        return dict(zip(_BRANCHES, self.vectors, strict=True)) | {
            "seconds": np.array([self.seconds]),
            "model": np.frombuffer(self.model_checksum.encode(), np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Voiceprint":
        try:
            checksum = arrays["model"].tobytes().decode()
            return cls((arrays["network"], arrays["mixture"]), arrays["seconds"].item(), checksum)
        except (KeyError, ValueError) as error:
            raise LipwiseError(f"the voiceprint is incomplete ({error}): enrol again") from None


@dataclass(frozen=True)
class VoiceModel:
    description: VoiceDescription
    encoder: VoiceEncoder
    cohorts: tuple[Cohort, ...]
    checksum: str = ""
    """Voiceprints hold only for the model that made them. Empty until the model is saved and loaded."""

    @classmethod
    def load(cls, folder: Path | None = None) -> "VoiceModel":
        """The bundled model, unless given the folder of another."""
        description, stored, checksum = storage.load(folder or BUNDLED, VoiceDescription)
        arrays = {name: array.astype(np.float32) for name, array in stored.items()}
        background, groups = (
            Mixtures(*(arrays[f"{name}.{part}"] for part in _MIXTURE_PARTS))
            for name in ("background", "groups")
        )
        encoder = VoiceEncoder(
            VoiceNetwork(section(arrays, "layers")),
            VoiceMixture(background, groups, arrays["nuisance"]),
            description.candidates,
        )
        cohorts = (Cohort(arrays[f"{name}.centre"], unit(arrays[f"{name}.cohort"])) for name in _BRANCHES)
        return cls(description, encoder, tuple(cohorts), checksum)

    def save(self, folder: Path) -> None:
        mixture = self.encoder.mixture
        arrays = prefixed("layers", self.encoder.network.arrays) | {"nuisance": mixture.nuisance}
        arrays = {name: array.astype(np.float16) for name, array in arrays.items()}
        for name, mixtures in ("background", mixture.background), ("groups", mixture.groups):
            arrays |= {f"{name}.{part}": getattr(mixtures, part) for part in _MIXTURE_PARTS}
        for name, cohort in zip(_BRANCHES, self.cohorts, strict=True):
            scales = 127 / np.abs(cohort.members).max(axis=1, keepdims=True)
            arrays[f"{name}.cohort"] = np.round(cohort.members * scales).astype(np.int8)
            arrays[f"{name}.centre"] = cohort.centre
        storage.save(folder, self.description, arrays)

    def enroll(self, sounds: Iterable[Floats]) -> Voiceprint:
        """From 16 kHz recordings of one person saying anything."""
        evidence = sum((self.encoder.hear(sound, enrolling=True) for sound in sounds), NO_EVIDENCE)
        if evidence.seconds < LEAST_TO_ENROL:
            raise LipwiseError(
                f"too little speech to learn a voice: {evidence.seconds:.1f} s, "
                f"where it takes {LEAST_TO_ENROL:.0f} s and 20 s is better"
            )
        return Voiceprint(self.encoder.vectors(evidence), evidence.seconds, self.checksum)

    def place(self, voices: Iterable[Vectors]) -> list[Placed]:
        """For each branch."""
        by_branch = zip(*voices, strict=True)
        return [cohort.place(np.array(own)) for cohort, own in zip(self.cohorts, by_branch, strict=True)]


@dataclass(frozen=True)
class Verdict:
    speaker: Speaker
    scores: dict[str, float] = field(default_factory=dict)
    """By enrolled name. Empty when there was too little speech."""


def against_rivals(scores: Floats, threshold: float) -> Floats:
    """Lower each score by as much as the best of the others exceeds the threshold.

    A score then weighs a person against the likeliest alternative, be it a stranger or someone enrolled.
    The order stays, the best passes just when it did before, and no other passes.
    """
    runner_up, best = np.sort(np.append(scores, -np.inf))[-2:]
    return scores - np.maximum(np.where(scores == best, runner_up, best) - threshold, 0)


class Verifier:
    """Says which of the enrolled people spoke, if any."""

    def __init__(
        self, model: VoiceModel, prints: Mapping[str, Voiceprint], threshold: float = DEFAULT_THRESHOLD
    ) -> None:
        if stale := [name for name, voice in prints.items() if voice.model_checksum != model.checksum]:
            raise LipwiseError(
                f"{', '.join(stale)}: the voice was learnt with another voice model; enrol again"
            )
        self.model, self.threshold = model, threshold
        self._names = list(prints)
        self._enrolled = model.place(voice.vectors for voice in prints.values()) if prints else []

    def listen(self) -> "Listener":
        """For one utterance or file."""
        return Listener(self)

    def scores_alone(self, evidence: Evidence) -> Floats:
        """The score that each person would get if no one else were enrolled."""
        calibration, heard = (
            self.model.description.calibration,
            self.model.place([self.model.encoder.vectors(evidence)]),
        )
        branches = [test.compare(enrolled)[0] for test, enrolled in zip(heard, self._enrolled, strict=True)]
        return np.asarray(np.dot(calibration.weights, branches) + calibration.offset)

    def judge(self, evidence: Evidence) -> Verdict:
        if evidence.seconds < LEAST_TO_VERIFY:
            return Verdict(Speaker(None, None, "too little speech"))
        if not self._names:
            return Verdict(Speaker(None, None, "unknown voice"))
        values = against_rivals(self.scores_alone(evidence), self.threshold)
        scores = dict(zip(self._names, values.round(3).tolist(), strict=True))
        name = self._names[values.argmax()]
        if values.max() >= self.threshold:
            return Verdict(Speaker(name, scores[name]), scores)
        return Verdict(Speaker(None, scores[name], "unknown voice"), scores)


class Listener:
    """Takes 16 kHz sound in any chunks. Memory does not grow with its length."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._hearing = Hearing(verifier.model.encoder)

    def push(self, samples: Floats) -> None:
        self._hearing.push(samples)

    def verdict(self) -> Verdict:
        """On all the sound so far. More may be pushed afterwards."""
        return self._verifier.judge(self._hearing.evidence())
