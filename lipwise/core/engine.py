"""What all streams share: the model, the compiled grammar and the enrolled people."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import msgspec

from lipwise.config import Config
from lipwise.core.learning import Learner
from lipwise.core.speakers import Speakers
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.errors import LipwiseError
from lipwise.grammar.language import DEFAULT_GRAMMAR, Grammar, any_sequence, load_grammar, parse_grammar
from lipwise.lexicon.pronunciations import parse_entry
from lipwise.media.stream import Item, Sound
from lipwise.models.model import BUNDLED, Model
from lipwise.models.profiles import Profile
from lipwise.models.units import PhoneUnits, WordUnits
from lipwise.models.visual.lips import LipModel
from lipwise.models.visual.network import STEP, LipNetwork
from lipwise.models.voices import Verifier
from lipwise.numeric import Flags
from lipwise.text import normalise_words


def load_model(config: Config) -> Model:
    model = Model.load(Path(config.model) if config.model else BUNDLED)
    if isinstance(model.units, WordUnits):
        return model
    entries = {
        " ".join(normalise_words(word)): [
            parse_entry(word, f) for f in ([forms] if isinstance(forms, str) else forms)
        ]
        for word, forms in config.pronunciations.items()
    }
    return replace(model, units=replace(model.units, own_entries=entries))


def load_lip_network(model: Model) -> LipNetwork | None:
    return LipNetwork.load() if isinstance(model.units, PhoneUnits) and model.step == STEP else None


def _known_words(model: Model) -> dict[str, int]:
    return model.units.lengths if isinstance(model.units, WordUnits) else {}


def default_or_named_grammar(config: Config, model: Model) -> Grammar:
    known = _known_words(model)
    return (
        any_sequence(known)
        if known and not config.grammar
        else load_grammar(config.grammar or DEFAULT_GRAMMAR, known)
    )


@dataclass(frozen=True)
class Engine:
    config: Config
    model: Model
    vocabulary: Vocabulary
    """Of the grammar in use."""
    stored_lips: LipModel | None = None
    speakers: Speakers | None = None
    learner: Learner | None = None
    lip_network: LipNetwork | None = None
    """Reads anyone's lips, for a model of English phones."""

    @classmethod
    def load(cls, config: Config) -> Engine:
        model = load_model(config)
        model.frames_kept(config.frames)
        profile = Profile.existing(config.profile) if config.profile else None
        config = msgspec.structs.replace(config, profile=profile and profile.name)
        own_lips = profile if profile and profile.has("lips") and config.streams != "audio" else None
        if config.learn and not own_lips:
            raise LipwiseError("--learn needs the camera, and a --profile that was enrolled with one")
        lips = own_lips.lips(model).model if own_lips else model.lips
        if config.streams == "video" and lips is None:
            raise LipwiseError("lips alone need a lip model: give a --profile, or a --model trained on video")
        if config.streams == "video" and config.require:
            raise LipwiseError("--require compares with the sound, so it cannot go with --streams video")
        speakers = Speakers(config)
        if "voice" in config.require and speakers.verifier is None:
            raise LipwiseError("--require voice needs someone to be enrolled: see `lipwise enroll`")
        grammar = default_or_named_grammar(config, model)
        learner = Learner(own_lips, model) if config.learn and own_lips else None
        vocabulary = Vocabulary.of(grammar, model, config)
        return cls(config, model, vocabulary, lips, speakers, learner, load_lip_network(model))

    @property
    def grammar(self) -> Grammar:
        return self.vocabulary.grammar

    @property
    def verifier(self) -> Verifier | None:
        return self.speakers.verifier if self.speakers else None

    @property
    def opens_camera(self) -> bool:
        """A live source is to open a camera even though none is named."""
        own_lips = self.config.streams != "audio" and self.stored_lips is not None
        return own_lips or "lips" in self.config.require

    @property
    def lips(self) -> LipModel | None:
        return self.learner.lips.model if self.learner else self.stored_lips

    @property
    def watches(self) -> bool:
        """Pictures are of use."""
        return "lips" in self.config.require or self.reads_lips

    @property
    def reads_lips(self) -> bool:
        """Pictures help to tell the words."""
        return self.config.streams != "audio" and (self.lips or self.lip_network) is not None

    @property
    def practised_states(self) -> Flags | None:
        """Those that the lip network saw often in training. None without it."""
        network, units = self.lip_network, self.model.units
        return network.practised(units) if network and isinstance(units, PhoneUnits) else None

    def read_file(self, file: str | Path | BinaryIO) -> Iterator[Item]:
        """The items of a media file that this engine has a use for."""
        from lipwise.media.files import read_media

        heard = False
        for item in read_media(file, pictures=self.watches, channel=self.config.channel):
            heard = heard or isinstance(item, Sound)
            yield item
        if not heard and (self.lips is None or self.config.streams == "audio"):
            name = file if isinstance(file, str | Path) else "the input"
            raise LipwiseError(f"{name}: the file has no sound track, and no lip model is in use")

    def with_grammar(self, grammar: Grammar) -> Engine:
        return replace(self, vocabulary=Vocabulary.of(grammar, self.model, self.config, self.vocabulary))

    def read_grammar(self, path_or_name: str | Path) -> Engine:
        return self.with_grammar(load_grammar(path_or_name, _known_words(self.model)))

    def parse_grammar(self, text: str) -> Engine:
        return self.with_grammar(parse_grammar(text, _known_words(self.model)))

    def save_learned(self) -> None:
        if self.learner:
            self.learner.save()
