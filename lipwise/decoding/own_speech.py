"""Whose is the speech around a sentence: its own speaker's, or someone else's in the room?"""

from collections.abc import Sequence

import numpy as np

from lipwise.decoding.history import History
from lipwise.decoding.search import Spoken
from lipwise.numeric import Floats

_SYLLABLE = 5
"""Steps either way. A consonant is as much its speaker's as the vowel beside it."""
_INTRODUCTION = 12
"""The network is asked about the past during this many of the sentence's first steps."""
_FAINT, _FAINT_WITHOUT_TIMBRE, _NEVER_FAINT = 10**-2.2, 10**-1.5, 10**-0.9
"""Shares of the sentence's peak power at which speech is as likely to be someone else's."""
_ROOM = slice(-100, -30)
"""Steps before the sentence that show how loud the room is. Speech that is no louder is the room's."""


def _syllable_peaks(loudness: Floats) -> Floats:
    padded = np.concatenate([np.zeros(_SYLLABLE), loudness, np.zeros(_SYLLABLE + 1)])
    return np.asarray(padded[np.arange(len(loudness))[:, None] + np.arange(2 * _SYLLABLE + 1)].max(axis=1))


def own_speech(history: History, words: Sequence[Spoken], first: int, last: int) -> tuple[Floats, Floats]:
    """For steps `first` to `last`: how surely speech there is the speaker's, and its share of their peak."""
    start, end = words[0].start - first, words[-1].end - first
    levels = history.levels.read(first, last)
    peak = levels[start:end].max() + 1e-30
    loudness = levels / peak
    room = np.sort(
        history.levels.read(*(max(0, words[0].start + step) for step in (_ROOM.start, _ROOM.stop)))
    )
    usual = 2 * room[len(room) * 9 // 10] / peak if len(room) else 0
    peaks = np.concatenate([_syllable_peaks(part) for part in np.split(loudness, [start, end])])
    asked = np.arange(start + 1, min(end, start + _INTRODUCTION))
    recalled = history.own_voice.read(first + start + 1, first + start + 1 + len(asked))
    # A room that is louder than that may be the speaker, in a long sentence.
    faint = max(usual if usual < _NEVER_FAINT else 0, _FAINT if recalled.size else _FAINT_WITHOUT_TIMBRE)
    own = peaks**2 / (peaks**2 + faint**2)
    if recalled.size:
        # Beyond its memory, the oldest answer stands.
        delays = np.minimum(asked[:, None] - np.arange(start), recalled.shape[1])
        log_odds = np.take_along_axis(recalled, delays - 1, axis=1).mean(axis=0)
        own[:start] /= 1 + np.exp(-np.clip(log_odds, -20, 20))
    return own.astype(np.float32), loudness
