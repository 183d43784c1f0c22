"""Speaker verification: the background model, voiceprints, and calibrated scores against them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from lipwise.errors import LipwiseError
from lipwise.events import Speaker
from lipwise.media.stream import Seconds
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
from lipwise.models.voices.mixture import VoiceMixture
from lipwise.models.voices.network import VoiceNetwork
from lipwise.models.voices.scores import Cohort, Cosines, against_rivals, contrasts
from lipwise.numeric import Floats

BUNDLED = Path(__file__).parents[2] / "data/voices"
DEFAULT_THRESHOLD = 2.5
LEAST_TO_ENROL: Seconds = 5.0
LEAST_TO_VERIFY: Seconds = 0.4
_BRANCHES = ("network", "mixture")
_BRANCH_WEIGHTS = (0.4, 0.6)  # The network's cosines spread more widely than the mixture's.
_MIXTURE_PARTS = ("weights", "means", "variances")


class VoiceDescription(msgspec.Struct, frozen=True):
    speakers: int
    candidates: Candidates
    least_contrast: float = 1.6
    """The contrast that scores `DEFAULT_THRESHOLD`. Format 1 has none, so it gets a strict one."""
    encoder_checksum: str = ""
    """Where the cohort was fitted anew, the checksum of the model that first had this encoder."""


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
    def from_arrays(cls, arrays: Arrays) -> Voiceprint:
        try:
            checksum = arrays["model"].tobytes().decode()
            vectors = arrays["network"], arrays["mixture"]
            return cls(vectors, arrays["seconds"].item(), checksum)
        except (KeyError, ValueError) as error:
            raise LipwiseError(f"the voiceprint is incomplete ({error}): enrol again") from None


@dataclass(frozen=True)
class VoiceModel:
    description: VoiceDescription
    encoder: VoiceEncoder
    cohorts: tuple[Cohort, ...]
    checksum: str = ""
    """Voiceprints hold only for the encoder that made them. Empty until the model is saved and loaded."""

    @classmethod
    def load(cls, folder: Path | None = None) -> VoiceModel:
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
        cohorts = tuple(Cohort.from_arrays(section(arrays, name)) for name in _BRANCHES)
        return cls(description, encoder, cohorts, description.encoder_checksum or checksum)

    def save(self, folder: Path) -> None:
        mixture = self.encoder.mixture
        arrays = prefixed("layers", self.encoder.network.arrays) | {"nuisance": mixture.nuisance}
        arrays = {name: array.astype(np.float16) for name, array in arrays.items()}
        for name, mixtures in ("background", mixture.background), ("groups", mixture.groups):
            arrays |= {f"{name}.{part}": getattr(mixtures, part) for part in _MIXTURE_PARTS}
        for name, cohort in zip(_BRANCHES, self.cohorts, strict=True):
            arrays |= prefixed(name, cohort.arrays())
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
        evidence = sum((self.encoder.hear(sound, enrolling=True) for sound in sounds), NO_EVIDENCE)
        if evidence.seconds < LEAST_TO_ENROL:
            raise LipwiseError(
                f"too little speech to learn a voice: {evidence.seconds:.1f} s, "
                f"where it takes {LEAST_TO_ENROL:.0f} s and 20 s is better"
            )
        return Voiceprint(self.encoder.vectors(evidence), evidence.seconds, self.checksum)

    @cached_property
    def members(self) -> Floats:
        """The cohort's voices, as from `whiten`."""
        return _joined(cohort.members for cohort in self.cohorts)

    def whiten(self, voices: Iterable[Vectors]) -> Floats:
        """A unit row for each voice."""
        by_branch = zip(self.cohorts, zip(*voices, strict=True), strict=True)
        return _joined(cohort.whiten(np.array(own)) for cohort, own in by_branch)

    def cosines(self, voices: Floats, enrolled: Floats) -> Cosines:
        """Both are from `whiten`."""
        return Cosines(*(np.einsum("vd,md->vm", voices, others) for others in (enrolled, self.members)))

    def scores(self, heard: Cosines, people: Floats, threshold: float = DEFAULT_THRESHOLD) -> Floats:
        """As `contrasts`, on the scale of the threshold."""
        scale = DEFAULT_THRESHOLD / self.description.least_contrast
        return against_rivals(scale * contrasts(heard, people), threshold)


def _joined(branches: Iterable[Floats]) -> Floats:
    return np.hstack([weight**0.5 * rows for weight, rows in zip(_BRANCH_WEIGHTS, branches, strict=True)])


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
        if prints:
            self._enrolled = model.whiten(voice.vectors for voice in prints.values())
            self._people = model.cosines(self._enrolled, self._enrolled).neighbourhoods().diagonal()

    def listen(self) -> Listener:
        """For one utterance or file."""
        return Listener(self)

    def judge(self, evidence: Evidence) -> Verdict:
        if evidence.seconds < LEAST_TO_VERIFY:
            return Verdict(Speaker(None, None, "too little speech"))
        if not self.names:
            return Verdict(Speaker(None, None, "unknown voice"))
        heard = self.model.cosines(self.model.whiten([self.model.encoder.vectors(evidence)]), self._enrolled)
        values = self.model.scores(heard, self._people, self.threshold)[0]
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
