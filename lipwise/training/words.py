"""Whole-word HMMs from recordings and plain transcripts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from lipwise.decoding.alignment import align
from lipwise.decoding.graph import PAUSE, sentence_graph
from lipwise.errors import LipwiseError
from lipwise.features.audio import AudioFrontEnd
from lipwise.media.stream import to_samples
from lipwise.models.gaussians import GaussianScorer
from lipwise.models.hearing import FrameJudge
from lipwise.models.units import SILENCE, WordUnits
from lipwise.numeric import Floats, Ints
from lipwise.training import flat_start
from lipwise.training.augment import NoiseMaker, filtered, mix, power, random_room
from lipwise.training.clips import Clip
from lipwise.training.flat_start import PROJECTED, Transcribed, fit_scorer, spoken_span
from lipwise.training.gaussians import by_label, discriminant
from lipwise.training.judge import fit_judge
from lipwise.training.parallel import map_shared

STRIDE = 2
_STEPS_PER_STATE = 1.9
_FEWEST_STATES, _MOST_STATES = 3, 24
_NOISY_STEPS = 900_000
"""Noisy copies are made until there are about this many steps."""
_FEWEST_COPIES, _MOST_COPIES = 2, 24
_MIXTURE_ROUNDS = 5
ROUNDS = 2 * flat_start.ROUNDS + 2 + _MIXTURE_ROUNDS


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


def _transcribed(clips: Sequence[Clip], frames: Sequence[Floats], units: WordUnits) -> list[Transcribed]:
    chains = units.chains(units.lengths)
    return [
        Transcribed(f, sentence_graph(c.words, chains, units.skippable))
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
        cells = align(utterance.graph, scorer.projected_scores(scorer.projection(utterance.frames)))
        assert cells is not None
        places = np.where(
            utterance.graph.word[cells] == PAUSE,
            0,
            np.searchsorted(utterance.graph.entry_cell, cells, "right"),
        )
        spans.append([np.flatnonzero(places == place + 1) for place in range(len(clip.words))])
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


def _disturbed(clip: Clip, labels: Ints, noises: NoiseMaker, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """A copy's frames and labels. Its start is moved, so that nothing is learned from the time into a clip."""
    step = to_samples(0.01) * STRIDE
    lead = int(np.argmax(labels != SILENCE))
    cut = int(rng.integers(lead + 1)) if rng.random() < 0.25 else 0
    added = int(rng.integers(40)) if rng.random() < 0.25 else 0
    level = power(clip.sound) / max(float(np.mean(labels != SILENCE)), 0.1)
    sound = np.pad(clip.sound[cut * step :], (added * step, added * step))
    labels = np.pad(labels[cut:], added, constant_values=SILENCE)
    if rng.random() < 0.6:
        room = random_room(rng) if rng.random() < 0.25 else None
        sound = filtered(sound, rng, ripple=2.5, room=room, narrow=rng.random() < 0.2)
        level *= power(sound) * len(sound) / (power(clip.sound) * len(clip.sound))
    if rng.random() < 0.85:
        sound = mix(sound, noises.draw(len(sound), rng), rng.triangular(-6, 2, 30), level)
    frames = AudioFrontEnd().push(sound)
    count = min(len(frames) // STRIDE, len(labels))
    return frames[np.arange(count) * STRIDE + rng.integers(STRIDE, size=count)], labels[:count]


def fit_audio(
    clips: Sequence[Clip], labels: Sequence[Ints], states: int, noises: NoiseMaker, components: int, seed: int,
    after_round: Callable[[], object],
) -> tuple[GaussianScorer, FrameJudge]:  # fmt: skip
    """From the clean clips and noisy copies of them, all under the clean clips' alignment."""
    steps = sum(map(len, labels))
    copies = int(np.clip(_NOISY_STEPS // steps, _FEWEST_COPIES, _MOST_COPIES))
    jobs = [(copy, i) for copy in range(copies + 1) for i in range(len(clips))]

    def frames_of(job: tuple[int, int], projection: Callable[[Floats], Floats]) -> tuple[Floats, Ints]:
        copy, i = job
        if not copy:
            return projection(AudioFrontEnd().push(clips[i].sound)[::STRIDE]), labels[i]
        frames, copy_labels = _disturbed(clips[i], labels[i], noises, np.random.default_rng([seed, copy, i]))
        return projection(frames), copy_labels

    def groups_of(chosen: list[tuple[int, int]], projection: Callable[[Floats], Floats]) -> list[Floats]:
        made = map_shared(partial(frames_of, projection=projection), chosen)
        after_round()
        return by_label(np.concatenate([m[0] for m in made]), np.concatenate([m[1] for m in made]), states)

    sample = np.random.default_rng(seed).permutation(len(jobs))[
        : 1 + len(jobs) * 250_000 // (steps * (copies + 1))
    ]
    groups = groups_of([jobs[i] for i in sample], np.copy)
    projection, judge = discriminant(groups, PROJECTED), fit_judge(groups)
    groups, scorer = groups_of(jobs, projection), None
    groups[SILENCE] = groups[SILENCE][:: 1 + len(groups[SILENCE]) // 100_000]
    for done in range(_MIXTURE_ROUNDS):
        scorer = fit_scorer(
            projection, groups, min(components, max(2**done, components >> (3 - min(done, 3)))), scorer
        )
        after_round()
    assert scorer is not None
    return scorer, judge
