"""`lipwise evaluate`: accuracy on a manifest, as a table, JSON and a report."""

import argparse
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import msgspec

from lipwise.cli.options import (
    add_channel_option,
    add_cluster_option,
    add_recognition_options,
    config_from,
    media_files,
)
from lipwise.config import Config
from lipwise.corpus.parallel import workers
from lipwise.errors import LipwiseError
from lipwise.evaluation.conditions import MOST_TALKERS, Condition, Noise, recorded_noise, spoken_noise
from lipwise.evaluation.evaluate import evaluate
from lipwise.evaluation.references import Reference, read_references
from lipwise.evaluation.report import as_html, as_json
from lipwise.evaluation.tables import key_to, markdown, near_miss_table, recognition_table, voice_table

log = logging.getLogger(__name__)

_DEFAULT_SNRS = (10.0, 5.0, 0.0, -5.0)
_WIDEST_SNR = 100
_FILES_WORTH_SHARING = 20
"""With fewer, starting more processes costs more than it saves."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("manifest", metavar="MANIFEST", help="a table with path and any of text, intent, slots and speaker")
    add("--out", type=Path, metavar="DIR", help="write results.json and report.html there")
    add("--json", action="store_true", help="print the results as JSON instead of a table")
    several = partial(add, nargs="+", action="extend", default=[])
    several("--noise", metavar="KIND", help="white, babble, talker, or a file or folder of noise")
    several(
        "--beside",
        metavar="TALK",
        help="a file or folder of talk that runs before, under and after each clip",
    )
    several("--snr", type=float, metavar="DB", help="the levels of each noise or talk (default: 10 5 0 -5)")
    add(
        "--snr-definition",
        choices=["mean", "peak"],
        default="mean",
        help="compare powers over the whole clip (default), or in the loudest 2,048 samples",
    )
    add("--narrow-band", action="store_true", help="pass the sound through 8 kHz")
    add("--near-misses", action="store_true", help="also try each file on edits of its text, to be rejected")
    add("--seed", type=int, default=0, metavar="N", help="of the noise, edits and training (default: 0)")
    add("--folds", type=int, metavar="K", help="train and test word models on K folds that share no speaker")
    add("--eer", action="store_true", help="verify speakers, enrolling each on their first 20 s")
    add("--enroll", metavar="MANIFEST", help="as --eer, but enrol from this other manifest")
    add_recognition_options(parser)
    add_channel_option(parser)
    add_cluster_option(parser)


def _check(args: argparse.Namespace, config: Config) -> None:
    refusals = {
        "--snr needs a --noise or --beside": args.snr and not (args.noise or args.beside),
        f"--snr must be from -{_WIDEST_SNR} to {_WIDEST_SNR}": not all(
            abs(s) <= _WIDEST_SNR for s in args.snr
        ),
        "--seed must be from 0 to 4294967295": not 0 <= args.seed < 2**32,
        "an evaluation never changes a profile, so it takes no --learn": args.learn,
        "--folds trains its own models, so it takes no model or profile": args.folds is not None
        and (config.model or config.profile),
    }
    for message, applies in refusals.items():
        if applies:
            raise LipwiseError(message)


def _noises(kinds: Sequence[str], references: Sequence[Reference], config: Config) -> list[Noise]:
    built_in = {"white": Noise()}
    if {"babble", "talker"} & {kind.lower() for kind in kinds}:
        built_in |= spoken_noise(references, config.channel)
    noises = {}
    for kind in kinds:
        if kind.lower() in built_in:
            noises[kind.lower()] = built_in[kind.lower()]
        elif Path(kind).exists():
            noises[kind] = recorded_noise(kind, [Path(name) for name in media_files([kind])])
        else:
            raise LipwiseError(f"--noise {kind}: give white, babble, talker, or a file or folder that exists")
    return list(noises.values())


def _talkers(name: str) -> Noise:
    if not Path(name).exists():
        raise LipwiseError(f"--beside {name}: no such file or folder")
    return recorded_noise(name, [Path(file) for file in media_files([name])], MOST_TALKERS)


def _conditions(args: argparse.Namespace, references: Sequence[Reference], config: Config) -> list[Condition]:
    snrs = sorted(set(args.snr or _DEFAULT_SNRS), reverse=True)
    return [
        Condition(narrow=args.narrow_band),
        *(
            Condition(noise, snr, args.snr_definition, args.narrow_band, args.seed)
            for noise in _noises(args.noise, references, config)
            for snr in snrs
        ),
        *(
            Condition(talkers, snr, "peak", args.narrow_band, args.seed, beside=True)
            for talkers in map(_talkers, dict.fromkeys(args.beside))
            for snr in snrs
        ),
    ]


def _settings(args: argparse.Namespace, config: Config) -> dict[str, object]:
    return {
        "manifest": args.manifest,
        "model": "trained for each fold" if args.folds else config.model or "bundled",
        "grammar": config.grammar or "default",
        "profile": config.profile,
        "require": list(config.require),
        "threshold": config.threshold,
        "wake_phrase": config.wake_phrase,
        "channel": config.channel,
        "settings_file": args.config and str(args.config),
        "enrolment": args.enroll,
        "snr_definition": args.snr_definition if args.noise else None,
        "seed": args.seed,
    }


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LipwiseError(f"{error.filename or folder}: cannot write there: {error.strerror}") from error


def run(args: argparse.Namespace) -> int:
    config = msgspec.structs.replace(config_from(args), learn=False)
    _check(args, config)
    voices = args.eer or args.enroll
    columns = ["speaker", "text"] if args.folds is not None else ["speaker"] if voices else []
    references = read_references(args.manifest, columns)
    if args.near_misses and not any(reference.row.words for reference in references):
        raise LipwiseError(f"--near-misses edits what was said, and {args.manifest} has no text")
    enrolment = read_references(args.enroll or args.manifest, ["speaker"]) if voices else []
    conditions, settings = _conditions(args, references, config), _settings(args, config)
    if args.out:
        with _writing(args.out):
            args.out.mkdir(parents=True, exist_ok=True)
    shared = args.scheduler or len(references) >= _FILES_WORTH_SHARING
    with workers(args.scheduler) if shared else nullcontext():
        evaluation = evaluate(
            references,
            config,
            conditions,
            streams=args.streams or (None if config.streams == "both" else config.streams),
            folds=args.folds,
            enrolment=enrolment,
            near_misses=args.near_misses,
            seed=args.seed,
        )
    for message in (*evaluation.errors, *evaluation.notes):
        log.warning("%s", message)
    tables = [t for form in (recognition_table, near_miss_table, voice_table) if (t := form(evaluation))[1:]]
    print(as_json(evaluation, settings) if args.json else "\n\n".join(map(markdown, tables)), flush=True)
    if not args.json:
        print(*(f"\n{name}: {meaning}" for name, meaning in key_to(*tables).items()), sep="", file=sys.stderr)
    if args.out:
        with _writing(args.out):
            for name, form in (("results.json", as_json), ("report.html", as_html)):
                (args.out / name).write_text(form(evaluation, settings), "utf-8", "replace")
        log.info("wrote results.json and report.html in %s", args.out)
    return 1 if evaluation.errors else 0
