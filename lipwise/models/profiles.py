"""Enrolled people on disk. Each has a private folder with a voice and perhaps lips."""

import os
import re
import shutil
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lipwise.errors import LipwiseError
from lipwise.models import storage
from lipwise.models.model import Model
from lipwise.models.visual.lip_statistics import LipStatistics
from lipwise.models.visual.lips import LipModel


class _Origin(msgspec.Struct):
    model: str
    """The checksum of the model that it was made with."""


@dataclass(frozen=True)
class OwnLips:
    model: LipModel
    statistics: LipStatistics


def profiles_folder() -> Path:
    if home := os.environ.get("LIPWISE_HOME"):
        return Path(home) / "profiles"
    import platformdirs

    try:
        return platformdirs.user_data_path("lipwise", appauthor=False) / "profiles"
    except RuntimeError:
        raise LipwiseError("this user has no home folder to keep profiles in: set LIPWISE_HOME") from None


@dataclass(frozen=True)
class Profile:
    name: str

    @classmethod
    def named(cls, name: str) -> "Profile":
        """An enrolled person whatever the letter case, or else a new one."""
        name = unicodedata.normalize("NFC", name)
        if not re.fullmatch(r"\w([\w .'-]{0,62}\w)?", name):
            raise LipwiseError(
                f"{name!r} is no name for a profile: use up to 64 letters, digits, spaces and . ' - _"
            )
        return next((known for known in cls.all() if known.name.casefold() == name.casefold()), cls(name))

    @classmethod
    def existing(cls, name: str) -> "Profile":
        if (profile := cls.named(name)) not in (known := cls.all()):
            names = ", ".join(other.name for other in known) or "no one"
            raise LipwiseError(
                f"no profile named {name!r} (enrolled: {names}); make one with `lipwise enroll`"
            )
        return profile

    @classmethod
    def all(cls) -> list["Profile"]:
        try:
            found = {path.parts[-3] for path in profiles_folder().glob(f"[!.]*/*/{storage.DESCRIPTION_FILE}")}
        except (PermissionError, LipwiseError):
            return []
        return [cls(name) for name in sorted(found)]

    @property
    def folder(self) -> Path:
        return profiles_folder() / self.name

    def has(self, part: str) -> bool:
        return (self.folder / part / storage.DESCRIPTION_FILE).exists()

    def made_with(self, part: str) -> str:
        return storage.load(self.folder / part, _Origin)[0].model

    def checksum(self, part: str) -> str | None:
        return storage.load(self.folder / part, _Origin)[2] if self.has(part) else None

    def voice(self) -> storage.Arrays:
        return storage.load(self.folder / "voice", _Origin)[1]

    def lips(self, model: Model) -> OwnLips:
        origin, arrays, _ = storage.load(self.folder / "lips", _Origin)
        if origin.model != model.checksum:
            raise LipwiseError(
                f"profile {self.name!r}: its base model has changed; use the one it was enrolled with, "
                "or enrol again"
            )
        return storage.rebuild(OwnLips, arrays)

    def save(self, part: str, arrays: storage.Arrays, model_checksum: str) -> None:
        storage.save(self.folder / part, _Origin(model_checksum), arrays, private=True)

    def delete(self) -> None:
        try:
            shutil.rmtree(self.folder)
        except OSError as error:
            raise LipwiseError(f"{self.folder}: cannot delete it: {error.strerror}") from error
