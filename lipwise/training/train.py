"""A word model, with lips where the clips show them, from recordings and their transcripts."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from lipwise.corpus.augment import NoiseMaker, other_voices
from lipwise.corpus.clips import Clip
from lipwise.features.mfcc import HOP
from lipwise.models.model import Costs, Model, Tuning
from lipwise.numeric import Floats
from lipwise.training.acoustic import noise_proofing, words
from lipwise.training.visual import lip_reader
from lipwise.training.visual.mouths import Filmed
from lipwise.training.visual.stream_weights import fit_weighting

log = logging.getLogger(__name__)

TUNING = Tuning(
    words.STRIDE, r=3, n=4, audio_scale=0.15, costs=Costs(word=1.0, switch=2.0, stray=2.0, beam=40.0)
)
_FEWEST_EXAMPLES = 3


def train_model(
    clips: Sequence[Clip], noises: Sequence[Floats] = (), components: int = 4, seed: int = 0
) -> Model:
    """The same clips and seed give the same model."""
    examples = Counter(word for clip in clips for word in clip.words)
    if rare := sorted(word for word, count in examples.items() if count < _FEWEST_EXAMPLES):
        log.warning("said fewer than %d times, so poorly learned: %s", _FEWEST_EXAMPLES, ", ".join(rare))
    faces = [i for i, clip in enumerate(clips) if clip.shows_a_face]
    if faceless := [clip.name for clip in clips if clip.mouths and not clip.shows_a_face]:
        log.warning(
            "no face for most of %d clips, such as %s: only their sound is used", len(faceless), faceless[0]
        )
    rounds = words.ROUNDS + noise_proofing.ROUNDS + (lip_reader.ROUNDS + 1 if faces else 0)
    with threadpool_limits(1), tqdm(desc="training", total=rounds, leave=False, disable=None) as progress:
        units, labels = words.align_words(clips, progress.update)
        sounds, states = [clip.sound for clip in clips], units.state_count
        noise = NoiseMaker(other_voices(sounds, np.random.default_rng(seed)), noises)
        filmed = [Filmed(clips[i].mouths, sounds[i], labels[i], words.STRIDE * HOP) for i in faces]
        jobs = [
            delayed(noise_proofing.fit_audio)(
                sounds, labels, states, noise, components, seed, progress.update
            )
        ]
        jobs += [delayed(lip_reader.fit_lip_reader)(filmed, states, seed, progress.update)] if faces else []
        (scorer, judge), *lips = Parallel(-1, "threading")(jobs)
        model = Model(units, scorer, judge, TUNING)
        for reader, unseen in lips:
            model = replace(model, lips=fit_weighting(model, reader, unseen, noise, seed))
    return model
