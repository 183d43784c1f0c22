"""The enrolled voices, which all streams share."""

import logging
from pathlib import Path

from lipwise.config import Config
from lipwise.errors import LipwiseError
from lipwise.models.profiles import Profile
from lipwise.models.voices import Verifier, VoiceModel, Voiceprint

log = logging.getLogger(__name__)


def load_voice_model(config: Config) -> VoiceModel:
    return VoiceModel.load(Path(config.voice_model) if config.voice_model else None)


class Speakers:
    """One thread may call `refresh` while others read `verifier`, which is only ever replaced whole."""

    def __init__(self, config: Config) -> None:
        self.verifier: Verifier | None = None
        """For everyone with a usable voiceprint, or None if there is no one."""
        self._config = config
        self._model: VoiceModel | None = None
        self._prints: dict[tuple[Profile, tuple[int, int, int]], Voiceprint] = {}
        self._warned: set[str] = set()
        if any(profile.has("voice") for profile in Profile.all()):
            self._model = load_voice_model(config)  # At the start, a bad setting is an error.
        self.refresh()

    def _read(self, profile: Profile) -> Voiceprint:
        self._model = self._model or load_voice_model(self._config)
        if objection := self._model.objection_to(voice := profile.voice()):
            raise LipwiseError(objection)
        return voice

    def refresh(self) -> None:
        """Follow enrolments and deletions. A voice that cannot be used is left out, and tried each time."""
        prints, warnings = {}, set()
        for profile in Profile.all():
            if stamp := profile.stamp("voice"):
                try:
                    prints[profile, stamp] = self._prints.get((profile, stamp)) or self._read(profile)
                except LipwiseError as error:
                    warnings.add(f"profile {profile.name} is skipped in naming speakers: {error}")
        for warning in sorted(warnings - self._warned):
            log.warning("%s", warning)
        if prints.keys() != self._prints.keys():
            by_name = {profile.name: voice for (profile, _), voice in prints.items()}
            self.verifier = Verifier(self._model, by_name) if self._model and prints else None
        self._prints, self._warned = prints, warnings
