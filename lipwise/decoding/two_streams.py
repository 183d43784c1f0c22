"""Both streams, brought onto the same steps and weighed into one score for each state."""

from dataclasses import dataclass

import numpy as np

from lipwise.config import Config
from lipwise.decoding.confidence import probability
from lipwise.decoding.observations import Observations, history_steps
from lipwise.decoding.ring_buffer import RingBuffer
from lipwise.decoding.stream_weights import Cues, Trust, fuse
from lipwise.features.lips import steps_before
from lipwise.media.stream import Mouth, Samples
from lipwise.models.model import Model
from lipwise.models.units import SILENCE
from lipwise.models.visual.lips import LipModel
from lipwise.models.visual.stream import QUALITY, VisualScores, VisualStream
from lipwise.numeric import Floats

_NOTHING_TO_SEE = -10.0
"""The score of speech where only the lips are decoded and there is no face."""


@dataclass(frozen=True)
class ScoredSteps:
    """What both streams made of some steps. Without a camera, `seen` is None."""

    audio: Floats
    levels: Floats
    heights: Floats
    seen: VisualScores | None


class TwoStreamScorer:
    def __init__(self, model: Model, config: Config, live: bool) -> None:
        self._model, self._config, self._live = model, config, live
        self._acoustic = model.acoustic_stream(config.frames)
        self._visual: VisualStream | None = None
        self._cues, self._trust = Cues(model.step_seconds), Trust(model.step_seconds)
        self.clock: Samples = 0
        self.steps = 0
        """How many have been scored."""
        self._first_seen = 0
        length = history_steps(model, config)
        self._audio, self._levels, self._heights = RingBuffer(length), RingBuffer(length), RingBuffer(length)
        self._seen = RingBuffer(length), RingBuffer(length), RingBuffer(length)
        self._own_voice = RingBuffer(length)
        self.gaps = RingBuffer(length)
        """1 for a step with nothing to hear."""
        self.audio_weights = RingBuffer(length)

    def watch(self, mouth: Mouth) -> None:
        if self._visual is None:
            # The first step waits for no sound, so that it does not depend on how the input is cut up.
            self._first_seen = steps_before(max(mouth.time, self.clock), self._model.step)
            self._visual = VisualStream(self._model.step, self._first_seen)
            for buffer in self._seen:
                buffer.end = self._first_seen
        self._visual.add(mouth)

    def listen(self, samples: Floats, lips: LipModel | None, gap: bool, last: bool) -> Observations:
        """The steps that are now complete."""
        self.clock += len(samples)
        self.gaps.append(np.full(steps_before(self.clock, self._model.step) - self.gaps.end, gap, np.float32))
        heard = self._acoustic.push(samples, last)
        audio = heard.scores
        self._levels.append(heard.levels)
        self._own_voice.append(heard.own_voice)
        self._heights.append(heard.heights)
        start, end = self.steps, self._levels.end
        self._audio.end = end - len(audio)
        if self._visual is not None or self._config.learn or "lips" in self._config.require:
            self._audio.append(audio)
        if self._visual is not None:
            seen = self._visual.advance(lips, self.clock, end if last else None)
            for buffer, rows in zip(self._seen, (seen.scores, seen.inputs, seen.signs), strict=True):
                buffer.append(rows if self._config.learn or rows is not seen.inputs else rows[:, :0])
            end = min(end, self._seen[0].end)
            audio = self._audio.read(start, end)
        self.steps = end
        weights, levels = np.ones(len(audio), np.float32), self._levels.read(start, end)
        if self._config.streams == "video":
            audio[:], audio[:, SILENCE], weights[:], levels[:] = _NOTHING_TO_SEE, 0, 0, 1
        first = max(start, self._first_seen)
        if self._visual is not None and lips and self._config.streams != "audio" and first < end:
            self._weigh(
                lips, first, audio[first - start :], weights[first - start :], levels[first - start :]
            )
        self.audio_weights.append(weights)
        return Observations(audio, levels, self._own_voice.read(start, end))

    def _weigh(self, lips: LipModel, start: int, scores: Floats, weights: Floats, levels: Floats) -> None:
        """Turn the audio's scores into those of both streams, in place."""
        config, end = self._config, start + len(scores)
        lip_scores, signs = self._seen[0].read(start, end), self._seen[2].read(start, end)
        face = signs[:, QUALITY] > 0
        if config.streams == "video":
            scores[face] = lip_scores[face]
            return
        trust = self._trust.push(signs)
        scores[:] = lips.adapted(scores, trust)
        if config.audio_weight is None:
            cues = self._cues.push(scores, self._heights.read(start, end), lip_scores)
            weights -= (1 - probability(lips.weighting, cues)) * trust
        else:
            weights[face] = config.audio_weight
        if not self._live:
            alone = face & (self.gaps.read(start, end) > 0)
            weights[alone], levels[alone] = 0, 1
        scores[:] = fuse(scores, lip_scores, weights)

    def recall(self, start: int, end: int) -> ScoredSteps:
        """Recent steps. Those before the first picture have no face."""
        watching = self._visual is not None and end > self._first_seen
        seen = VisualScores(*(buffer.read(start, end) for buffer in self._seen)) if watching else None
        return ScoredSteps(
            self._audio.read(start, end), self._levels.read(start, end), self._heights.read(start, end), seen
        )
