"""Reruns the experiments of Drugman, Gurban and Thiran's SRFC paper, in the paper's own set-up.

    python -m recipes.srfc_paper TRAIN.tsv --test TEST.tsv --grammar grid.jsgf
    python -m recipes.srfc_paper CUAVE.tsv --folds 6

A manifest lists videos with their text and, for folds, their speaker. The system is the paper's and not the
one that Lipwise ships: words of 8 states with one Gaussian each, and silence of 3 states with three.
"""

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from lipwise.corpus.augment import mix
from lipwise.corpus.clips import Clip, read_clips
from lipwise.corpus.manifest import read_manifest
from lipwise.corpus.parallel import workers
from lipwise.errors import LipwiseError
from lipwise.evaluation.folds import split_by_speaker
from lipwise.evaluation.measures import aligned
from lipwise.grammar.language import Grammar, any_sequence, load_grammar
from lipwise.media.stream import to_samples
from lipwise.numeric import Floats, Ints
from lipwise.selectors.features import MIFS, MRMR, SRFC, ConditionalMI, MaxMI
from lipwise.selectors.information import mutual_information
from recipes import srfc_system as system
from recipes.srfc_report import (
    ALPHAS,
    AUDIO_MODELS,
    COMPARED_DIMENSION,
    DIMENSIONS,
    PAPER_ALPHA,
    REACHES,
    SRFC_DIMENSIONS,
    Findings,
    write_report,
)
from recipes.srfc_system import Hmms, Stream, weighted

SNR = -10
SELECTORS = {"Max MI": MaxMI, "MIFS": MIFS, "mRMR": MRMR, "Conditional MI": ConditionalMI, "SRFC": SRFC}
AUDIO_WEIGHTS = (0.0, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95)
WEIGHT_STEPS = 20_000
"""The stream weight is chosen on about this much of the training clips."""
AUDIO_ROUNDS, FURTHER_ROUNDS = 10, 2
LEAST_SECONDS = 10


