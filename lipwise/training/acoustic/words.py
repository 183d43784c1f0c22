"""Whole-word HMMs from recordings and plain transcripts."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from lipwise.corpus.clips import Clip
from lipwise.decoding.alignment import word_spans
from lipwise.decoding.graph import sentence_graph
from lipwise.errors import LipwiseError
from lipwise.features.audio import AudioFrontEnd
from lipwise.features.mfcc import HOP, MelSpectrum
from lipwise.models.units import SILENCE, WordUnits
from lipwise.numeric import Flags, Floats, Ints
from lipwise.training.acoustic import flat_start
from lipwise.training.acoustic.flat_start import Transcribed, spoken_span

STRIDE = 2
_STEPS_PER_STATE = 1.9
_FEWEST_STATES, _MOST_STATES = 3, 24
_QUIET = 10 ** (-33 / 10)  # of the loudest step
_SHORTEST_SOUND, _LONGEST_CLOSURE = 3, 9  # steps
ROUNDS = 2 * flat_start.ROUNDS


def _units(steps_by_word: dict[str, float], clips: Sequence[Clip], lengths: Sequence[int]) -> WordUnits:
    """States in proportion to each word's length, but few enough for the quickest clip."""
    states = {
        w: int(np.clip(round(steps / _STEPS_PER_STATE), _FEWEST_STATES, _MOST_STATES))
        for w, steps in steps_by_word.items()
    }
    for clip, length in zip(clips, lengths, strict=True):
        if length < _FEWEST_STATES * len(clip.words):
            raise LipwiseError(f"{clip.name}: too short to hold its {len(clip.words)} words")
        while sum(states[word] for word in clip.words) > length:
            states[max(clip.words, key=states.__getitem__)] -= 1
    return WordUnits(dict(sorted(states.items())))


def _quiet(sound: Floats, steps: int) -> Flags:
    """Far below the loudest step or near the noise floor, clicks and the closures within words aside."""
    levels = MelSpectrum(STRIDE * HOP).push(sound).sum(axis=1)
    floor = min(2 * np.percentile(levels, 5), 0.02 * levels.max())
    loud = np.pad(levels > max(_QUIET * levels.max(), floor), _LONGEST_CLOSURE)
    loud = ndimage.binary_opening(loud, np.ones(_SHORTEST_SOUND))
    loud = ndimage.binary_dilation(ndimage.binary_closing(loud, np.ones(_LONGEST_CLOSURE)))
    return np.asarray(~loud[_LONGEST_CLOSURE : _LONGEST_CLOSURE + steps] & loud.any())


def _transcribed(clips: Sequence[Clip], frames: Sequence[Floats], units: WordUnits) -> list[Transcribed]:
    chains = units.chains(units.lengths)
    return [
        Transcribed(f, sentence_graph(c.words, chains, units.skippable), _quiet(c.sound, len(f)))
        for c, f in zip(clips, frames, strict=True)
    ]


def align_words(clips: Sequence[Clip], after_round: Callable[[], object]) -> tuple[WordUnits, list[Ints]]:
    """Word HMMs sized to the speech, and each clip's state at each step.

    A first model guesses each word's length from its spelling, and measures it for the second.
    """
    frames = [AudioFrontEnd().push(clip.sound)[::STRIDE].copy() for clip in clips]
    lengths = [len(clip_frames) for clip_frames in frames]
    _units(dict.fromkeys((word for clip in clips for word in clip.words), 0), clips, lengths)
    guesses = defaultdict(list)
    for clip, clip_frames in zip(clips, frames, strict=True):
        shares = np.array([len(word) + 4 for word in clip.words])
        for word, share in zip(clip.words, shares / shares.sum(), strict=True):
            guesses[word].append(share * len(clip_frames[spoken_span(clip_frames)]))
    units = _units({word: 0.7 * float(np.median(steps)) for word, steps in guesses.items()}, clips, lengths)
    utterances = _transcribed(clips, frames, units)
    scorer, _ = flat_start.flat_start(utterances, units.state_count, after_round)

    measured, spans = defaultdict(list), []
    for clip, utterance in zip(clips, utterances, strict=True):
        cells = utterance.align(scorer.scores(utterance.frames))
        assert cells is not None
        spans.append(word_spans(utterance.graph, cells))
        for word, span in zip(clip.words, spans[-1], strict=True):
            measured[word].append(len(span))
    units = _units({word: float(np.median(steps)) for word, steps in measured.items()}, clips, lengths)
    chains, labels = units.chains(units.lengths), [np.full(length, SILENCE) for length in lengths]
    for clip, clip_labels, clip_spans in zip(clips, labels, spans, strict=True):
        for word, span in zip(clip.words, clip_spans, strict=True):
            clip_labels[span] = chains[word][0][0] + np.arange(len(span)) * units.lengths[word] // len(span)
    return units, flat_start.flat_start(
        _transcribed(clips, frames, units), units.state_count, after_round, labels
    )[1]
