"""Both streams, brought onto the same steps and weighed into one score for each state."""

from dataclasses import dataclass

import numpy as np

from lipwise.config import Config
from lipwise.decoding.face_scores import FAMILIAR, SPEAKING, USABLE, FaceScores
from lipwise.decoding.observations import Observations, history_steps
from lipwise.decoding.ring_buffer import RingBuffer
from lipwise.decoding.stream_weights import SURE, Cues, Quietness, doubt, fuse, state_posteriors
from lipwise.decoding.synchrony import LATEST, MOST_FACES, Synchrony, Verdicts
from lipwise.features.lips import steps_before
from lipwise.media.stream import Mouth, Samples, Seconds
from lipwise.models.layers import logistic, run_layers
from lipwise.models.model import Model
from lipwise.models.units import SILENCE
from lipwise.models.visual.lips import LipModel
from lipwise.models.visual.network import LipNetwork
from lipwise.models.visual.stream import QUALITY
from lipwise.numeric import Floats, Ints

_NOTHING_TO_SEE = -10.0
"""The score of speech where only the lips are decoded and there is no face."""
_SOMEONE_ELSES = 0.01
"""The level of speech that the mouth in view did not make, as a share of its true level."""


@dataclass(frozen=True)
class Seen:
    """Rows of a `FaceScores`."""

    scores: Floats
    inputs: Floats
    signs: Floats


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
        self._cues, self._quietness = Cues(model.step_seconds), Quietness(model.step_seconds)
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
    ) -> Observations:
        """The steps that are now complete. With `flush`, none waits for a late picture."""
        self.clock += len(samples)
        self.gaps.append(np.full(steps_before(self.clock, self._model.step) - self.gaps.end, gap, np.float32))
        heard = self._acoustic.push(samples, last)
        audio = heard.scores
        self._levels.append(heard.levels)
        self._own_voice.append(heard.own_voice)
        self._heights.append(heard.heights)
        start, end = self.steps, self._levels.end
        self._audio.end = self._posteriors.end = end - len(audio)
        if self._faces or self._config.learn or "lips" in self._config.require:
            self._audio.append(audio)
        verdicts = None
        if self._synchrony:
            self._posteriors.append(state_posteriors(audio))
            for face in self._faces:
                face.advance(lips, self.clock, end if last else None)
            verdicts = self._compare(self._synchrony, end, last or flush)
            end = min(end, self._synchrony.decided)
            audio = self._audio.read(start, end)
        self.steps = end
        weights, levels = np.ones(len(audio), np.float32), self._levels.read(start, end)
        lip_read = np.zeros_like(weights)
        if self._config.streams == "video":
            audio[:], audio[:, SILENCE], weights[:], levels[:] = _NOTHING_TO_SEE, 0, 0, 1
        if verdicts and (count := len(verdicts.trust)):
            self._verdicts.end = end - count
            waited = verdicts.known_at - np.arange(end - count, end)
            self._verdicts.append(np.column_stack([verdicts.faces, verdicts.delays, verdicts.trust, waited]))
            if (lips or self._network) and self._config.streams != "audio":
                self._weigh(
                    lips, verdicts, audio[-count:], weights[-count:], levels[-count:], lip_read[-count:]
                )
        self.audio_weights.append(weights)
        return Observations(audio, levels, self._own_voice.read(start, end), lip_read)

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

    def _weigh(
        self,
        lips: LipModel | None,
        verdicts: Verdicts,
        scores: Floats,
        weights: Floats,
        levels: Floats,
        lip_read: Floats,
    ) -> None:
        """Turn the audio's scores for the latest steps into those of both streams, in place."""
        config, end = self._config, self.steps
        start = end - len(scores)
        seen = self._seen(verdicts.faces, np.arange(start, end) + verdicts.delays, verdicts.known_at)
        face = seen.signs[:, QUALITY] > 0
        if config.streams == "video":
            scores[face] = seen.scores[face]
            return
        if lips:
            scores[:] = lips.adapted(scores, seen.signs[:, USABLE] * seen.signs[:, FAMILIAR])
        heights, lip_scores = self._heights.read(start, end), seen.scores
        trust = np.minimum(verdicts.trust / SURE, 1) * seen.signs[:, USABLE]
        if config.audio_weight is not None:
            weights[face] = config.audio_weight
        elif lips and not self._network:
            for_the_ears = run_layers(lips.weighting, self._cues.push(scores, heights, lip_scores))[:, 0]
            weights -= logistic(-for_the_ears) * trust
        else:
            quietness = self._quietness.push(heights)
            trust *= 1 - quietness * doubt(verdicts.trust)  # In quiet, the face must surely be the one heard.
            weights /= 1 + trust
            lip_read[:] = trust * (1 - quietness)
        # This needs no trust: a command from out of view is scaled as a whole, which changes nothing.
        levels[face] *= np.maximum(seen.signs[face, SPEAKING], _SOMEONE_ELSES)
        if not self._live and lips:
            alone = face & (self.gaps.read(start, end) > 0)
            weights[alone], levels[alone], lip_scores[alone] = 0, 1, seen.scores[alone]
        scores[:] = fuse(scores, lip_scores, weights)
        if self._network:  # An acoustic network's scores flatten in noise by themselves, so count in full.
            scores /= np.maximum(weights, 1 - weights)[:, None]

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
        heard = (ring.read(start, end) for ring in (self._audio, self._levels, self._heights))
        audio, levels, heights = heard
        if not self._faces or end <= max(start, self._faces[0].first):
            return ScoredSteps(audio, levels, heights, None)
        face, delay, trust, waited = self._verdicts.read(end - 1, end)[0].tolist()
        same = np.ones(end - start, np.int64)
        seen = self._seen(
            int(face) * same, np.arange(start, end) + int(delay), (end - 1 + int(waited)) * same
        )
        return ScoredSteps(audio, levels, heights, seen, trust)
