"""The SRFC paper's features and HMMs, built from Lipwise's parts. A step is 10 ms in both streams."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import savgol_filter
from sklearn.decomposition import PCA

from lipwise.corpus.clips import Clip
from lipwise.decoding.alignment import align
from lipwise.decoding.graph import Graph, WordArc, build_graph
from lipwise.features.audio import FRAME_SECONDS
from lipwise.features.deltas import ExponentialDelta
from lipwise.features.lips import STATICS, LipFrontEnd, describe, level_contrast
from lipwise.features.mfcc import HOP, MelSpectrum, cepstra
from lipwise.grammar.language import Grammar
from lipwise.lexicon.pronunciations import pronounce
from lipwise.media.stream import Seconds
from lipwise.models.mixtures import Mixtures
from lipwise.models.units import WordUnits
from lipwise.numeric import Floats, Ints
from lipwise.training.acoustic.gaussians import by_label, fit_mixtures

WORD_STATES, SILENCE_STATES, SILENCE_COMPONENTS = 8, 3, 3
CEPSTRA, BANDS = 13, 26
ALPHA_STEP: Seconds = 0.02
"""The paper's alpha of 0.85 is a time constant of 120 ms, so it is a decay per 20 ms."""
_SILENCE = "<silence>"
_FIRST_WORD_STATE = 1 + SILENCE_STATES
"""State 0 is the graph's own one-state pause, which is never given a score."""
_PCA_PICTURES = 5000


def with_regression_deltas(statics: Floats, reach: Seconds) -> Floats:
    """And the first and second derivatives, each a slope fitted over `reach` either side."""
    parts = [statics]
    for _ in range(2):
        window = 2 * round(reach / FRAME_SECONDS) + 1
        parts.append(savgol_filter(parts[-1], window, 1, deriv=1, axis=0, mode="nearest"))
    return np.hstack(parts)


def with_exponential_deltas(statics: Floats, alpha: float) -> Floats:
    delta = ExponentialDelta(statics.shape[1], -ALPHA_STEP / math.log(alpha), FRAME_SECONDS)
    return np.hstack([statics, delta.push(statics)])


def mfcc(sound: Floats) -> Floats:
    """(steps, 39), less the clip's mean."""
    powers = MelSpectrum(bands=BANDS).push(sound)
    statics = cepstra(powers + np.float32(1e-8) * powers.max(), CEPSTRA)
    return with_regression_deltas(statics - statics.mean(axis=0), 2 * FRAME_SECONDS)


def _pixels(clip: Clip) -> Floats:
    return level_contrast(np.array([mouth.crop for mouth in clip.mouths if mouth.crop is not None]))


