"""What the decoder found, as events."""

from typing import Any

from lipwise.core.engine import Engine
from lipwise.decoding.utterances import OpenUtterance, Utterance, WakePhrase
from lipwise.events import Alternative, Event, Final, Partial, Reason, Rejected, Speaker, Wake, Word
from lipwise.media.stream import Seconds, to_seconds


class Reporter:
    """Numbers the utterances of one source. The wake phrase is left out of what it reports."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._utterance = 1
        self._last_text: str | None = None

    def _common(self, engine: Engine, span: OpenUtterance | Utterance, audio_weight: float) -> dict[str, Any]:
        return {
            "source": self._source,
            "utterance": self._utterance,
            "start": _seconds(engine, span.start),
            "end": _seconds(engine, span.end),
            "audio_weight": round(audio_weight, 2),
        }

    def notice(self, engine: Engine, outcome: OpenUtterance | WakePhrase, audio_weight: float) -> list[Event]:
        """A wake event, or a partial if the words have changed."""
        text = " ".join(outcome.words)
        if isinstance(outcome, WakePhrase):
            start, end = _seconds(engine, outcome.start), _seconds(engine, outcome.end)
            return [
                Wake(
                    source=self._source,
                    start=start,
                    end=end,
                    text=text,
                    confidence=round(outcome.confidence, 3),
                )
            ]
        if text == self._last_text:
            return []
        self._last_text = text
        return [Partial(**self._common(engine, outcome, audio_weight), text=text)]

    def result(
        self,
        engine: Engine,
        utterance: Utterance,
        audio_weight: float,
        speaker: Speaker | None,
        reason: Reason | None,
    ) -> Final | Rejected:
        meaning, spoken_words = utterance.meaning, utterance.words[utterance.wake_words :]
        words = [
            Word(spoken.word, _seconds(engine, spoken.start), _seconds(engine, spoken.end), round(sure, 3))
            for spoken, sure in zip(spoken_words, utterance.word_confidences, strict=True)
        ]
        fields: dict[str, Any] = self._common(engine, utterance, audio_weight) | {
            "text": " ".join(utterance.text),
            "confidence": round(utterance.confidence, 3),
            "words": words,
            "intent": meaning.intent if meaning else None,
            "slots": meaning.slots if meaning else {},
            "written": meaning.written if meaning else "",
            "values": meaning.values if meaning else {},
            "grammar": engine.grammar.name,
            "alternatives": [
                Alternative(" ".join(other), round(sure, 3))
                for other, sure in utterance.alternatives
                if sure >= 0.0005
            ],
            "speaker": speaker,
        }
        self._utterance += 1
        self._last_text = None
        return Rejected(**fields, reason=reason) if reason else Final(**fields)


def _seconds(engine: Engine, step: int) -> Seconds:
    return to_seconds(step * engine.model.step)
