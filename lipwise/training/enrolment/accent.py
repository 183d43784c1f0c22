"""Corrects the bundled network's scores for one person's way of speaking."""

from collections.abc import Iterator, Sequence

import numpy as np

from lipwise.corpus.augment import NoiseMaker, mix
from lipwise.corpus.parallel import map_shared
from lipwise.decoding.stream_weights import SHARPNESS
from lipwise.models.layers import Layers, Projection
from lipwise.models.model import Model
from lipwise.models.units import SILENCE
from lipwise.numeric import Floats, Ints
from lipwise.training.perceptron import Batch, classifying, fit_layers, shuffled_batches
from lipwise.training.visual.mouths import Filmed, spread_over

_CLIPS = 900
_DIRECTIONS = 128
_BATCH, _UPDATES = 256, 400


def fit_accent(clips: Sequence[Filmed], model: Model, noises: NoiseMaker) -> Layers:
    """Two linear maps, from scores to a change in them.

    Only the states that were said compete, by how often they were, so other words gain and lose nothing.
    """
    copies = spread_over(clips, _CLIPS)

    def example(i: int) -> tuple[Floats, Ints]:
        clip, rng = copies[i], np.random.default_rng(i)
        noisy = mix(clip.sound, noises.draw(len(clip.sound), rng), rng.triangular(-5, 0, 35))
        scores = model.acoustic_stream().push(noisy, last=True).scores
        kept = (clip.labels != SILENCE) | (rng.random(len(scores)) < 0.2)
        return scores[kept].astype(np.float16), clip.labels[kept]

    scores, states = (
        np.concatenate(part) for part in zip(*map_shared(example, range(len(copies))), strict=True)
    )
    sample = scores[:: 1 + len(scores) // 8000].astype(np.float32)
    variances, directions = np.linalg.eigh(np.cov(sample.T))
    whitening = (directions / np.sqrt(np.abs(variances) + 1e-3))[:, -_DIRECTIONS:]
    summary = Projection.of(whitening, -sample.mean(axis=0) @ whitening)
    said, labels, counts = np.unique(states, return_inverse=True, return_counts=True)
    log_prior, rng = np.log(counts).astype(np.float32), np.random.default_rng(0)

    def batch(rows: Ints) -> Batch:
        heard = scores[rows].astype(np.float32)
        before, gradient = SHARPNESS * heard[:, said] + log_prior, classifying(labels[rows], smoothing=0)
        return summary(heard), lambda change: gradient(before + SHARPNESS * change)

    def batches() -> Iterator[Batch]:
        while True:
            yield from map(batch, shuffled_batches(np.arange(len(labels)), _BATCH, rng))

    change = Projection.of(np.zeros((_DIRECTIONS, len(said))), np.zeros(len(said)))
    fit_layers((change,), batches(), _UPDATES, rate=2e-3, decay=2.0)
    places = np.eye(model.units.state_count)[said]
    return summary, Projection.of(change.weights @ places, change.bias @ places)
