"""Speaker verification: the background model, voiceprints, and calibrated scores against them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from lipwise.errors import LipwiseError
from lipwise.events import Speaker
from lipwise.media.stream import SAMPLE_RATE, Seconds, to_samples
from lipwise.models import storage
from lipwise.models.mixtures import Mixtures
from lipwise.models.storage import Arrays, prefixed, section
from lipwise.models.voices.encoder import (
    NO_EVIDENCE,
    Candidates,
    Evidence,
    Vectors,
    VoiceEncoder,
    VoiceStream,
)
from lipwise.models.voices.mixture import VoiceMixture, unit
from lipwise.models.voices.network import VoiceNetwork
from lipwise.models.voices.scores import Cohort, Placed, against_rivals
from lipwise.numeric import Floats

BUNDLED = Path(__file__).parents[2] / "data/voices"
DEFAULT_THRESHOLD = 2.5
LEAST_TO_ENROL: Seconds = 5.0
LEAST_TO_VERIFY: Seconds = 0.4
_BRANCHES = ("network", "mixture")
_BRANCH_WEIGHTS = (0.7, 0.3)  # The mixture is the more easily swayed by a shared microphone or shared words.
_DISGUISE_SPEEDS = (0.85, 1.15)
_DISGUISE_SAMPLE = to_samples(20)
_HANDICAP_HALVED_BY = 4  # other enrolled people
_MIXTURE_PARTS = ("weights", "means", "variances")


class ScoreCalibration(msgspec.Struct, frozen=True):
    """Maps scores so that held-out impostors get 0 on average, and 1% of them get over 2.33."""

    scale: float = 1.0
    offset: float = 0.0
    usual_in_disguise: float = 0.0
    """The `score_in_disguise` that three held-out speakers in four stay below."""


class VoiceDescription(msgspec.Struct, frozen=True):
    speakers: int
    candidates: Candidates
    calibration: ScoreCalibration


@dataclass(frozen=True)
class Voiceprint:
    """Two vectors that describe a voice. They are averages over all its speech: no sound or word is left."""

    vectors: Vectors
    seconds: Seconds
    """Of speech, without pauses."""
    handicap: float
    """Taken off its scores: what a stranger is expected to gain from the same microphone and words."""
    model_checksum: str

    def arrays(self) -> Arrays:
        return dict(zip(_BRANCHES, self.vectors, strict=True)) | {
            "seconds": np.array([self.seconds]),
            "handicap": np.array([self.handicap]),
            "model": np.frombuffer(self.model_checksum.encode(), np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Voiceprint":
        try:
            checksum = arrays["model"].tobytes().decode()
            vectors = arrays["network"], arrays["mixture"]
            return cls(vectors, arrays["seconds"].item(), arrays["handicap"].item(), checksum)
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
        description, stored, checksum = storage.load(folder or BUNDLED, VoiceDescription, "voice model")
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
        storage.save(folder, self.description, arrays, "voice model")

    def objection_to(self, voice: Voiceprint) -> str | None:
        if voice.model_checksum != self.checksum:
            return "the voice was learnt with another voice model; enrol again"
        for vector, cohort in zip(voice.vectors, self.cohorts, strict=True):
            if vector.shape != cohort.centre.shape or not np.isfinite(vector).all():
                return "the voiceprint is damaged; enrol again"
        return None

    def enroll(self, sounds: Iterable[Floats]) -> Voiceprint:
        """From 16 kHz recordings of one person saying anything."""
        evidence, sample = NO_EVIDENCE, np.zeros(0, np.float32)
        for sound in sounds:
            heard = self.encoder.hear(sound, enrolling=True)
            evidence += heard
            if heard.seconds:
                sample = np.concatenate([sample, sound[: _DISGUISE_SAMPLE - len(sample)]], dtype=np.float32)
        if evidence.seconds < LEAST_TO_ENROL:
            raise LipwiseError(
                f"too little speech to learn a voice: {evidence.seconds:.1f} s, "
                f"where it takes {LEAST_TO_ENROL:.0f} s and 20 s is better"
            )
        handicap = max(0.0, self.score_in_disguise(sample) - self.description.calibration.usual_in_disguise)
        return Voiceprint(self.encoder.vectors(evidence), evidence.seconds, handicap, self.checksum)

    def score_in_disguise(self, sound: Floats) -> float:
        """How well the second half of a recording, made into other voices, matches the first half.

        Played slower or faster it is a stranger's voice, so what still matches is not the voice's own.
        """
        import soxr

        first, second = np.array_split(np.nan_to_num(sound[:_DISGUISE_SAMPLE]), 2)
        disguises = [soxr.resample(second, SAMPLE_RATE * speed, SAMPLE_RATE) for speed in _DISGUISE_SPEEDS]
        heard = [self.encoder.hear(each) for each in (first, *disguises)]
        if not all(evidence.seconds for evidence in heard):
            return 0.0
        own, *others = map(self.encoder.vectors, heard)
        return float(self.compare(self.place(others), self.place([own])).mean())

    def place(self, voices: Iterable[Vectors]) -> list[Placed]:
        """For each branch."""
        by_branch = zip(*voices, strict=True)
        return [cohort.place(np.array(own)) for cohort, own in zip(self.cohorts, by_branch, strict=True)]

    def compare(self, tests: list[Placed], enrolled: list[Placed]) -> Floats:
        """Calibrated scores: (tests, enrolled)."""
        calibration = self.description.calibration
        branches = zip(_BRANCH_WEIGHTS, tests, enrolled, strict=True)
        fused = sum(weight * heard.compare(known) for weight, heard, known in branches)
        return np.asarray(calibration.scale * fused + calibration.offset, np.float64)


@dataclass(frozen=True)
class Verdict:
    speaker: Speaker
    scores: dict[str, float] = field(default_factory=dict)
    """By enrolled name. Empty when there was too little speech."""


class Verifier:
    """Says which of the enrolled people spoke, if any."""

    def __init__(
        self, model: VoiceModel, prints: Mapping[str, Voiceprint], threshold: float = DEFAULT_THRESHOLD
    ) -> None:
        for name, voice in prints.items():
            if objection := model.objection_to(voice):
                raise LipwiseError(f"{name}: {objection}")
        self.model, self.threshold = model, threshold
        self.names = list(prints)
        self.handicaps = np.array([voice.handicap for voice in prints.values()])
        self._enrolled = model.place(voice.vectors for voice in prints.values()) if prints else []

    def listen(self) -> "Listener":
        """For one utterance or file."""
        return Listener(self)

    def likeness(self, evidence: Evidence) -> Floats:
        """The calibrated comparison with each person, before handicaps and rivals."""
        heard = self.model.place([self.model.encoder.vectors(evidence)])
        return np.asarray(self.model.compare(heard, self._enrolled)[0])

    def scores(self, likeness: Floats) -> Floats:
        """Handicaps guess at what strangers gain, so they fade as more enrolled people show it."""
        fade = _HANDICAP_HALVED_BY / (_HANDICAP_HALVED_BY + len(likeness) - 1)
        return against_rivals(likeness - fade * self.handicaps, self.threshold)

    def judge(self, evidence: Evidence) -> Verdict:
        if evidence.seconds < LEAST_TO_VERIFY:
            return Verdict(Speaker(None, None, "too little speech"))
        if not self.names:
            return Verdict(Speaker(None, None, "unknown voice"))
        values = self.scores(self.likeness(evidence))
        scores = dict(zip(self.names, values.round(3).tolist(), strict=True))
        name = self.names[values.argmax()]
        if values.max() >= self.threshold:
            return Verdict(Speaker(name, scores[name]), scores)
        return Verdict(Speaker(None, scores[name], "unknown voice"), scores)


class Listener:
    """Takes 16 kHz sound in any chunks. Memory does not grow with its length."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._hearing = VoiceStream(verifier.model.encoder)

    def push(self, samples: Floats) -> None:
        self._hearing.push(samples)

    def verdict(self) -> Verdict:
        """On all the sound so far. More may be pushed afterwards."""
        return self._verifier.judge(self._hearing.evidence())
