"""Speaker verification beside Resemblyzer: the same trials, in one run, on one thread.

pip install resemblyzer 'setuptools<81'
python -m benchmarks.accuracy.voices [--shared ../shared] [--model DIR] [--no-peer]
"""

import argparse
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from lipwise.corpus.augment import excerpt, mix
from lipwise.corpus.manifest import read_manifest
from lipwise.media.files import read_sound
from lipwise.media.stream import to_samples
from lipwise.models.voices import DEFAULT_THRESHOLD, Verifier, VoiceModel
from lipwise.models.voices.encoder import Candidates
from lipwise.models.voices.scores import against_rivals
from lipwise.numeric import Floats
from lipwise.training.voices.trials import TEST_SECONDS, Protocol, Trials, read_protocol, score_protocol

SELECTORS = {
    "every frame, 10 ms apart": Candidates(160, 10, 10),
    "every frame, 5 ms apart": Candidates(80, 10, 10),
    "NmRMR 6 of 10, 5 ms apart": Candidates(80, 6, 10),
    "NmRMR 6 of 10, 1 ms apart": Candidates(16, 6, 10),
}


def one_microphone(manifest: Path) -> Protocol:
    """AN4's speakers with 13 recordings: enrol on the first 8, test on the others that last over 2 s."""
    paths: dict[str, list[Path]] = {}
    for row in read_manifest(manifest, ["speaker"]):
        paths.setdefault(row.speaker, []).append(row.path)
    sounds = {name: [read_sound(path) for path in own] for name, own in paths.items() if len(own) == 13}
    tests = [(name, sound[: to_samples(TEST_SECONDS)]) for name, own in sounds.items() for sound in own[8:]]
    return Protocol(
        {name: own[:8] for name, own in sounds.items()}, [t for t in tests if len(t[1]) > to_samples(2)]
    )


def protocols(corpora: Path) -> dict[str, Protocol]:
    read = read_protocol(corpora / "librispeech/voices-enroll.tsv", corpora / "librispeech/voices-test.tsv")
    grid = read_protocol(*(corpora / f"grid/{name}.tsv" for name in ("s1-enroll", "s1-dev", "others")))
    babble, rng = read_sound(corpora / "noise/dev/babble.opus"), np.random.default_rng(0)
    noisy = [(name, mix(sound, excerpt(babble, len(sound), rng), 10)) for name, sound in grid.tests]
    return {
        "LibriSpeech": read,
        "GRID": grid,
        "GRID, babble at 10 dB": replace(grid, tests=noisy),
        "AN4": one_microphone(corpora / "an4/train.tsv"),
    }


def milliseconds(work: Callable[[Floats], object], sounds: list[Floats]) -> Floats:
    """CPU time for each sound, after one call to warm up."""
    work(sounds[0])
    times = [time.process_time()]
    for sound in sounds:
        work(sound)
        times.append(time.process_time())
    return 1000 * np.diff(times)


def judging(model: VoiceModel, protocol: Protocol) -> Callable[[Floats], object]:
    verifier = Verifier(model, {name: model.enroll(own) for name, own in protocol.enrolments.items()})

    def judge(sound: Floats) -> object:
        listener = verifier.listen()
        listener.push(sound)
        return listener.verdict()

    return judge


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


