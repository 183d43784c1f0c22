"""Which face is being heard, if any, and how late its pictures are.

A mouth's scores are set against the sound's at every delay that a camera may have. If the sound is this
mouth's, one delay keeps fitting better than the mean of them all, and otherwise none does. So a still face or
a poor lip model proves nothing. A forward filter over (face or none, delay) sums up the evidence.
"""

from typing import NamedTuple

import numpy as np

from lipwise.media.stream import Seconds
from lipwise.numeric import Floats, Ints, compiled

MOST_FACES = 3
EARLIEST: Seconds = -0.15
LATEST: Seconds = 0.45
"""The two ends are decoys. A mouth that starts or stops long before or after the sound fits them best."""
_IN_STEP, _IN_STEP_SPREAD = 0.6, 0.03
"""The share of cameras that are in step, and within how many seconds."""
_CHANCE = 0.03
"""The share of steps at which even the right delay fits no better than the others."""
_LUCK = 0.02
"""A speaking mouth that fits at no delay, by less than this share of a random sound's fit, is not heard."""
_EVIDENCE_LASTS: Seconds = 0.06
"""Neighbouring steps say much the same, so this long counts as one observation."""
_BEGIN, _BEGIN_RESTED, _END, _END_SILENT, _DRIFT = 0.1, 20.0, 0.3, 0.5, 0.005
"""Chances a second: that a speaking mouth starts to be the one heard, and more so after a rest; that it
stops, and more so when silent; and that the delay changes."""
_RESTING, _TIRING = 1.0, 0.2  # seconds
_SURE, _KNOWN_WITHIN = 0.9, 0.05


class Verdicts(NamedTuple):
    """For each step of sound."""

    faces: Ints
    delays: Ints
    """In steps."""
    trust: Floats
    """The probability that this face is the one heard."""
    known_at: Ints
    """How many steps had been seen when this was decided."""


@compiled
def _compare(heard: Floats, seen: Floats, power: float, out: Floats) -> None:
    """Each row of `seen` against the rows of `heard` from the same one on. The last is the first delay."""
    delays = out.shape[1]
    for t in range(len(seen)):
        total, count = 0.0, 0
        for d in range(delays):
            row, fit = heard[t + delays - 1 - d], np.float32(0)
            for state in range(len(row)):
                fit += row[state] * seen[t, state]
            out[t, d] = fit
            total, count = total + float(fit), count + int(fit > 0)
        usual = total / count + _LUCK * seen[t, 1:].mean()
        for d in range(delays):
            out[t, d] = (_CHANCE + (1 - _CHANCE) * out[t, d] / usual) ** power if out[t, d] > 0 else 1


@compiled
def _update(
    belief: Floats, rested: Floats, ratios: Floats, speaking: Floats, prior: Floats, step: float
) -> None:
    """One step of the filter. The last row of `belief` is for no face."""
    for f in range(len(speaking)):
        speaks, silent = speaking[f], 1 - speaking[f]
        beginning, ending = speaks * (_BEGIN + _BEGIN_RESTED * rested[f]), _END + silent * _END_SILENT
        rested[f] += step * (silent * (1 - rested[f]) / _RESTING - speaks * rested[f] / _TIRING)
        for d in range(len(prior)):
            flow = step * (beginning * belief[-1, d] - ending * belief[f, d])
            belief[f, d] = (belief[f, d] + flow) * ratios[f, d]
            belief[-1, d] += step * _DRIFT * speaks * prior[d] - flow
    total = belief.sum()
    for f in range(len(belief)):
        for d in range(len(prior)):
            belief[f, d] /= total


@compiled
def _likeliest(belief: Floats, in_view: Floats) -> tuple[int, int, float]:
    """The face, the place of its delay, and the probability that this face is heard."""
    face, share, best = 0, -1.0, 1
    for f in range(len(in_view)):
        own = belief[f, 1:-1].sum() + 1e-9 * in_view[f]
        if own > share:
            face, share = f, own
    for d in range(2, belief.shape[1] - 1):
        if belief[face, d] + 1e-6 * belief[-1, d] > belief[face, best] + 1e-6 * belief[-1, best]:
            best = d
    return face, best, share


@compiled
def _decide(
    ratios: Floats, speaking: Floats, in_view: Floats, prior: Floats, earliest: int, step: float,
    belief: Floats, rested: Floats, counters: Ints, choices: Ints, trust: Floats,
) -> int:  # fmt: skip
    """Fills `choices` and `trust` for the steps that can now be decided, and gives their number.

    `counters` holds the steps seen, and those decided.
    """
    done = 0
    for t in range(len(ratios)):
        _update(belief, rested, ratios[t], speaking[t], prior, step)
        present = counters[0] = counters[0] + 1
        face, best, share = _likeliest(belief, in_view[t])
        wait = max(earliest + best, 0) if in_view[t, face] > 0 else 0
        while counters[1] < present - wait:
            choices[done, 0], choices[done, 1], choices[done, 2] = face, earliest + best, present
            trust[done], counters[1], done = share, counters[1] + 1, done + 1
    return done


class Synchrony:
    """Takes the steps from `first` on, and decides on each as soon as its picture has come."""

    def __init__(self, step: Seconds, first: int) -> None:
        self._step = step
        self.earliest, self.latest = round(EARLIEST / step), round(LATEST / step)
        self._delays = np.arange(self.earliest, self.latest + 1) * step
        in_step = np.exp(-0.5 * (self._delays / _IN_STEP_SPREAD) ** 2)
        self._prior = _IN_STEP * in_step / in_step.sum() + (1 - _IN_STEP) / len(in_step)
        self._belief = np.vstack([np.zeros((MOST_FACES, len(in_step))), self._prior])
        self._rested = np.ones(MOST_FACES)
        self._counters = np.array([first, first])

    @property
    def delay(self) -> Seconds | None:
        """None until it is known closely."""
        chances, delays = self._belief.sum(axis=0)[1:-1], self._delays[1:-1]
        near = chances * (abs(delays - delays[chances.argmax()]) <= _KNOWN_WITHIN)
        return round(float(near @ delays / near.sum()), 3) if near.sum() > _SURE else None

    @property
    def seen(self) -> int:
        return int(self._counters[0])

    @property
    def decided(self) -> int:
        return int(self._counters[1])

    def ratios(self, heard: Floats, seen: Floats) -> Floats:
        """(steps, delays) Likelihood ratios, from the sound's posteriors and a mouth's likelihoods.

        `heard` starts `latest` steps before `seen` and ends `-earliest` after. A row of zeros says nothing.
        """
        out = np.empty((len(seen), len(self._delays)), np.float32)
        _compare(heard, seen, self._step / _EVIDENCE_LASTS, out)
        return out

    def push(self, ratios: Floats, speaking: Floats, in_view: Floats, flush: bool) -> Verdicts:
        """The arguments are by step and face. `flush` decides on every step, with what is known."""
        room = self.seen - self.decided + len(ratios)
        choices, trust = np.zeros((room, 3), np.int64), np.zeros(room, np.float32)
        settings = self._prior, self.earliest, self._step, self._belief, self._rested, self._counters
        done = _decide(ratios, speaking, in_view, *settings, choices, trust)
        if flush:
            face, best, trust[done:] = _likeliest(self._belief, np.zeros(ratios.shape[1], np.float32))
            choices[done:] = face, self.earliest + best, self.seen
            self._counters[1], done = self.seen, room
        return Verdicts(choices[:done, 0], choices[:done, 1], trust[:done], choices[:done, 2])