def fit_pca(clips: Sequence[Clip]) -> PCA:
    every = max(1, sum(len(clip.mouths) for clip in clips) // _PCA_PICTURES)
    pixels = np.concatenate([_pixels(clip)[i % every :: every].copy() for i, clip in enumerate(clips)])
    return PCA(STATICS, svd_solver="randomized", random_state=0).fit(pixels)


def lip_statics(clip: Clip, steps: int, pca: PCA | None = None) -> Floats:
    """DCTs, or principal components, less the clip's mean. Zero where no face is seen."""
    times, statics, qualities = describe(clip.mouths)
    if pca:
        statics[qualities > 0] = pca.transform(_pixels(clip))
    statics -= statics[qualities > 0].mean(axis=0)
    front_end = LipFrontEnd(HOP)
    front_end.add(times, statics, qualities)
    return front_end.advance(steps)[0][:, :STATICS].copy()


@dataclass(frozen=True)
class Stream:
    """One stream's output densities."""

    spread: Floats
    """Frames are divided by it: lip deltas are smaller than the least variance that mixtures may have."""
    silence: Mixtures
    words: Mixtures

    def scores(self, frames: Floats, needed: Ints | None = None) -> Floats:
        """(steps, states). If `needed` lists some of the words' states, the others get no score."""
        frames = frames / self.spread
        scores = np.full((len(frames), _FIRST_WORD_STATE + len(self.words.weights)), -np.inf, np.float32)
        scores[:, 1:_FIRST_WORD_STATE] = self.silence.log_likelihoods(frames)
        if needed is None:
            scores[:, _FIRST_WORD_STATE:] = self.words.component_scores(frames)[:, 0]
        else:
            words, own = self.words, needed - _FIRST_WORD_STATE
            some = Mixtures(words.weights[own], words.means[own], words.variances[own])
            scores[:, needed] = some.component_scores(frames)[:, 0]
        return scores


def weighted(audio: Floats, video: Floats, audio_weight: float) -> Floats:
    """Eq. 7, with exponents that add up to 1."""
    both = audio.copy()
    both[:, 1:] = audio_weight * audio[:, 1:] + (1 - audio_weight) * video[:, 1:]
    return both


class Hmms:
    """The states and graphs that the streams share, for one set of training transcripts."""

    def __init__(self, transcripts: Sequence[Sequence[str]], grammar: Grammar) -> None:
        self._transcripts = transcripts
        self._known = sorted({word for words in transcripts for word in words})
        self._units = WordUnits({_SILENCE: SILENCE_STATES} | dict.fromkeys(self._known, WORD_STATES))
        self._chains = self._units.chains(self._units.lengths)
        self._sentences = [
            self._graph([(i, i + 1, word, 0.0) for i, word in enumerate(words)], {len(words): 0.0})[0]
            for words in transcripts
        ]
        self._spoken = [np.array([s for w in words for s in self._chains[w][0]]) for words in transcripts]
        self._grammar, self._words = self._graph(grammar.arcs, grammar.finals)

    def _graph(self, arcs: Sequence[WordArc], finals: Mapping[int, float]) -> tuple[Graph, list[str]]:
        """Silence may come at any node. A word that was never heard in training cannot be recognised."""
        pauses = [(node, node, _SILENCE, 0.0) for node in range(1 + max(arc[1] for arc in arcs))]
        known = [arc for arc in arcs if arc[2] in self._chains]
        return build_graph(pauses + known, finals, self._chains, self._units.skippable)

    def phoneme_classes(self) -> Ints:
        """Each state's class. A word's states are shared evenly among its phonemes in the dictionary."""
        forms, names = pronounce(self._known, {}), [_SILENCE] * _FIRST_WORD_STATE
        for word in self._known:
            phonemes = forms[word][0] if word in forms else (word,)
            names += [phonemes[(2 * s + 1) * len(phonemes) // (2 * WORD_STATES)] for s in range(WORD_STATES)]
        return np.unique(names, return_inverse=True)[1]

    def flat_start(self, mfccs: Iterable[Floats]) -> list[Ints]:
        """Each clip's states, spread evenly over its loud steps: there may be pauses between words."""
        labels = []
        for frames, spoken in zip(mfccs, self._spoken, strict=True):
            level = uniform_filter1d(frames[:, 0], 9)
            low, high = np.percentile(level, [10, 95])
            loud = np.flatnonzero(level >= low + 0.4 * (high - low))
            labels.append(1 + np.arange(len(frames)) % SILENCE_STATES)
            labels[-1][loud] = spoken[np.arange(len(loud)) * len(spoken) // len(loud)]
        return labels

    def train(
        self, frames: Sequence[Floats], labels: Sequence[Ints], rounds: int
    ) -> tuple[Stream, list[Ints]]:
        """Viterbi training of one stream alone, from `labels`, with `rounds` new alignments."""
        labels, pooled, stream = list(labels), np.concatenate(frames), None
        spread = pooled[::10].std(axis=0) + np.float32(1e-12)
        pooled /= spread
        for done in range(rounds + 1):
            for i, graph in enumerate(self._sentences if done else ()):
                if (cells := align(graph, stream.scores(frames[i], self._spoken[i]))) is not None:
                    labels[i] = graph.state[cells]
            groups = by_label(pooled, np.concatenate(labels), self._units.state_count)
            quiet = groups[1:_FIRST_WORD_STATE]
            quiet = quiet if any(map(len, quiet)) else [pooled] * SILENCE_STATES
            stream = Stream(
                spread,
                fit_mixtures(quiet, SILENCE_COMPONENTS, stream and stream.silence),
                fit_mixtures(groups[_FIRST_WORD_STATE:], 1, passes=1),
            )
        return stream, labels

    def decode(self, scores: Floats) -> list[str]:
        """The grammar's best sentence, with no pruning."""
        if (cells := align(self._grammar, scores)) is None:
            return []
        entered = cells[np.isin(cells, self._grammar.entry_cell) & (np.diff(cells, prepend=-1) != 0)]
        return [word for number in self._grammar.word[entered] if (word := self._words[number]) != _SILENCE]
