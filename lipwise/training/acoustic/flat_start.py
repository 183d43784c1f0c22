"""HMM training from transcripts alone: spread states evenly, then align and re-estimate in turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lipwise.decoding.alignment import align
from lipwise.decoding.graph import Graph
from lipwise.features.audio import DIMENSIONS, HEIGHT, columns
from lipwise.models.acoustic.gaussians import GaussianScorer
from lipwise.models.layers import Layers, Projection
from lipwise.models.units import SILENCE
from lipwise.numeric import Flags, Floats, Ints
from lipwise.training.acoustic.gaussians import by_label, discriminant, fit_mixtures

PROJECTED = 40
_SURELY = 1000.0  # nats
_SILENCE_SHARE = 6
"""Silence has this many times the components of other states."""
_PLAIN_ROUNDS = (1, 1, 1, 1, 1, 2, 2, 2)
_PROJECTED_ROUNDS = (1, 2, 4, 4)
ROUNDS = len(_PLAIN_ROUNDS) + len(_PROJECTED_ROUNDS)


@dataclass(frozen=True)
class Transcribed:
    frames: Floats
    """(steps, `DIMENSIONS`)"""
    graph: Graph
    quiet: Flags | None = None
    """Steps that are too quiet to be speech. Left to itself, a word takes in the silence after it."""

    def align(self, scores: Floats) -> Ints | None:
        if self.quiet is not None:
            scores[self.quiet, SILENCE] += _SURELY
        return align(self.graph, scores)


def spoken_span(frames: Floats) -> slice:
    """A rough guess at where the speech lies, from how far frames stand above the noise."""
    heights = np.convolve(frames[:, HEIGHT], np.ones(3) / 3, "same")[: len(frames)]
    loud = np.flatnonzero(heights >= 0.55 * heights.max())
    return slice(max(0, loud[0] - 1), loud[-1] + 2)


def _spread_evenly(utterance: Transcribed) -> Ints:
    graph = utterance.graph
    ends = np.append(graph.entry_cell, len(graph.state))
    cells = np.concatenate([np.arange(ends[entry], ends[entry + 1]) for entry in graph.entry_bounds[:-2]])
    labels = np.full(len(utterance.frames), SILENCE)
    spoken = labels[spoken_span(utterance.frames)]
    spoken[:] = graph.state[cells[np.arange(len(spoken)) * len(cells) // len(spoken)]]
    return labels if utterance.quiet is None else np.where(utterance.quiet, SILENCE, labels)


def fit_scorer(
    projection: Layers, groups: list[Floats], components: int, start: GaussianScorer | None = None
) -> GaussianScorer:
    """`groups` holds each state's projected frames."""
    # Recordings trimmed to the last sample leave silence with nothing: it then stands for any sound.
    quiet = groups[:1] if len(groups[0]) else [np.concatenate(groups)]
    silence = fit_mixtures(quiet, components * _SILENCE_SHARE, start.silence if start else None)
    return GaussianScorer(
        projection, silence, fit_mixtures(groups[1:], components, start.speech if start else None)
    )


def flat_start(
    utterances: Sequence[Transcribed],
    state_count: int,
    after_round: Callable[[], object] = lambda: None,
    labels: list[Ints] | None = None,
) -> tuple[GaussianScorer, list[Ints]]:
    """A scorer, and each utterance's state at each step. `labels` replaces the even spread."""
    labels = labels or [_spread_evenly(utterance) for utterance in utterances]
    plain = np.eye(DIMENSIONS, dtype=np.float32)[:, columns(13, (2, 3, 4))]
    projection = Projection(np.ascontiguousarray(plain), np.zeros(plain.shape[1], np.float32))
    for rounds in (_PLAIN_ROUNDS, _PROJECTED_ROUNDS):
        if rounds is _PROJECTED_ROUNDS:
            frames = np.concatenate([utterance.frames for utterance in utterances])
            projection = discriminant(by_label(frames, np.concatenate(labels), state_count), PROJECTED)
        projected = [projection(utterance.frames) for utterance in utterances]
        scorer = None
        for components in rounds:
            groups = by_label(np.concatenate(projected), np.concatenate(labels), state_count)
            scorer = fit_scorer((projection,), groups, components, scorer)
            for i, utterance in enumerate(utterances):
                if (cells := utterance.align(scorer.projected_scores(projected[i]))) is not None:
                    labels[i] = utterance.graph.state[cells]
            after_round()
    assert scorer is not None
    return scorer, labels
