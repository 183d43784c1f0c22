"""Naming speakers: strangers named and true speakers missed, and what each step of the scoring buys.

python -m benchmarks.accuracy.voices [--shared ../shared] [--model DIR] [--peer]

No speaker here is in the bundled cohort. --peer needs: pip install resemblyzer 'setuptools<81'
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from lipwise.corpus.augment import excerpt, mix
from lipwise.media.files import read_sound
from lipwise.media.stream import to_samples
from lipwise.models.voices import DEFAULT_THRESHOLD, Verifier, VoiceModel
from lipwise.models.voices.encoder import Candidates
from lipwise.models.voices.mixture import unit
from lipwise.models.voices.scores import Cosines, usual_cosines
from lipwise.numeric import Floats
from lipwise.training.voices.cohort import BackgroundVoice, fit_cohort
from lipwise.training.voices.trials import (
    ENROL_SECONDS,
    Comparisons,
    Encoded,
    Protocol,
    Trials,
    read_protocol,
)
from recipes.voice_cohort import cohort_files, files_by_speaker, hear_cohort

COUNTS = (1, 5, 20, 50)
MOST_NAMED, MOST_MISSED = 0.02, 0.2
TARGETED = ("accents", "AN4")
_TESTS_PER_SPEAKER = 8
_GROUPS = 100


def like_microphones(corpora: Path, *lists: str, least_files: int = 1) -> Protocol:
    """Those outside the cohort enrol on their first 20 s. The tests are their next recordings, whole."""
    fitted, protocol = cohort_files(corpora), Protocol({}, [])
    for name in lists:
        for speaker, paths in files_by_speaker(corpora / f"{name}.tsv").items():
            if speaker in fitted.get(name, ()) or len(paths) < least_files:
                continue
            own = protocol.enrolments[speaker] = []
            while paths and (wanted := to_samples(ENROL_SECONDS) - sum(map(len, own))) > 0:
                own.append(read_sound(paths.pop(0))[:wanted])
            protocol.tests.extend((speaker, read_sound(path)) for path in paths[:_TESTS_PER_SPEAKER])
    return protocol


def protocols(corpora: Path) -> Iterator[tuple[str, Protocol]]:
    yield "accents", like_microphones(corpora, "accents/train", "accents/dev")
    yield "AN4", like_microphones(corpora, "an4/train", "an4/dev")
    yield "single words", like_microphones(corpora, "commands/train", least_files=25)
    yield "LibriSpeech", read_protocol(*(corpora / f"librispeech/voices-{n}.tsv" for n in ("enroll", "test")))
    grid = read_protocol(*(corpora / f"grid/{name}.tsv" for name in ("s1-enroll", "s1-dev", "others")))
    yield "GRID", grid
    babble, rng = read_sound(corpora / "noise/dev/babble.opus"), np.random.default_rng(0)
    noisy = [(name, mix(sound, excerpt(babble, len(sound), rng), 10)) for name, sound in grid.tests]
    yield "GRID, babble at 10 dB", replace(grid, tests=noisy)


@dataclass(frozen=True)
class Naming:
    """With random groups of one size enrolled: the best score of each test."""

    strangers: Floats
    true: Floats
    """Minus infinity where the best is someone else's."""
    mistaken: Floats
    """Minus infinity where the best is the enrolled talker's own."""

    @classmethod
    def of(cls, comparisons: Comparisons, count: int) -> Naming:
        rng, everyone = np.random.default_rng(0), np.arange(len(comparisons.names))
        groups = (
            everyone[:, None] if count == 1 else [rng.permutation(everyone)[:count] for _ in range(_GROUPS)]
        )
        trials = [comparisons.together(group, threshold=np.inf) for group in groups]
        scores, is_true = np.vstack([t.scores for t in trials]), np.vstack([t.is_true for t in trials])
        best, enrolled = scores.max(axis=1), is_true.any(axis=1)
        right = is_true[np.arange(len(best)), scores.argmax(axis=1)]
        return cls(best[~enrolled], *(np.where(r, best, -np.inf)[enrolled] for r in (right, ~right)))

    def named(self, threshold: float = DEFAULT_THRESHOLD) -> float:
        return float(np.mean(self.strangers >= threshold))

    def missed(self, threshold: float = DEFAULT_THRESHOLD) -> float:
        return float(np.mean(self.true < threshold))


