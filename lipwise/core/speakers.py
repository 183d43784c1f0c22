"""The enrolled voices, which all streams share."""

from pathlib import Path

from lipwise.config import Config
from lipwise.models.profiles import Profile
from lipwise.models.voices import Verifier, VoiceModel, Voiceprint


def load_voice_model(config: Config) -> VoiceModel:
    return VoiceModel.load(Path(config.voice_model) if config.voice_model else None)


def load_verifier(config: Config) -> Verifier | None:
    """For everyone who is enrolled, or None if no one is."""
    prints = {p.name: Voiceprint.from_arrays(p.voice()) for p in Profile.all() if p.has("voice")}
    return Verifier(load_voice_model(config), prints) if prints else None


class Speakers:
    def __init__(self, config: Config, verifier: Verifier | None) -> None:
        self._config, self.verifier = config, verifier

    def refresh(self) -> None:
        """Follow enrolments and deletions. A service calls it about once a second."""
        self.verifier = load_verifier(self._config)
