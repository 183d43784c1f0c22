"""A whole evaluation: every file of a manifest, under every condition, on each stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lipwise.config import Channels, Config, Streams
from lipwise.core.engine import Engine
from lipwise.core.speakers import load_voice_model
from lipwise.corpus.clips import Clip, read_clip
from lipwise.corpus.parallel import map_job
from lipwise.errors import LipwiseError
from lipwise.evaluation.attempts import attempt, under, variant
from lipwise.evaluation.conditions import Condition, own_generator
from lipwise.evaluation.folds import split_by_speaker, trained_engine
from lipwise.evaluation.measures import Attempt, Measures, measure
from lipwise.evaluation.near_misses import EXACT, KINDS, edited_engines, spoken_command
from lipwise.evaluation.references import NO_EXTRAS, Expected, Extras, Reference
from lipwise.evaluation.voice_errors import Enrolled, VoiceErrors, enrol_speakers
from lipwise.grammar.language import Grammar, any_sequence


@dataclass(frozen=True)
class Recognition:
    condition: str
    noise: str | None
    snr: float | None
    streams: Streams
    measures: Measures


@dataclass(frozen=True)
class Accepted:
    path: str
    said: str
    heard: str


@dataclass(frozen=True)
class NearMisses:
    condition: str
    streams: Streams
    kind: str
    trials: int
    accepted: float
    files: list[Accepted]
    """Those that gave a `final`."""


@dataclass(frozen=True)
class Evaluation:
    recognition: list[Recognition]
    near_misses: list[NearMisses]
    voices: dict[str, VoiceErrors]
    """By condition."""
    folds: list[list[str]]
    """The speakers that each fold tests."""
    notes: list[str]
    errors: list[str]
    """One for each file that was left out."""


@dataclass(frozen=True)
class _Tested:
    reference: Reference
    shows_a_face: bool
    attempts: dict[tuple[Streams, int], Attempt]
    """By streams and the place of the condition."""
    voice_scores: list[list[float]]
    near_misses: dict[tuple[int, str], Attempt]
    """By the place of the condition, and kind."""


@dataclass(frozen=True)
class _Test:
    engines: dict[Streams, Engine]
    conditions: Sequence[Condition]
    enrolled: Enrolled | None
    channel: Channels
    near_misses: bool
    seed: int

    def on_file(self, reference: Reference) -> _Tested:
        pictures = any(engine.watches for engine in self.engines.values())
        return self.on_clip((reference, _read(reference, pictures, self.channel)))

    def on_clip(self, file: tuple[Reference, Clip]) -> _Tested:
        reference, clip = file
        attempts: dict[tuple[Streams, int], Attempt] = {}
        near: dict[tuple[int, str], Attempt] = {}
        scores = []
        fullest = [*self.engines.values()][-1]
        rng = own_generator(reference, self.seed)
        edited = edited_engines(fullest, reference.row, rng) if self.near_misses else {}
        for place, condition in enumerate(self.conditions):
            noisy = under(condition, clip, reference)
            for streams, engine in self.engines.items():
                if streams == "both" and not clip.mouths and "audio" in self.engines:
                    attempts[streams, place] = attempts["audio", place]
                elif streams != "video" or place == 0:  # Noise does not reach the lips.
                    attempts[streams, place] = attempt(engine, noisy, reference)
            near |= {(place, kind): attempt(engine, noisy, reference) for kind, engine in edited.items()}
            if self.enrolled and reference.name not in self.enrolled.used:
                scores.append(self.enrolled.scores(noisy.sound[condition.lead :]))
        return _Tested(reference, clip.shows_a_face, attempts, scores, near)


def _read(reference: Reference, pictures: bool, channel: Channels) -> Clip:
    return read_clip(reference.path, reference.row.words, pictures, channel)


def _engines(engine: Engine, asked: Streams | None) -> dict[Streams, Engine]:
    if asked == "video" and engine.lips is None:
        raise LipwiseError("lips alone need a lip model, and too few of the files show a face")
    available: list[Streams] = ["audio"]
    if engine.lips is not None and not engine.config.require:
        available.append("video")
    if engine.reads_lips:
        available.append("both")
    return {streams: variant(engine, streams) for streams in ([asked] if asked else available)}


def _in_folds(
    references: Sequence[Reference], config: Config, test: _Test, asked: Streams | None, count: int
) -> Iterator[tuple[Engine | None, list[_Tested | LipwiseError]]]:
    """First the files that cannot be read, then each fold with its engine."""
    clips = list(
        map_job(partial(_read, pictures=asked != "audio", channel=config.channel), references, "reading")
    )
    yield None, [clip for clip in clips if isinstance(clip, LipwiseError)]
    files = [(r, clip) for r, clip in zip(references, clips, strict=True) if isinstance(clip, Clip)]
    folds = split_by_speaker([r.row.speaker for r, _ in files], count) if files else ()
    for number, (train, held_out) in enumerate(folds, 1):
        try:
            engine = trained_engine([files[i][1] for i in train], config, test.seed)
            job = replace(test, engines=_engines(engine, asked)).on_clip
        except LipwiseError as error:
            raise LipwiseError(f"fold {number} of {count}: {error}") from error
        yield engine, list(map_job(job, [files[i] for i in held_out], f"fold {number} of {count}"))


def _notes(tested: Sequence[_Tested], grammar: Grammar, extras: Extras, watched: bool) -> Iterator[str]:
    expected = [Expected.of(file.reference.row, grammar, extras) for file in tested]
    counts = {
        "have no label of a command, so count as holding none": sum(
            not (e.words or e.commands) for e in expected
        ),
        "have a text outside the grammar, so count as other talk; if that is not meant, see --grammar": sum(
            bool(e.words) and not e.commands for e in expected
        ),
        "show no face": sum(not file.shows_a_face for file in tested) if watched else 0,
    }
    return (f"{count} of {len(tested)} files {what}" for what, count in counts.items() if count)


def evaluate(
    references: Sequence[Reference],
    config: Config,
    conditions: Sequence[Condition] = (Condition(),),
    *,
    streams: Streams | None = None,
    folds: int | None = None,
    enrolment: Sequence[Reference] = (),
    near_misses: bool = False,
    seed: int = 0,
) -> Evaluation:
    """On `streams`, or on each that the model and the files allow. With an `enrolment`, voices too."""
    enrolled = (
        enrol_speakers(load_voice_model(config), enrolment, references, config.channel) if enrolment else None
    )
    test, held_out = _Test({}, conditions, enrolled, config.channel, near_misses, seed), []
    if folds is None:
        engine = Engine.load(config)
        if near_misses and not any(spoken_command(r.row, engine.vocabulary) for r in references):
            raise LipwiseError("--near-misses needs a text that is a sentence of the grammar; see --grammar")
        job = replace(test, engines=_engines(engine, streams)).on_file
        grammar, extras = engine.grammar, Extras.of(engine.vocabulary)
        outcomes = list(map_job(job, references, "files"))
    else:
        split_by_speaker([r.row.speaker for r in references], folds)  # Refuses before the files are read.
        grammar, extras = any_sequence({word for r in references for word in r.row.words}), NO_EXTRAS
        outcomes = []
        for own, part in _in_folds(references, config, test, streams, folds):
            outcomes += part
            if own:
                grammar, extras = own.grammar if config.grammar else grammar, Extras.of(own.vocabulary)
                held_out.append(sorted({t.reference.row.speaker for t in part if isinstance(t, _Tested)}))
    errors = [str(outcome) for outcome in outcomes if isinstance(outcome, LipwiseError)]
    tested = sorted((t for t in outcomes if isinstance(t, _Tested)), key=lambda t: t.reference.row.line)
    if not tested:
        raise LipwiseError(f"none of the {len(errors)} files can be used; the first: {errors[0]}")
    faces = any(file.shows_a_face for file in tested)
    recognition = [
        _recognition(
            conditions[place], used, [file.attempts[used, place] for file in tested], grammar, extras
        )
        for used, place in tested[0].attempts
        if (streams or faces or used == "audio") and all((used, place) in file.attempts for file in tested)
    ]
    voices = {
        condition.name: enrolled.errors([(t.reference, t.voice_scores[i]) for t in tested if t.voice_scores])
        for i, condition in enumerate(conditions)
        if enrolled
    }
    watched = any(row.streams != "audio" for row in recognition)
    near = [
        _near_misses(condition, recognition[-1].streams, kind, trials)
        for place, condition in enumerate(conditions)
        for kind in (EXACT, *KINDS)
        if (trials := [t.near_misses[place, kind] for t in tested if (place, kind) in t.near_misses])
    ]
    notes = list(_notes(tested, grammar, extras, watched))
    return Evaluation(recognition, near, voices, held_out, notes, errors)


def _recognition(
    condition: Condition, streams: Streams, attempts: list[Attempt], grammar: Grammar, extras: Extras
) -> Recognition:
    snr = condition.snr if condition.noise else None
    return Recognition(condition.name, condition.noise_name, snr, streams, measure(attempts, grammar, extras))


def _near_misses(condition: Condition, streams: Streams, kind: str, trials: list[Attempt]) -> NearMisses:
    files = [
        Accepted(trial.reference.name, " ".join(trial.reference.row.words), trial.finals[0].text)
        for trial in trials
        if trial.finals
    ]
    return NearMisses(condition.name, streams, kind, len(trials), len(files) / len(trials), files)