def strangers_named(model: VoiceModel, protocol: Protocol, counts: Iterable[int]) -> list[str]:
    """The share of tests given a name when so many random people, but never the talker, are enrolled."""
    rng = np.random.default_rng(0)
    prints = {name: model.enroll(own) for name, own in protocol.enrolments.items()}
    everyone, names = Verifier(model, prints), list(prints)
    likenesses = np.array([everyone.likeness(model.encoder.hear(sound)) for _, sound in protocol.tests])
    shares = []
    for count in counts:
        named = []
        for chosen in (rng.permutation(len(names))[:count] for _ in range(200 // count + 10)):
            few = {names[index]: prints[names[index]] for index in chosen}
            verifier = Verifier(model, few)
            strangers = likenesses[[talker not in few for talker, _ in protocol.tests]]
            named += [verifier.scores(row[chosen]).max() >= DEFAULT_THRESHOLD for row in strangers[::2]]
        shares.append(f"{count} enrolled {100 * np.mean(named):.1f}%")
    return shares


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    names = list(header)
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")
    for row in rows:
        print("| " + " | ".join(f"{100 * c:.1f}" if isinstance(c, float) else str(c) for c in row) + " |")


def with_rivals(alone: Trials, threshold: float) -> Trials:
    """Another system's scores, given the normalisation across enrolled people that Lipwise has."""
    middle = np.median(alone.impostor_scores)
    rows = [against_rivals(row - middle, threshold - middle) + middle for row in alone.scores]
    return replace(alone, scores=np.array(rows))


def rates(alone: Trials, together: Trials, threshold: float) -> list[float]:
    return [
        alone.equal_error_rate,
        together.equal_error_rate,
        alone.false_accepts(threshold),
        together.false_accepts(threshold),
        alone.misses(threshold),
        together.misses(threshold),
    ]


def compare_selectors(model: VoiceModel, protocol: Protocol) -> None:
    rows = []
    for name, candidates in SELECTORS.items():
        variant = replace(model, encoder=replace(model.encoder, candidates=candidates))
        cost = milliseconds(variant.encoder.hear, [sound for _, sound in protocol.tests[:20]]).mean()
        rows.append([name, *(t.equal_error_rate for t in score_protocol(protocol, variant)), f"{cost:.1f}"])
    table(["Frames for the mixture", "EER alone %", "EER together %", "ms to hear 3 s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--shared", type=Path, default=Path("../shared"), help="the folder that holds corpora/"
    )
    parser.add_argument("--model", type=Path, help="a background model other than the bundled one")
    parser.add_argument("--no-peer", action="store_true", help="leave Resemblyzer out")
    arguments = parser.parse_args()
    peer = None if arguments.no_peer else Peer()
    threadpool_limits(1)
    model, tests = VoiceModel.load(arguments.model), protocols(arguments.shared / "corpora")
    ours = {name: score_protocol(protocol, model) for name, protocol in tests.items()}
    rows = [[name, "Lipwise", *rates(*trials, DEFAULT_THRESHOLD)] for name, trials in ours.items()]
    if peer:
        theirs = {name: peer.score(protocol) for name, protocol in tests.items()}
        # It has no default threshold, so it gets the one that passes as many LibriSpeech impostors as ours.
        passed = ours["LibriSpeech"][0].false_accepts(DEFAULT_THRESHOLD)
        threshold = float(np.quantile(theirs["LibriSpeech"].impostor_scores, 1 - passed))
        rows += [
            [name, "Resemblyzer", *rates(trials, with_rivals(trials, threshold), threshold)]
            for name, trials in theirs.items()
        ]
    measures = [f"{m} {how} %" for m in ("EER", "passed", "missed") for how in ("alone", "together")]
    table(["Trials", "System", *measures], sorted(rows, key=lambda row: list(tests).index(row[0])))
    print()
    for name, counts in ("LibriSpeech", (1, 5, 25)), ("AN4", (1, 5, 50)):
        print(f"Strangers named, {name}: " + ", ".join(strangers_named(model, tests[name], counts)))
    read = tests["LibriSpeech"]
    sounds, judge = [sound for _, sound in read.tests[::4]], judging(model, read)
    print(f"\nCPU per trial: Lipwise {milliseconds(judge, sounds).mean():.1f} ms")
    if peer:
        print(f"CPU per trial: Resemblyzer {milliseconds(peer.embed, sounds).mean():.1f} ms")
    long = milliseconds(judge, [np.concatenate(own)[: to_samples(5)] for own in read.enrolments.values()])
    print(f"Added to a final of 5 s: {long.mean():.1f} ms on average, {long.max():.1f} ms at most")
    compare_selectors(model, read)


if __name__ == "__main__":
    main()