def namings(comparisons: Comparisons) -> list[Naming]:
    return [Naming.of(comparisons, count) for count in COUNTS if count == 1 or count < len(comparisons.names)]


class PlainCosines(Comparisons):
    def scores(self, heard: Cosines, people: Cosines, threshold: float) -> Floats:
        return heard.enrolled


class NoFloor(Comparisons):
    def scores(self, heard: Cosines, people: Cosines, threshold: float) -> Floats:
        return heard.enrolled / usual_cosines(heard, people.neighbourhoods().diagonal())


class CohortAlone(Comparisons):
    """The other enrolled people are not looked at."""

    def scores(self, heard: Cosines, people: Cosines, threshold: float) -> Floats:
        voices, persons = (Cosines(np.zeros((len(c.cohort), 1)), c.cohort) for c in (heard, people))
        return heard.enrolled / usual_cosines(voices, persons.neighbourhoods()[:, 0])


def unwhitened(model: VoiceModel, voices: list[BackgroundVoice]) -> VoiceModel:
    by_branch = zip(model.cohorts, zip(*(voice.enrolment for voice in voices), strict=True), strict=True)
    cohorts = (
        replace(c, shrinks=0 * c.shrinks, members=unit(np.array(own) - c.centre)) for c, own in by_branch
    )
    return replace(model, cohorts=tuple(cohorts))


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    names = list(header)
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")
    for row in rows:
        print("| " + " | ".join(f"{100 * c:.1f}" if isinstance(c, float) else str(c) for c in row) + " |")


def show_naming(compared: dict[str, Comparisons]) -> None:
    results = {name: namings(comparisons) for name, comparisons in compared.items()}
    rows = (
        [name, len(compared[name].names), *(f"{100 * r.named():.1f} / {100 * r.missed():.0f}" for r in own)]
        for name, own in results.items()
    )
    table(["Strangers named / true speakers missed, %", "Speakers", *(f"{n} enrolled" for n in COUNTS)], rows)
    targeted = [result for name in TARGETED for result in results[name]]
    named = sum(result.named() <= MOST_NAMED for result in targeted)
    missed = sum(result.missed() <= MOST_MISSED for result in targeted)
    mistaken = max(np.mean(result.mistaken >= DEFAULT_THRESHOLD) for result in targeted)
    print(
        f"\nOf {len(targeted)} cases, the target is met for strangers in {named}, and for misses in {missed}."
    )
    print(f"In the worst, {mistaken:.1%} of enrolled people's tests get another's name.")


def show_ablation(
    encoded: dict[str, Encoded], variants: dict[str, tuple[type[Comparisons], VoiceModel]]
) -> None:
    """Each gets the lowest threshold at which it meets the target for strangers in every case."""
    rows = []
    for label, (kind, model) in variants.items():
        results = [namings(kind(encoded[name], model)) for name in TARGETED]
        threshold = max(
            np.quantile(r.strangers, 1 - MOST_NAMED, method="higher") for own in results for r in own
        )
        missed = (float(np.mean([r.missed(threshold) for r in own])) for own in results)
        rows.append([label, *missed, Naming.of(kind(encoded["single words"], model), 5).named(threshold)])
    table(
        ["Scoring", *(f"Missed on {name}, %" for name in TARGETED), "Named on single words, 5 enrolled, %"],
        rows,
    )


