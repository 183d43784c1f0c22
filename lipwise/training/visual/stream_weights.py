"""Learns when to trust the ears and when the lips, from clips set in noise. It is never told the SNR."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lipwise.corpus.augment import NoiseMaker, excerpt, mix, pick
from lipwise.corpus.parallel import map_shared
from lipwise.decoding.stream_weights import CUES, SHARPNESS, Cues, fuse, posteriors
from lipwise.media.stream import Decibels
from lipwise.models.model import Model
from lipwise.models.units import SILENCE
from lipwise.models.visual.lips import LipModel
from lipwise.numeric import Floats, Ints
from lipwise.training.perceptron import Batch, fit_layers, random_layers, shuffled_batches
from lipwise.training.visual.mouths import Filmed

_LOG_ODDS = np.linspace(-4, 4, 9)
"""The weights at which each step's loss is worked out. Between them it is interpolated."""
_SECONDS = 1800
_STEPS_KEPT = 0.35
_CAUTION = 0.8
"""In quiet the ears are enough, and the camera in use may be worse than the one in training."""
_HIDDEN, _BATCH, _UPDATES = 12, 256, 1500


def _in_noise(sound: Floats, noises: NoiseMaker, rng: np.random.Generator) -> tuple[Floats, Decibels]:
    kind, snr = rng.random(), rng.triangular(-14, -5, 25)
    if kind < 0.15:
        return sound, np.inf
    talker = excerpt(pick(noises.speech, rng), len(sound), rng)
    return mix(sound, talker if kind < 0.4 else noises.draw(len(sound), rng), snr), snr


def _losses(audio: Floats, lips: Floats, states: Ints, log_prior: Floats) -> Floats:
    """(steps, weights): how unlikely the true state is."""
    losses = []
    for log_odds in _LOG_ODDS:
        weight = float(1 / (1 + np.exp(-log_odds)))
        weights = np.full(len(states), weight, np.float32)
        # Only the streams' ratio is being learned, so the one that is trusted more counts in full.
        shares = posteriors(SHARPNESS / max(weight, 1 - weight) * fuse(audio, lips, weights) + log_prior)
        losses.append(-np.log(shares[np.arange(len(states)), states] + 1e-7))
    return np.column_stack(losses)


def fit_weighting(
    model: Model, reader: LipModel, unseen: Sequence[tuple[Filmed, Floats]], noises: NoiseMaker, seed: int
) -> LipModel:
    """`reader` with its weighting. `unseen` pairs clips with lip scores from a model new to them."""
    counts = np.bincount(
        np.concatenate([clip.labels for clip, _ in unseen]), minlength=model.units.state_count
    )
    log_prior = np.zeros(len(counts), np.float32)
    log_prior[SILENCE] = np.log(1 + 0.2 * counts[SILENCE] / np.mean(counts[1:]))

    def example(i: int) -> tuple[Floats, Floats]:
        (clip, lips), rng = unseen[i % len(unseen)], np.random.default_rng([seed, i])
        sound, snr = _in_noise(clip.sound, noises, rng)
        heard = model.acoustic_stream().push(sound, last=True)
        steps = min(len(heard.scores), len(lips))
        audio, lips, states = reader.adapted(heard.scores[:steps]), lips[:steps], clip.labels[:steps]
        cues = Cues(model.step_seconds).push(audio, heard.heights[:steps], lips)
        kept = rng.random(steps) < np.where(states == SILENCE, 0.2, 1) * _STEPS_KEPT
        caution = np.interp(snr, [5, 25], [0, _CAUTION]) * np.maximum(1 - _LOG_ODDS, 0)
        return cues[kept], _losses(audio[kept], lips[kept], states[kept], log_prior) + caution

    count = round(_SECONDS / model.step_seconds / np.mean([len(clip.labels) for clip, _ in unseen]))
    cues, losses = (
        np.concatenate(part) for part in zip(*map_shared(example, range(max(count, 20))), strict=True)
    )
    centre, spread, rng = cues.mean(axis=0), cues.std(axis=0) + 1e-3, np.random.default_rng(seed)
    slopes = np.diff(losses, axis=1)

    def batch(rows: Ints) -> Batch:
        def gradient(outputs: Floats) -> Floats:
            place = np.searchsorted(_LOG_ODDS[1:-1], outputs[:, 0])
            beyond = outputs - np.clip(outputs, _LOG_ODDS[0], _LOG_ODDS[-1])
            return (slopes[rows, place][:, None] + beyond).astype(np.float32)

        return (cues[rows] - centre) / spread, gradient

    def batches() -> Iterator[Batch]:
        while True:
            yield from map(batch, shuffled_batches(np.arange(len(cues)), _BATCH, rng))

    layers = random_layers([CUES, _HIDDEN, 1], rng)
    fit_layers(layers, batches(), _UPDATES, rate=1e-2, decay=0.1)
    return replace(reader, weighting=(layers[0].after_standardising(centre, spread), layers[1]))
