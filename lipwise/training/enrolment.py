"""A person's voice and lips from a few minutes of their speech."""

import logging
import shlex
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from lipwise.config import Config
from lipwise.decoding.lip_check import states_said
from lipwise.engine import load_model, load_voice_model
from lipwise.errors import LipwiseError
from lipwise.models import storage
from lipwise.models.layers import Layers, Projection, hidden_output
from lipwise.models.lip_statistics import LipStatistics
from lipwise.models.lips import LipInputs, LipModel
from lipwise.models.model import Model
from lipwise.models.profiles import OwnLips, Profile
from lipwise.models.units import SILENCE
from lipwise.training.augment import NoiseMaker, other_voices
from lipwise.training.clips import Clip
from lipwise.training.gaussians import by_label, discriminant
from lipwise.training.mouths import Filmed, choose_inputs, fit_appearance, spread_over
from lipwise.training.stream_weights import fit_weighting

log = logging.getLogger(__name__)

LEAST_SECONDS_OF_LIPS = 10
_WORST_FIT = -2.5
"""Nats a step below the best states. Under it, the sound does not say the transcript."""
_MASK_SIZE, _DIRECTIONS, _RANDOM_FEATURES = 64, 40, 512
_FOLDS = 4
_LIFT = 6.0


def _aligned(clips: Sequence[Clip], model: Model) -> list[Filmed]:
    chains, filmed = model.units.chains({word for clip in clips for word in clip.words}), []
    for clip in clips:
        scores = model.hearing().push(clip.sound, last=True).scores
        states = states_said(clip.words, scores, chains, model.units.skippable)
        misfit = None if states is None else scores[np.arange(len(states)), states] - scores.max(axis=1)
        if states is None or misfit is None or misfit[states != SILENCE].mean() < _WORST_FIT:
            log.warning("%s: the sound does not match its text, so its lips are left out", clip.name)
        else:
            filmed.append(Filmed(clip.mouths, clip.sound, states, model.step))
    return filmed


def _feature_layer(
    clips: Sequence[Filmed], inputs: LipInputs, model: Model, rng: np.random.Generator
) -> Layers:
    """The inputs as they are, beside random bends of the directions that tell sounds apart.

    This layer stays as it is, so all later learning fits into sums of a fixed size.
    """
    varied = [clip.varied(rng) for clip in spread_over(clips, 180)]
    rows = np.concatenate([inputs.of_clip(frames, qualities) for frames, qualities, _ in varied])
    kin = model.units.kinships[-1] if len(model.units.kinships) > 1 else np.arange(model.units.state_count)
    labels = kin[np.concatenate([states for _, _, states in varied])]
    directions = discriminant(by_label(rows, labels, kin.max() + 1), _DIRECTIONS)
    bends = rng.standard_normal((len(directions.bias), _RANDOM_FEATURES))
    bends *= 2 / (directions(rows[labels != SILENCE]) @ bends).std(axis=0)
    # Lifted far above zero, the inputs pass the rectifier unchanged.
    weights = np.hstack([np.eye(rows.shape[1]), directions.weights @ bends])
    bias = np.append(
        np.full(rows.shape[1], _LIFT), directions.bias @ bends + rng.normal(0, 1, _RANDOM_FEATURES)
    )
    return (Projection.of(weights, bias),)


def _gather(
    clips: Sequence[Filmed], inputs: LipInputs, hidden: Layers, states: int, rng: np.random.Generator
) -> LipStatistics:
    statistics, copies = LipStatistics.empty(states, len(hidden[-1].bias)), 4
    for start in range(0, len(clips), 5):
        varied = [clip.varied(rng) for clip in clips[start : start + 5] for _ in range(copies)]
        rows = np.concatenate([inputs.of_clip(frames, seen)[seen > 0] for frames, seen, _ in varied])
        labels = np.concatenate([labels[seen > 0] for _, seen, labels in varied])
        statistics.add(hidden_output(hidden, rows), labels, 1 / copies)
    return statistics


def learn_lips(clips: Sequence[Clip], model: Model) -> OwnLips:
    filmed, rng = _aligned(clips, model), np.random.default_rng(0)
    seconds = sum(int(np.sum(clip.labels != SILENCE)) for clip in filmed) * model.step_seconds
    if seconds < LEAST_SECONDS_OF_LIPS or len(filmed) < 2:
        raise LipwiseError(
            f"too little to learn lips from: {seconds:.0f} s of speech in {len(filmed)} clips, where it takes "
            f"{LEAST_SECONDS_OF_LIPS} s in two or more; `--streams audio` learns the voice alone"
        )
    inputs, kinships = choose_inputs(filmed, _MASK_SIZE, rng), model.units.kinships
    hidden = _feature_layer(filmed, inputs, model, rng)
    folds = [filmed[i::_FOLDS] for i in range(min(_FOLDS, len(filmed)))]
    parts = [_gather(fold, inputs, hidden, model.units.state_count, rng) for fold in folds]
    unseen = []
    for i, fold in enumerate(folds):
        last = LipStatistics.total(parts[:i] + parts[i + 1 :]).last_layer(kinships)
        unseen += [(clip, last(hidden_output(hidden, inputs.of_clip(*clip.frames())))) for clip in fold[:20]]
    weighting = fit_weighting(
        model, unseen, NoiseMaker(other_voices([clip.sound for clip in filmed], rng)), 0
    )
    statistics = LipStatistics.total(parts)
    layers = (*hidden, statistics.last_layer(kinships))
    return OwnLips(LipModel(inputs, layers, fit_appearance(filmed, rng), weighting), statistics)


def enrol(profile: Profile, clips: Sequence[Clip], config: Config) -> str:
    """Write the profile and say what it holds. Clips that have words and a face teach the lips."""
    voices, readable = load_voice_model(config), [clip for clip in clips if clip.words and clip.shows_a_face]
    with threadpool_limits(1):
        voice = voices.enroll(clip.sound for clip in clips)
        if readable:
            model = load_model(config)
            profile.save("lips", storage.flatten(learn_lips(readable, model)), model.checksum)
    profile.save("voice", voice.arrays(), voices.checksum)
    summary = f"Enrolled {profile.name}: voice from {voice.seconds:.0f} s of speech"
    if readable:
        return f"{summary}, lips from {len(readable)} clips. To use the lips, add --profile {shlex.quote(profile.name)}"
    lips = (
        "The lips are as they were" if profile.has("lips") else "Lips need video of the face, with its text"
    )
    return f"{summary}. {lips}."