class Fold:
    """The experiments on one split. Lists of frames hold the training clips and then the test clips."""

    def __init__(
        self, train: Sequence[Clip], test: Sequence[Clip], grammar: Grammar | None, found: Findings
    ) -> None:
        if sum(len(clip.sound) for clip in train) < to_samples(LEAST_SECONDS):
            raise LipwiseError(f"it takes at least {LEAST_SECONDS} s of video to train on")
        self._clips, self._count, self._found = [*train, *test], len(train), found
        transcripts = [clip.words for clip in train]
        self._hmms = Hmms(transcripts, grammar or any_sequence({w for words in transcripts for w in words}))
        rng = np.random.default_rng(0)
        self._clean = [system.mfcc(clip.sound) for clip in self._clips]
        self._noisy = [
            system.mfcc(mix(clip.sound, rng.standard_normal(len(clip.sound), np.float32), SNR))
            for clip in self._clips
        ]
        heard = self._clean[: self._count]
        self._ears, self._labels = self._hmms.train(heard, self._hmms.flat_start(heard), AUDIO_ROUNDS)
        self._classes = self._hmms.phoneme_classes()[np.concatenate([own[::2] for own in self._labels])]
        self._tested = range(self._count, len(self._clips))
        found.words += [len(clip.words) for clip in test]

    def _for_selection(self, frames: Sequence[Floats]) -> tuple[Floats, Ints]:
        """Every other step: pictures come no faster."""
        return np.concatenate([own[::2] for own in frames[: self._count]]), self._classes

    def _errors(self, place: int, scores: Floats) -> int:
        said, heard = self._clips[place].words, self._hmms.decode(scores)
        return sum(i is None or j is None or said[i] != heard[j] for i, j in aligned(said, heard))

    def _test(self, name: tuple[object, ...], scores: Callable[[int], Floats]) -> None:
        self._found.errors.setdefault(name, []).extend(self._errors(i, scores(i)) for i in self._tested)

    def _trained(self, frames: Sequence[Floats]) -> Stream:
        return self._hmms.train(frames[: self._count], self._labels, FURTHER_ROUNDS)[0]

    def _test_lips(
        self, name: tuple[object, ...], pool: Sequence[Floats], columns: Ints
    ) -> Callable[[int], Floats]:
        frames = [own[:, columns] for own in pool]
        eyes = self._trained(frames)
        self._test(name, scores := lambda i: eyes.scores(frames[i]))
        return scores

    def _test_pool(self, name: tuple[object, ...], pool: Sequence[Floats]) -> None:
        self._test_lips(name, pool, SRFC(COMPARED_DIMENSION).fit(*self._for_selection(pool)).order_)

    def _test_both(self, name: tuple[object, ...], ears: Stream, seen: Callable[[int], Floats]) -> None:
        """The paper sets the weight by hand. Here the test clips have no say in it."""
        every = max(1, sum(map(len, self._labels)) // WEIGHT_STEPS)
        errors = np.zeros(len(AUDIO_WEIGHTS))
        for i in range(0, self._count, every):
            streams = ears.scores(self._noisy[i]), seen(i)
            errors += [self._errors(i, weighted(*streams, weight)) for weight in AUDIO_WEIGHTS]
        weight = float(np.median(np.array(AUDIO_WEIGHTS)[errors == errors.min()]))
        self._found.weights.setdefault(name, []).append(weight)
        self._test(name, lambda i: weighted(ears.scores(self._noisy[i]), seen(i), weight))

    def _information(self, kind: str, frames: Sequence[Floats]) -> None:
        bits = mutual_information(*self._for_selection(frames)) / np.log(2)
        self._found.information.setdefault(kind, []).append(np.sort(bits)[::-1])

    def _lips(self, pca: PCA | None = None) -> list[Floats]:
        return [system.lip_statics(c, len(f), pca) for c, f in zip(self._clips, self._clean, strict=True)]

    def _compare_selectors(self, pool: Sequence[Floats]) -> None:
        """Figs. 2 and 3."""
        ears = dict(zip(AUDIO_MODELS, (self._ears, self._trained(self._noisy)), strict=True))
        self._test(("clean audio",), lambda i: self._ears.scores(self._clean[i]))
        for kind, stream in ears.items():
            self._test(("audio", kind), lambda i, stream=stream: stream.scores(self._noisy[i]))
        for name, selector in _progress(SELECTORS.items(), "selectors"):
            dimensions = SRFC_DIMENSIONS if selector is SRFC else DIMENSIONS
            fitted = selector(dimensions[-1]).fit(*self._for_selection(pool))
            for dimension in dimensions:
                seen = self._test_lips(("lips", name, dimension), pool, fitted.order_[:dimension])
                for kind, stream in ears.items() if selector is SRFC else ():
                    self._test_both(("both", kind, dimension), stream, seen)
            if selector is SRFC:
                self._found.accepted.append(sum(map(len, fitted.groups_)))

    def _compare_deltas(self, statics: Sequence[Floats]) -> None:
        deltas = {("no deltas",): np.asarray}
        deltas |= {("alpha", alpha): partial(system.with_exponential_deltas, alpha=alpha) for alpha in ALPHAS}
        deltas |= {("reach", reach): partial(system.with_regression_deltas, reach=reach) for reach in REACHES}
        for name, extend in _progress(deltas.items(), "deltas"):
            self._test_pool(name, list(map(extend, statics)))

    def run(self) -> None:
        with_deltas = partial(system.with_exponential_deltas, alpha=PAPER_ALPHA)
        self._information("MFCC, clean", self._clean)
        self._information(f"MFCC, {SNR} dB", self._noisy)
        statics = self._lips()
        self._compare_deltas(statics)
        pool = list(map(with_deltas, statics))
        self._information("DCT", pool)
        self._compare_selectors(pool)
        pool = list(map(with_deltas, self._lips(system.fit_pca(self._clips[: self._count]))))
        self._information("PCA", pool)
        self._test_pool(("PCA",), pool)


def _progress(items: Iterable, label: str) -> Iterable:
    return tqdm(list(items), label, leave=False, disable=None)


def _read(manifest: Path, columns: Sequence[str]) -> tuple[list[Clip], list[str]]:
    """The clips that show a face, and their speakers."""
    rows = read_manifest(manifest, columns)
    with workers():
        kept = [(clip, row) for clip, row in zip(read_clips(rows), rows, strict=True) if clip.shows_a_face]
    if not kept:
        raise LipwiseError(f"{manifest}: none of its files shows a face")
    if len(kept) < len(rows):
        print(
            f"{manifest}: left out {len(rows) - len(kept)} of {len(rows)} files with no face", file=sys.stderr
        )
    return [clip for clip, _ in kept], [row.speaker for _, row in kept]


def read_splits(args: argparse.Namespace) -> list[tuple[list[Clip], list[Clip]]]:
    if args.test:
        return [(_read(args.manifest, ["text"])[0], _read(args.test, ["text"])[0])]
    clips, speakers = _read(args.manifest, ["text", "speaker"])
    return [
        ([clips[i] for i in train], [clips[i] for i in test])
        for train, test in split_by_speaker(speakers, args.folds)
    ]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("manifest", type=Path, metavar="MANIFEST")
    split = parser.add_mutually_exclusive_group(required=True)
    split.add_argument("--test", type=Path, metavar="MANIFEST", help="test on these files")
    split.add_argument(
        "--folds", type=int, metavar="N", help="test each speaker on models that never saw them"
    )
    parser.add_argument("--grammar", metavar="FILE", help="default: the training words in any order")
    parser.add_argument("--out", type=Path, default=Path("build/srfc-paper"), metavar="DIR")
    args, found = parser.parse_args(argv), Findings()
    try:
        grammar = load_grammar(args.grammar) if args.grammar else None
        args.out.mkdir(parents=True, exist_ok=True)
        for train, test in _progress(read_splits(args), "folds"):
            with threadpool_limits(1):
                Fold(train, test, grammar, found).run()
    except (LipwiseError, OSError) as error:
        raise SystemExit(str(error)) from None
    print(write_report(found, args.out))


if __name__ == "__main__":
    main()
