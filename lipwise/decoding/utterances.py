"""What the decoder finds. Times are in steps."""

from dataclasses import dataclass

from lipwise.decoding.search import Spoken
from lipwise.events import Reason
from lipwise.grammar.language import Meaning
from lipwise.numeric import Floats


@dataclass(frozen=True)
class OpenUtterance:
    start: int
    end: int
    words: tuple[str, ...]


@dataclass(frozen=True)
class Utterance:
    start: int
    end: int
    words: tuple[Spoken, ...]
    reason: Reason | None
    """Why it is rejected, if it is."""
    confidence: float = 0.0
    meaning: Meaning | None = None
    word_confidences: tuple[float, ...] = ()
    alternatives: tuple[tuple[tuple[str, ...], float], ...] = ()
    evidence: tuple[Floats, Floats] | None = None
    """For the sentence and for its words: what calibration is fitted to."""
    wake_words: int = 0
    """This many of the words are a wake phrase."""

    @property
    def text(self) -> tuple[str, ...]:
        return tuple(spoken.word for spoken in self.words[self.wake_words :])


@dataclass(frozen=True)
class WakePhrase:
    start: int
    end: int
    words: tuple[str, ...]
    confidence: float


Outcome = OpenUtterance | Utterance | WakePhrase
