"""A person's voice and lips from a few minutes of their speech."""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
from threadpoolctl import threadpool_limits

from lipwise.config import Config
from lipwise.core.engine import load_lip_network, load_model
from lipwise.core.speakers import load_voice_model
from lipwise.corpus.augment import NoiseMaker, other_voices
from lipwise.corpus.clips import Clip
from lipwise.decoding.lip_check import states_said
from lipwise.decoding.two_streams import TwoStreamScorer
from lipwise.errors import LipwiseError
from lipwise.media.stream import SAMPLE_RATE, to_samples
from lipwise.models.acoustic.network import Network
from lipwise.models.model import Model
from lipwise.models.profiles import OwnLips, Profile
from lipwise.models.units import SILENCE
from lipwise.models.visual.lip_statistics import LipStatistics
from lipwise.models.visual.lips import LipInputs, LipModel
from lipwise.models.visual.network import LipNetwork
from lipwise.training.enrolment.accent import fit_accent
from lipwise.training.visual.mouths import Filmed, choose_inputs, fit_appearance
from lipwise.training.visual.stream_weights import fit_weighting

log = logging.getLogger(__name__)

LEAST_SECONDS_OF_LIPS = 10
_WORST_FIT = -2.5
"""Nats a step below the best states. Under it, the sound does not say the transcript."""
_FOR_DELAY = to_samples(60)
_MASK_SIZE = 96
_COPIES = 6
_FOLDS = 4


def aligned(clips: Sequence[Clip], model: Model) -> list[Filmed]:
    chains, filmed = model.units.chains({word for clip in clips for word in clip.words}), []
    for clip in clips:
        scores = model.acoustic_stream().push(clip.sound, last=True).scores
        states = states_said(clip.words, scores, chains, model.units.skippable)
        misfit = None if states is None else scores[np.arange(len(states)), states] - scores.max(axis=1)
        if states is None or misfit is None or misfit[states != SILENCE].mean() < _WORST_FIT:
            log.warning("%s: the sound does not match its text, so its lips are left out", clip.name)
        else:
            filmed.append(Filmed(clip.mouths, clip.sound, states, model.step))
    return filmed


def _gather(
    clips: Sequence[Filmed], inputs: LipInputs, states: int, rng: np.random.Generator
) -> LipStatistics:
    statistics = LipStatistics.empty(states, len(inputs.mask) * len(inputs.offsets))
    for clip in clips:
        for frames, qualities, labels in (clip.varied(rng) for _ in range(_COPIES)):
            statistics.add(
                inputs.of_clip(frames, qualities)[qualities > 0], labels[qualities > 0], 1 / _COPIES
            )
    return statistics


def _in_step(clips: Sequence[Clip], model: Model, network: LipNetwork) -> list[Clip]:
    """With the camera's delay taken out, as it will be when the lips are read."""
    scorer = TwoStreamScorer(model, Config(), False, network)
    for clip in takewhile(lambda _: scorer.clock < _FOR_DELAY, clips):
        start = scorer.clock
        for mouth in clip.mouths:
            if mouth.time < len(clip.sound):
                scorer.watch(replace(mouth, time=start + mouth.time))
        for first in range(0, len(clip.sound), SAMPLE_RATE):
            list(scorer.listen(clip.sound[first : first + SAMPLE_RATE], None, gap=False, last=False))
    delay = to_samples(scorer.camera_delay or 0)
    return [replace(c, mouths=[replace(m, time=m.time - delay) for m in c.mouths]) for c in clips]


def learn_lips(clips: Sequence[Clip], model: Model) -> OwnLips:
    """What is learned is added to the lip network's scores. Where there is none, it needs stream weights."""
    network = load_lip_network(model)
    filmed, rng = (
        aligned(_in_step(clips, model, network) if network else clips, model),
        np.random.default_rng(0),
    )
    seconds = sum(int(np.sum(clip.labels != SILENCE)) for clip in filmed) * model.step_seconds
    if seconds < LEAST_SECONDS_OF_LIPS or len(filmed) < 2:
        raise LipwiseError(
            f"too little for the lips: {seconds:.0f} s of speech in {len(filmed)} clips, where it takes "
            f"{LEAST_SECONDS_OF_LIPS} s in two or more; `--streams audio` learns the voice alone"
        )
    inputs, kinships = choose_inputs(filmed, _MASK_SIZE, rng), model.units.kinships
    folds = [filmed[i::_FOLDS] for i in range(min(_FOLDS, len(filmed)))]
    parts = [_gather(fold, inputs, model.units.state_count, rng) for fold in folds]
    noises = NoiseMaker(other_voices([clip.sound for clip in filmed], rng))
    statistics = LipStatistics.total(parts)
    accent = fit_accent(filmed, model, noises) if isinstance(model.scorer, Network) else ()
    reader = LipModel(inputs, (statistics.classifier(kinships),), fit_appearance(filmed, rng), accent=accent)
    if network:
        return OwnLips(reader, statistics)
    unseen = []
    for i, fold in enumerate(folds):
        last = LipStatistics.total(parts[:i] + parts[i + 1 :]).classifier(kinships)
        unseen += [(clip, last(inputs.of_clip(*clip.frames()))) for clip in fold[:20]]
    return OwnLips(fit_weighting(model, reader, unseen, noises, 0), statistics)


def enrol(profile: Profile, clips: Sequence[Clip], config: Config) -> str:
    """Write the profile and say what it holds. Clips that have words and a face teach the lips."""
    voices, readable = load_voice_model(config), [clip for clip in clips if clip.words and clip.shows_a_face]
    with threadpool_limits(1):
        voice = voices.enroll(clip.sound for clip in clips)
        if readable:
            model = load_model(config)
            profile.save_lips(learn_lips(readable, model), model)
    profile.save_voice(voice)
    summary = f"Enrolled {profile.name}: voice from {voice.seconds:.0f} s of speech"
    if readable:
        option = f"--profile {shlex.quote(profile.name)}"
        return f"{summary}, lips from {len(readable)} clips. To use the lips, add {option}"
    lips = (
        "The lips are as they were" if profile.has("lips") else "Lips need video of the face, with its text"
    )
    return f"{summary}. {lips}."