def error_rates(comparisons: Comparisons) -> list[float]:
    trials = comparisons.alone(), comparisons.together(), comparisons.together(threshold=np.inf)
    return [each.equal_error_rate for each in trials]


def milliseconds(work: Callable[[Floats], object], protocol: Protocol) -> float:
    """CPU time for a test, after one to warm up."""
    sounds = [sound for _, sound in protocol.tests[::8]]
    work(sounds[0])
    began = time.process_time()
    for sound in sounds:
        work(sound)
    return 1000 * (time.process_time() - began) / len(sounds)


def judging(model: VoiceModel, protocol: Protocol) -> Callable[[Floats], object]:
    verifier = Verifier(model, {name: model.enroll(own) for name, own in protocol.enrolments.items()})
    return lambda sound: verifier.judge(model.encoder.hear(sound))


class Peer:
    """Resemblyzer as its README uses it, with cosine scores."""

    def __init__(self) -> None:
        import resemblyzer
        import torch

        torch.set_num_threads(1)
        self._encoder, self._prepare = (
            resemblyzer.VoiceEncoder("cpu", verbose=False),
            resemblyzer.preprocess_wav,
        )

    def embed(self, sound: Floats) -> Floats:
        return self._encoder.embed_utterance(self._prepare(sound))

    def score(self, protocol: Protocol) -> Trials:
        enrolled = np.array([self.embed(np.concatenate(own)) for own in protocol.enrolments.values()])
        return protocol.trials(np.array([self.embed(sound) for _, sound in protocol.tests]) @ enrolled.T)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--shared", type=Path, default=Path("../shared"), help="the folder that holds corpora/"
    )
    parser.add_argument("--model", type=Path, help="a background model other than the bundled one")
    parser.add_argument(
        "--peer", action="store_true", help="add Resemblyzer's error rates, and both CPU times"
    )
    arguments = parser.parse_args()
    peer, corpora = Peer() if arguments.peer else None, arguments.shared / "corpora"
    threadpool_limits(1)
    model, encoded, rates = VoiceModel.load(arguments.model), {}, []
    for name, protocol in protocols(corpora):
        encoded[name] = Encoded.of(protocol, model)
        rates.append([name, *error_rates(Comparisons(encoded[name], model))])
        if peer:
            rates.append([f"{name}: Resemblyzer", peer.score(protocol).equal_error_rate])
        if name == "LibriSpeech":
            every = replace(model, encoder=replace(model.encoder, candidates=Candidates(160, 10, 10)))
            rates.append(
                [f"{name}, without NmRMR", *error_rates(Comparisons(Encoded.of(protocol, every), every))]
            )
            if peer:
                ours, theirs = (
                    milliseconds(work, protocol) for work in (judging(model, protocol), peer.embed)
                )
                print(f"CPU for a test of 3 s: Lipwise {ours:.1f} ms, Resemblyzer {theirs:.1f} ms")
    table(["EER %", "One enrolled", "All enrolled", "All, without the rivals' step"], rates)

    cohort = hear_cohort(model, corpora)
    without_an4 = fit_cohort(model, [v for name, own in cohort.items() if name != "an4/train" for v in own])
    unfamiliar = Comparisons(encoded["AN4"], replace(without_an4, description=model.description))
    compared = {name: Comparisons(each, model) for name, each in encoded.items()}
    show_naming(compared | {"AN4, with none of it in the cohort": unfamiliar})
    variants = {
        "as it is": (Comparisons, model),
        "no floor": (NoFloor, model),
        "no whitening": (Comparisons, unwhitened(model, [voice for own in cohort.values() for voice in own])),
        "neighbours from the cohort alone": (CohortAlone, model),
        "a cohort of audiobooks alone": (
            Comparisons,
            fit_cohort(model, cohort["librispeech/voices-background"]),
        ),
        "plain cosines": (PlainCosines, model),
    }
    show_ablation(encoded, variants)


if __name__ == "__main__":
    main()
