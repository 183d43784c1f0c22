"""Enrolled people on disk. Each has a private folder with a voice and perhaps lips."""

import hashlib
import os
import re
import shutil
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import msgspec

from lipwise.errors import LipwiseError
from lipwise.models import storage
from lipwise.models.model import Model
from lipwise.models.units import WordUnits
from lipwise.models.visual.lip_statistics import LipStatistics
from lipwise.models.visual.lips import LipModel
from lipwise.models.voices import Voiceprint

PARTS = ("voice", "lips")
_APOSTROPHE = "\N{RIGHT SINGLE QUOTATION MARK}"
_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}\N{MIDDLE DOT}\N{KATAKANA MIDDLE DOT}"
_PUNCTUATION = f" .,'-_{_APOSTROPHE}{_JOINERS}"
_LONGEST_NAME, _LONGEST_FILE_NAME = 64, 255  # characters; bytes
_UNFIT_FOR_WINDOWS = re.compile(r"\.$|^(?=(con|prn|aux|nul|com\w|lpt\w) *(\.|$)).", re.IGNORECASE)
"""It drops a last full stop, and takes some names for devices."""
_RELEASED_INVENTORIES = {
    "55ab69e94f61673133f88da4ecc73d2880d3b5ec6d9b333f43ea1dbf7754052b": (
        "42e07ca1fcc7f9601ab49d59178c22da070116f6dc9791ef1c7faa5eb56d82a8"
    )
}
"""By the checksum of the model that was bundled with format 1."""


class _Origin(msgspec.Struct):
    model: str
    """For lips, a `state_inventory`, or in format 1 a model's checksum. For a voice, as in `Voiceprint`."""

    def fits(self, model: Model) -> bool:
        return _RELEASED_INVENTORIES.get(self.model, self.model) in (state_inventory(model), model.checksum)


@dataclass(frozen=True)
class OwnLips:
    model: LipModel
    statistics: LipStatistics


def state_inventory(model: Model) -> str:
    """A digest of what each state stands for and how long a step lasts: all that lips need of a model."""
    units = model.units
    states = (
        list(units.lengths.items())
        if isinstance(units, WordUnits)
        else [units.halves.tolist(), units.skippable.tolist()]
    )
    return hashlib.sha256(msgspec.json.encode([model.step, states])).hexdigest()


def profiles_folder() -> Path:
    if home := os.environ.get("LIPWISE_HOME"):
        return Path(home) / "profiles"
    import platformdirs

    try:
        return platformdirs.user_data_path("lipwise", appauthor=False) / "profiles"
    except RuntimeError:
        raise LipwiseError("this user has no home folder to keep profiles in: set LIPWISE_HOME") from None


def is_among_profiles(path: Path) -> bool:
    try:
        return path.resolve().is_relative_to(profiles_folder().resolve())
    except LipwiseError:
        return False


def _folder_name(name: str) -> str:
    return _UNFIT_FOR_WINDOWS.sub(lambda match: f"%{ord(match[0]):02X}", name)


def _is_name(name: str) -> bool:
    return (
        all(unicodedata.category(letter)[0] in "LMN" or letter in _PUNCTUATION for letter in name)
        and re.match(rf"['{_APOSTROPHE}]?\w", name) is not None
        and not name.endswith(" ")
        and len(name) <= _LONGEST_NAME
        and len(_folder_name(name).encode()) <= _LONGEST_FILE_NAME
    )


def _as_typed(name: str) -> str:
    return name.casefold().replace(_APOSTROPHE, "'")


@dataclass(frozen=True)
class Profile:
    name: str
    found_in: str = field(default="", compare=False)
    """The name of its folder, which another system or format 1 may have spelt in its own way."""

    @classmethod
    def named(cls, name: str) -> Profile:
        """An enrolled person whatever the letter case and the apostrophe, or else a new one."""
        name = unicodedata.normalize("NFC", name)
        if not _is_name(name):
            raise LipwiseError(
                f"{name!r} is no name for a profile: use up to {_LONGEST_NAME} letters of any script, "
                "digits, spaces and . , ' - _, starting with a letter or a digit"
            )
        return next((known for known in cls.all() if _as_typed(known.name) == _as_typed(name)), cls(name))

    @classmethod
    def existing(cls, name: str) -> Profile:
        if (profile := cls.named(name)) not in (known := cls.all()):
            names = ", ".join(other.name for other in known) or "no one"
            raise LipwiseError(
                f"no profile named {name!r} (enrolled: {names}); make one with `lipwise enroll`"
            )
        return profile

    @classmethod
    def all(cls) -> list[Profile]:
        try:
            folders = sorted(path.name for path in profiles_folder().iterdir())
        except OSError, LipwiseError:
            return []
        found = (cls(unicodedata.normalize("NFC", unquote(f)), f) for f in folders if not f.startswith("."))
        return [profile for profile in found if any(map(profile.has, PARTS))]

    @property
    def folder(self) -> Path:
        return profiles_folder() / (self.found_in or _folder_name(self.name))

    def stamp(self, part: str) -> tuple[int, int, int] | None:
        """Cheap to take, and different after each save. None where there is no such part."""
        try:
            status = (self.folder / part / storage.DESCRIPTION_FILE).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def has(self, part: str) -> bool:
        return self.stamp(part) is not None

    def _load(self, part: str) -> tuple[_Origin, storage.Arrays, str]:
        return storage.load(self.folder / part, _Origin, "profile")

    def checksum(self, part: str) -> str | None:
        return self._load(part)[2] if self.has(part) else None

    def voice(self) -> Voiceprint:
        return Voiceprint.from_arrays(self._load("voice")[1])

    def lips_fit(self, model: Model) -> bool:
        return self._load("lips")[0].fits(model)

    def lips(self, model: Model) -> OwnLips:
        origin, arrays, _ = self._load("lips")
        if not origin.fits(model):
            raise LipwiseError(
                f"profile {self.name!r}: its base model has changed to one with other states; "
                "use the one it was enrolled with, or enrol again"
            )
        return storage.rebuild(OwnLips, arrays)

    def save_voice(self, voice: Voiceprint) -> None:
        storage.save(self.folder / "voice", _Origin(voice.model_checksum), voice.arrays(), "profile")

    def save_lips(self, lips: OwnLips, model: Model) -> None:
        storage.save(self.folder / "lips", _Origin(state_inventory(model)), storage.flatten(lips), "profile")

    def delete(self) -> None:
        try:
            shutil.rmtree(self.folder)
        except OSError as error:
            raise LipwiseError(f"{self.folder}: cannot delete it: {error.strerror}") from error
