"""Everything that recognition needs to know about a language, and its folder on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from lipwise.config import FrameSelection
from lipwise.errors import LipwiseError
from lipwise.features import mfcc
from lipwise.features.audio import DEFAULT_FEATURES, FeatureSettings
from lipwise.media.stream import SAMPLE_RATE, Samples, Seconds
from lipwise.models import storage
from lipwise.models.acoustic.gaussians import GaussianScorer
from lipwise.models.acoustic.network import Network
from lipwise.models.acoustic.stream import AcousticStream, FrameSelector
from lipwise.models.units import PhoneUnits, Units, WordUnits
from lipwise.models.visual.lips import LipModel
from lipwise.models.word_tree import WordTree

BUNDLED = Path(__file__).parents[1] / "data" / "english"
_EVERY_STEP = FrameSelection(rest=False)


class Costs(NamedTuple):
    """What the search charges, in nats."""

    word: float
    switch: float
    """For a change of state in the background model."""
    stray: float
    """For a step of speech that the grammar does not explain, within a sentence."""
    beam: float
    talk: float = 1.0
    """For such a step before or after a sentence. Wrong words cost more, so talk holds no path."""
    pause: float = 0.0
    """For each of a pause's first steps, within a sentence. A faint word would otherwise pass for one."""


class Tuning(msgspec.Struct, frozen=True):
    stride: int
    """Frames in a step of the search."""
    r: int
    n: int
    """NmRMR keeps `r` of each `n` frames, unless the settings say otherwise."""
    audio_scale: float
    """Brings the scorer's output to the scale of `costs`."""
    costs: Costs


class _Description(msgspec.Struct):
    features: FeatureSettings
    tuning: Tuning
    word_states: dict[str, int] | None
    """Null for a model of phones."""
    scorer: Literal["gaussians", "network"] | None = None
    lexicon: Literal["whole words", "english"] | None = None
    """How words become states: by `word_states`, or by the English dictionary's phones."""

    def __post_init__(self) -> None:
        # Format 1 names neither, and has only these two pairs.
        self.scorer = self.scorer or ("gaussians" if self.word_states else "network")
        self.lexicon = self.lexicon or ("whole words" if self.word_states else "english")


@dataclass(frozen=True)
class Model:
    units: Units
    scorer: GaussianScorer | Network
    judge: FrameSelector
    tuning: Tuning
    lips: LipModel | None = None
    checksum: str = ""
    features: FeatureSettings = DEFAULT_FEATURES
    common_words: WordTree | None = None
    """What people say instead of a command's words, or among them."""

    @property
    def step(self) -> Samples:
        return self.tuning.stride * mfcc.HOP

    @property
    def step_seconds(self) -> Seconds:
        return self.step / SAMPLE_RATE

    def frames_kept(self, setting: FrameSelection) -> tuple[int, int]:
        """NmRMR's r and n."""
        r, n = setting.r or self.tuning.r, setting.n or self.tuning.n
        if r > n:
            raise LipwiseError(f"frames: cannot keep {r} of each {n}; r must be at most n")
        return r, n

    def acoustic_stream(self, setting: FrameSelection = _EVERY_STEP) -> AcousticStream:
        kept = self.frames_kept(setting)
        stream = AcousticStream(
            self.features, self.scorer, self.judge, self.tuning.stride, self.tuning.audio_scale, *kept
        )
        if not setting.rest:
            stream.stop_resting()
        return stream

    def save(self, folder: Path) -> None:
        arrays: storage.Arrays = {}
        for name in ("scorer", "judge", "lips", "common_words"):
            arrays |= storage.prefixed(name, storage.flatten(getattr(self, name) or ()))
        described = _Description(self.features, self.tuning, None, "gaussians", "english")
        if isinstance(self.units, WordUnits):
            described.lexicon, described.word_states = "whole words", self.units.lengths
        else:
            arrays |= {"halves": self.units.halves, "skippable": self.units.skippable}
        if isinstance(self.scorer, Network):
            described.scorer = "network"
            for name in ("scorer.expand", "scorer.contract", "scorer.last.weights"):
                arrays[name] = arrays[name].astype(np.float16)
        storage.save(folder, described, arrays, "model")

    @classmethod
    def load(cls, folder: Path = BUNDLED) -> Model:
        described, arrays, checksum = storage.load(folder, _Description, "model")
        lips, scorer, common = (storage.section(arrays, name) for name in ("lips", "scorer", "common_words"))
        try:
            model = cls(
                units=PhoneUnits(arrays["halves"], arrays["skippable"])
                if described.lexicon == "english"
                else WordUnits(described.word_states or {}),
                scorer=storage.rebuild(Network, scorer)
                if described.scorer == "network"
                else storage.rebuild(GaussianScorer, scorer),
                judge=storage.rebuild(FrameSelector, storage.section(arrays, "judge")),
                tuning=described.tuning,
                lips=storage.rebuild(LipModel, lips) if lips else None,
                checksum=checksum,
                features=described.features,
                common_words=storage.rebuild(WordTree, common) if common else None,
            )
        except (KeyError, TypeError) as error:
            raise LipwiseError(f"{folder}: the description does not match the arrays") from error
        tuning = model.tuning
        if model.units.state_count != model.scorer.state_count or not (
            tuning.stride > 0 < tuning.r <= tuning.n
        ):
            raise LipwiseError(f"{folder}: the description does not match the arrays")
        return model
