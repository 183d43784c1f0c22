"""Both streams, brought onto the same steps and weighed into one score for each state."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lipwise.config import Config
from lipwise.decoding.face_scores import SPEAKING, FaceScores
from lipwise.decoding.fusion import Fused, Fusion, Heard, Seen, by_ear, by_eye
from lipwise.decoding.observations import Observations, history_steps
from lipwise.decoding.ring_buffer import RingBuffer
from lipwise.decoding.stream_weights import state_posteriors
from lipwise.decoding.synchrony import LATEST, MOST_FACES, Synchrony, Verdicts
from lipwise.features.lips import steps_before
from lipwise.media.stream import Mouth, Samples, Seconds
from lipwise.models.model import Model
from lipwise.models.visual.lips import LipModel
from lipwise.models.visual.network import LipNetwork
from lipwise.models.visual.stream import QUALITY
from lipwise.numeric import Floats, Ints

_FACE, _DELAY, _TRUST, _WAITED = range(4)
"""The columns of the verdicts by which each step was weighed."""
_HINDSIGHT: Seconds = 3.0
_REVIEW: Seconds = 0.24
"""This often, the steps within hindsight are weighed anew if this long of them was weighed wrongly."""
_OTHER_DELAY: Seconds = 0.035
_OTHER_TRUST = 0.6
_BEYOND_DOUBT = 0.95
"""A word model's lips can outweigh its ears, and another sentence's fit fairly well at some delay."""


@dataclass(frozen=True)
class ScoredSteps:
    """What both streams made of some steps."""

    audio: Floats
    levels: Floats
    heights: Floats
    seen: Seen | None
    """The face likeliest to have spoken, with its delay taken out. None without a camera."""
    trust: float = 0.0
    """The probability that it did."""


class TwoStreamScorer:
    def __init__(self, model: Model, config: Config, live: bool, network: LipNetwork | None = None) -> None:
        self._model, self._config, self._live, self._network = model, config, live, network
        self._acoustic = model.acoustic_stream(config.frames)
        self._faces: list[FaceScores] = []
        self._synchrony: Synchrony | None = None
        self._new_fusion = partial(Fusion, config, model.step_seconds, network is not None)
        self._fusion = self._new_fusion()
        self._hindsight, self._review = (round(time / model.step_seconds) for time in (_HINDSIGHT, _REVIEW))
        self._other_delay = _OTHER_DELAY / model.step_seconds
        self.clock: Samples = 0
        self.steps = 0
        """How many have been scored."""
        self._last_picture: Samples | None = None
        self._next_face = 0
        self.history = history_steps(model, config) + round(LATEST / model.step_seconds)
        """How many steps are kept."""
        self._audio, self._posteriors, self._levels, self._heights, self._own_voice, self._verdicts = (
            RingBuffer(self.history) for _ in range(6)
        )
        self.gaps = RingBuffer(self.history)
        """1 for a step with nothing to hear."""
        self.audio_weights = RingBuffer(self.history)

    @property
    def camera_delay(self) -> Seconds | None:
        return self._synchrony.delay if self._synchrony else None

    def watch(self, mouth: Mouth) -> None:
        """The mouths of one picture share its time, and each face keeps its place among them."""
        place = self._next_face if mouth.time == self._last_picture else 0
        self._last_picture, self._next_face = mouth.time, place + 1
        if place == len(self._faces) < MOST_FACES:
            # The first step waits for no sound, so that it does not depend on how the input is cut up.
            first = steps_before(max(mouth.time, self.clock), self._model.step)
            self._faces.append(
                FaceScores(self._model, self._network, first, self.history, self._config.learn)
            )
            self._acoustic.stop_resting(first)  # Lips can be read where the noise hides all speech.
            self._synchrony = self._synchrony or Synchrony(self._model.step_seconds, first)
        if place < MOST_FACES:
            self._faces[place].stream.add(mouth)

    def listen(
        self, samples: Floats, lips: LipModel | None, gap: bool, last: bool, flush: bool = False
    ) -> Iterator[Observations]:
        """The steps that are now complete, and any that are weighed anew in hindsight.

        With `flush`, none waits for a late picture.
        """
        self.clock += len(samples)
        self.gaps.append(np.full(steps_before(self.clock, self._model.step) - self.gaps.end, gap, np.float32))
        heard = self._acoustic.push(samples, last)
        audio = heard.scores
        self._levels.append(heard.levels)
        self._own_voice.append(heard.own_voice)
        self._heights.append(heard.heights)
        end = self._levels.end
        self._audio.end = self._posteriors.end = end - len(audio)
        if self._faces or self._config.learn or "lips" in self._config.require:
            self._audio.append(audio)
        if not self._synchrony:
            yield self._observed(self.steps, self._faceless(Heard(audio, heard.levels, heard.heights)))
            return
        self._posteriors.append(state_posteriors(audio))
        for face in self._faces:
            face.advance(lips, self.clock, end if last else None)
        verdicts = self._compare(self._synchrony, end, last or flush)
        if self.steps < (faceless := min(end, self._faces[0].first)):
            yield self._observed(self.steps, self._faceless(self._heard(self.steps, faceless)))
        steps = np.arange(self._synchrony.decided - len(verdicts.trust), self._synchrony.decided)
        rows = np.column_stack([verdicts.faces, verdicts.delays, verdicts.trust, verdicts.known_at - steps])
        self._verdicts.end = self._synchrony.decided - len(rows)
        for part in np.split(rows, 1 + np.flatnonzero((steps + 1) % self._review == 0)):
            self._verdicts.append(part)
            if len(part) and self._verdicts.end % self._review == 0 and self._misjudged():
                yield self._weighed(self.steps, lips)
                yield self._in_hindsight(lips)
        if self.steps < self._verdicts.end:
            yield self._weighed(self.steps, lips)

    def _heard(self, start: int, end: int) -> Heard:
        return Heard(*(ring.read(start, end) for ring in (self._audio, self._levels, self._heights)))

    def _faceless(self, heard: Heard) -> Fused:
        return by_eye(heard.scores.shape, None) if self._config.streams == "video" else by_ear(heard)

    def _observed(self, start: int, fused: Fused) -> Observations:
        self.steps, self.audio_weights.end = start + len(fused.scores), start
        self.audio_weights.append(fused.audio_weights)
        own_voice = self._own_voice.read(start, self.steps)
        return Observations(start, fused.scores, fused.levels, own_voice, fused.lip_read)

    def _weighed(self, start: int, lips: LipModel | None) -> Observations:
        """Up to the latest verdict."""
        end = self._verdicts.end
        heard, verdicts = self._heard(start, end), self._verdicts.read(start, end)
        if not (lips or self._network) or self._config.streams == "audio":
            return self._observed(start, self._faceless(heard))
        faces, delays, _, waited = verdicts.T.astype(np.int64)
        seen = self._seen(faces, np.arange(start, end) + delays, np.arange(start, end) + waited)
        if self._config.streams == "video":
            return self._observed(start, by_eye(heard.scores.shape, seen))
        unheard = (self.gaps.read(start, end) > 0) & (lips is not None and not self._live)
        return self._observed(start, self._fusion.push(lips, heard, seen, verdicts[:, _TRUST], unheard))

    def _recent(self) -> Ints:
        end = self._verdicts.end
        return np.arange(max(self._faces[0].first, end - self._hindsight), end)

    def _misjudged(self) -> bool:
        """Whether the speech now going on was weighed by another face, delay or trust than it has shown."""
        if self._config.streams != "both":
            return False
        steps = self._recent()
        verdicts = self._verdicts.take(steps)
        face, delay, trust, waited = verdicts[-1]
        if not self._network and 1 - _OTHER_TRUST < trust < _BEYOND_DOUBT:
            return False
        shown = steps + min(int(delay), int(waited) - 1)
        speaking = self._faces[int(face)].signs.take(shown)[:, SPEAKING] > 0.5
        elsewhere = (verdicts[:, _FACE] != face) | (abs(verdicts[:, _DELAY] - delay) > self._other_delay)
        wrong = np.where(elsewhere, np.maximum(verdicts[:, _TRUST], trust), abs(verdicts[:, _TRUST] - trust))
        return bool(
            speaking[-self._review :].any() and (wrong[speaking] > _OTHER_TRUST).sum() >= self._review
        )

    def _in_hindsight(self, lips: LipModel | None) -> Observations:
        steps = self._recent()
        verdicts = self._verdicts.take(np.full_like(steps, steps[-1]))
        verdicts[:, _WAITED] += steps[-1] - steps
        self._verdicts.end = int(steps[0])
        self._verdicts.append(verdicts)
        self._fusion = self._new_fusion()
        return self._weighed(int(steps[0]), lips)

    def _compare(self, synchrony: Synchrony, heard_until: int, flush: bool) -> Verdicts:
        start, first = synchrony.seen, self._faces[0].first
        end = max(start, min(heard_until, *(face.signs.end for face in self._faces)))
        # An early picture's sound is yet to come, so the mouth that is compared is that many steps old.
        steps = np.arange(start - synchrony.latest + synchrony.earliest, end)
        heard = self._posteriors.read(steps[0], end)
        heard[(steps < first) | (self._config.streams == "video")] = 0
        ratios = np.ones(
            (end - start, len(self._faces), 1 + synchrony.latest - synchrony.earliest), np.float32
        )
        for place, face in enumerate(self._faces):
            seen = face.likelihoods.read(start + synchrony.earliest, end + synchrony.earliest)
            if seen.shape[1]:
                ratios[:, place] = synchrony.ratios(heard, seen)
        signs = np.stack([face.signs.read(start, end) for face in self._faces], axis=1)
        return synchrony.push(ratios, signs[:, :, SPEAKING].copy(), signs[:, :, QUALITY].copy(), flush)

    def _seen(self, faces: Ints, steps: Ints, known_at: Ints) -> Seen:
        """Each step of its own face. One whose picture had not come in time has no face."""
        parts = []
        for name in ("scores", "inputs", "signs"):
            rows = getattr(self._faces[0], name).take(steps)
            for place, face in enumerate(self._faces[1:], 1):
                rows[faces == place] = getattr(face, name).take(steps[faces == place])
            rows[steps >= known_at] = 0
            parts.append(rows)
        return Seen(*parts)

    def recall(self, start: int, end: int) -> ScoredSteps:
        """Recent steps. Those before the first picture have no face."""
        audio, levels, heights = self._heard(start, end)
        if not self._faces or end <= max(start, self._faces[0].first):
            return ScoredSteps(audio, levels, heights, None)
        face, delay, trust, waited = self._verdicts.read(end - 1, end)[0].tolist()
        same = np.ones(end - start, np.int64)
        seen = self._seen(
            int(face) * same, np.arange(start, end) + int(delay), (end - 1 + int(waited)) * same
        )
        return ScoredSteps(audio, levels, heights, seen, trust)
