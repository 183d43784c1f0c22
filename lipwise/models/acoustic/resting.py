"""Spares the scorer the steps in which NmRMR's small model finds nothing like speech."""

import sys

import numpy as np

from lipwise.features.audio import DIMENSIONS
from lipwise.media.stream import Seconds
from lipwise.models.acoustic.gaussians import GaussianScorer
from lipwise.models.acoustic.network import Network, NetworkStream
from lipwise.models.units import SILENCE
from lipwise.numeric import Flags, Floats, Ints, compiled

_LEAD_IN: Seconds = 0.15
"""A weak first sound is often missed, so scoring starts this long before."""
_RUN_UP: Seconds = 0.45
"""And the scorer is given this much before that, to learn the noise."""
_HANGOVER: Seconds = 0.6
_SETTLING: Seconds = 0.5
_UNUSUAL, _LEAST_DEVIATION = 5.0, 0.1
"""Odds that stand this many mean deviations over the room's usual ones are taken for speech."""
_UNLIKE_SPEECH = -30.0
"""Outside the search's beam, so that it rests too."""


@compiled
def _find_speech(odds: Floats, rate: float, room: Floats, speech: Flags) -> None:
    """`room` carries the usual odds and their deviation from one block to the next."""
    for t in range(len(odds)):
        least = min(0.0, room[0] + _UNUSUAL * max(room[1], _LEAST_DEVIATION))
        speech[t] = odds[t] > least
        if odds[t] < 0:
            change = min(odds[t], least) - room[0]
            room[0] += rate * change
            room[1] += rate * (abs(change) - room[1])


class RestingScorer:
    """Each stretch of speech is scored as a stream of its own. All else is silence."""

    def __init__(self, scorer: GaussianScorer | Network, stride: int, step: Seconds, scale: float) -> None:
        self._scorer, self._scale = scorer, np.float32(scale)
        self._lead_in, self._hangover = int(_LEAD_IN / step), round(_HANGOVER / step)
        self._rate, self._room = step / _SETTLING, np.array([-3.0, 0.0])
        self._frames: Floats = np.zeros((0, DIMENSIONS), np.float32)
        self._sources: Ints = np.zeros((0, stride), np.int64)
        """Of the steps from `_first` on, which may yet lead in to speech."""
        self._run_up, self._first, self._surplus = round(_RUN_UP / step), 0, 0
        self._open: GaussianScorer | NetworkStream | None = scorer.open()
        self._done, self._awake_until = 0, self._hangover
        self._nothing = self._open.push(self._frames, self._sources)
        self.restless_from = sys.maxsize
        """From this step on all are scored."""

    def push(self, frames: Floats, sources: Ints, odds: Floats, last: bool) -> tuple[Floats, Floats]:
        """As for the scorer. `odds` are each step's log odds of speech."""
        self._sources = np.concatenate([self._sources, sources + len(self._frames)])
        self._frames = np.concatenate([self._frames, frames])
        speech, end = np.empty(len(odds), bool), self._first + len(self._sources)
        _find_speech(odds, self._rate, self._room, speech)
        speech[max(0, self.restless_from - end + len(odds)) :] = True
        parts = []
        for step in (end - len(odds) + speech.nonzero()[0]).tolist():
            if step >= self._awake_until:
                parts += self._rest(step - self._lead_in)
                self._open, self._surplus = self._scorer.open(), self._done - self._first
            self._awake_until = step + self._hangover
        if self._awake_until > end:
            parts.append(self._score(end, last))
        else:
            parts += self._rest(end if last else end - self._lead_in)
        if len(parts) == 1:
            return parts[0]
        scores, own_voice = map(np.concatenate, zip(*parts, strict=True))
        return scores, own_voice

    def _take(self, end: int) -> tuple[Floats, Ints]:
        count = max(0, end - self._first)
        frames, sources, later = self._frames, self._sources[:count], self._sources[count:]
        used = later[0, 0] if len(later) else len(frames)
        self._frames, self._sources, self._first = frames[used:], later - used, self._first + count
        return frames[: sources[-1, -1] + 1 if count else 0], sources

    def _score(self, end: int, last: bool) -> tuple[Floats, Floats]:
        assert self._open
        scores, own_voice = self._open.push(*self._take(end), last)
        surplus, self._surplus, self._done = self._surplus, max(0, self._surplus - len(scores)), end
        return scores[surplus:] * self._scale, own_voice[surplus:]

    def _rest(self, end: int) -> list[tuple[Floats, Floats]]:
        """Close any stretch of speech, and go on to `end` in silence."""
        parts = [self._score(self._awake_until, last=True)] if self._open else []
        count = max(0, end - self._done)
        self._open, self._done = None, self._done + count
        self._take(self._done - self._run_up)
        scores, own_voice = (np.zeros((count, part.shape[1]), np.float32) for part in self._nothing)
        scores[:, SILENCE + 1 :] = _UNLIKE_SPEECH
        return [*parts, (scores, own_voice)]
