"""Whose is the speech around a sentence: its own speaker's, or someone else's in the room?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lipwise.decoding.history import History
from lipwise.decoding.search import Spoken
from lipwise.models.layers import logistic
from lipwise.numeric import Floats

_SYLLABLE = 5
"""Steps either way. A consonant is as much its speaker's as the vowel beside it."""
_INTRODUCTION = 12
"""The network is asked about the past during this many of the sentence's first steps."""
_FAINT, _FAINT_WITHOUT_TIMBRE = 10**-2.2, 10**-1.5
"""Shares of the sentence's peak power at which speech is as likely to be someone else's."""
_AS_NEAR = 10**-0.9
_ROOM = (100, 30)
"""From and to this many steps before the sentence. Speech that is no louder than those is the room's."""


class OwnSpeech(NamedTuple):
    own: Floats
    """How surely any speech at a step is the speaker's."""
    loudness: Floats
    """Each step's power, as a share of the sentence's peak."""
    room_is_farther: bool
    """What was heard well before the sentence was clearly quieter than it."""


def _syllable_peaks(loudness: Floats) -> Floats:
    padded = np.concatenate([np.zeros(_SYLLABLE), loudness, np.zeros(_SYLLABLE + 1)])
    return np.asarray(padded[np.arange(len(loudness))[:, None] + np.arange(2 * _SYLLABLE + 1)].max(axis=1))


def _above(peaks: Floats, share: float) -> Floats:
    return np.asarray(peaks**2 / (peaks**2 + share**2))


def own_speech(history: History, words: Sequence[Spoken], first: int, last: int) -> OwnSpeech:
    """For steps `first` to `last`."""
    start, end = words[0].start - first, words[-1].end - first
    levels = history.levels.read(first, last)
    peak = levels[start:end].max() + 1e-30
    peaks = np.concatenate([_syllable_peaks(part) for part in np.split(levels / peak, [start, end])])
    room = np.sort(history.levels.read(*(max(0, words[0].start - steps) for steps in _ROOM)))
    usual = 2 * room[len(room) * 9 // 10] / peak if len(room) else 0
    farther = usual < _AS_NEAR  # Or it may be the speaker, in a long sentence.
    asked = np.arange(start + 1, min(end, start + _INTRODUCTION))
    recalled = history.own_voice.read(first + start + 1, first + start + 1 + len(asked))
    own = _above(peaks, max(usual * farther, _FAINT if recalled.size else _FAINT_WITHOUT_TIMBRE))
    if recalled.size:
        # Beyond its memory, the oldest answer stands.
        delays = np.minimum(asked[:, None] - np.arange(start), recalled.shape[1])
        log_odds = np.take_along_axis(recalled, delays - 1, axis=1).mean(axis=0)
        own[:start] *= np.maximum(logistic(log_odds), _above(peaks[:start], 2 * _AS_NEAR))
    return OwnSpeech(own.astype(np.float32), levels / peak, bool(farther))
