"""New words from old ones: speech that jumps from the middle of a phone to the middle of another like it.

The lists hold few different words, and a network that has learnt them hears "latter" for "latte". A half of
a phone is tied to one neighbour only, so the states stay true across a jump.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from lipwise.media.stream import Samples
from lipwise.models.units import WORD_EDGE
from recipes.english.corpus import Recording

_JUMPS = 0.3
"""The share of phones in which there is one."""
_FADE = np.linspace(0, 1, 128, dtype=np.float32)


class Splicer:
    """For the recordings of one speaker."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self._recordings = recordings
        self._middles: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        """By phone, each second half: its recording, its place there, and the neighbour that it leads to."""
        for number, recording in enumerate(recordings):
            for place, (half, phone, neighbour) in enumerate(recording.pieces.tolist()):
                if half:
                    self._middles[phone].append((number, place, neighbour))
        self._chances = {phone: self._favouring_rare(found) for phone, found in self._middles.items()}

    @staticmethod
    def _favouring_rare(middles: list[tuple[int, int, int]]) -> np.ndarray:
        counts = Counter(neighbour for *_, neighbour in middles)
        chances = np.cumsum([counts[neighbour] ** -0.5 for *_, neighbour in middles])
        return chances / chances[-1]

    def _runs(self, length: Samples, rng: np.random.Generator) -> list[tuple[Recording, int, int]]:
        """Stretches of pieces, from the start of a word to the end of one."""
        recording = self._recordings[rng.integers(len(self._recordings))]
        first = rng.choice(np.flatnonzero((recording.pieces[:, ::2] == (0, WORD_EDGE)).all(axis=1)))
        runs, place = [], first
        while (place := place + 1) < len(recording.pieces):
            half, phone, neighbour = recording.pieces[place]
            length -= recording.starts[place] - recording.starts[place - 1]
            if length <= 0 and not half and neighbour == WORD_EDGE:
                break
            if half and length > 0 and rng.random() < _JUMPS:
                runs.append((recording, first, place))
                number, place, _ = self._middles[phone][self._chances[phone].searchsorted(rng.random())]
                recording, first = self._recordings[number], place
        return [*runs, (recording, first, place)]

    def draw(self, length: Samples, rng: np.random.Generator) -> Recording:
        """About so long, or shorter. It has no words."""
        runs = self._runs(length, rng)
        lengths = np.concatenate([np.diff(source.starts[first : end + 1]) for source, first, end in runs])
        sound, start = np.zeros(lengths.sum() + len(_FADE), np.float32), 0
        for source, first, end in runs:
            begin, stop = source.starts[[first, end]]
            part = source.sound[begin : stop + len(_FADE)].astype(np.float32)
            part[: len(_FADE)] *= _FADE
            part[-len(_FADE) :] *= _FADE[::-1]
            sound[start : start + len(part)] += part
            start += stop - begin
        pieces = np.concatenate([source.pieces[first:end] for source, first, end in runs])
        starts = np.append(0, np.cumsum(lengths))
        return Recording(source.corpus, source.speaker, (), sound.astype(np.int16), False, starts, pieces)
