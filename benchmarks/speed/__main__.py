"""CPU time and memory of each feature through each interface, beside Kaldi and PocketSphinx.

    python -m benchmarks.speed [--minutes 60] [--work build/speed] [PART...]

Every figure comes from whole processes, with all their threads. Start-up is a run on one clip. CPU per
second is what a run on the corpus's clips, or on one long file, takes beyond that. Kaldi's programs must be
on PATH and `pocketsphinx` installed; a peer that is absent is left out. `benchmarks.live` times the live
daemon, and `benchmarks.accuracy.voices` sets verification beside Resemblyzer.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import jiwer
import numpy as np

from benchmarks.speed.inputs import Recording, clips_of, joined, write_manifest, write_phrases
from benchmarks.speed.kaldi import Kaldi, installed
from benchmarks.speed.programs import LIPWISE, Program, child, command, flags, interfaces, sphinx, verify
from benchmarks.speed.tables import GROWTH_COLUMNS, RATE_COLUMNS, Timing, against, growth, row, table
from benchmarks.speed.usage import Usage, measure, quickest
from lipwise.grammar.language import load_grammar
from lipwise.models.model import Model

PARTS = ("training", "start", "words", "bundled", "video", "phrases", "verify")
PHRASES = 5000

Peer = tuple[str, Program, Sequence[Recording]]


class Benchmark:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.work, self.corpora = args, args.work.absolute(), args.shared.absolute() / "corpora"
        self.grid, self.coffee = (args.shared / f"grammars/{name}.jsgf" for name in ("grid", "coffee"))
        self.growth: list[tuple[object, ...]] = []

    def clips(self, manifest: str = "grid/s1-dev.tsv", video: bool = False) -> list[Recording]:
        return clips_of(self.corpora / manifest, self.args.clips, self.work, video)

    def training_clips(self, count: int, video: bool) -> list[Recording]:
        return clips_of(self.corpora / "grid/s1-train.tsv", count, self.work, video)

    def model_folder(self, count: int) -> Path:
        return self.work / f"model-{count}-clips-{self.args.components}-components"

    def train(self, count: int) -> Usage:
        manifest = write_manifest(self.training_clips(count, video=True), self.work / "train.tsv")
        shutil.rmtree(folder := self.model_folder(count), ignore_errors=True)
        return measure(LIPWISE, "train", manifest, "--out", folder, "--components", self.args.components)

    def word_model(self) -> Path:
        folder = self.args.model or self.model_folder(self.args.train_clips)
        if not (self.args.model or folder.exists()):
            self.train(self.args.train_clips)
        return folder

    def best(self, *command: object) -> Usage:
        return quickest(measure(*command) for _ in range(self.args.repeats))

    def time(
        self, program: Program, files: Sequence[Recording], long: bool, start: Timing | None = None
    ) -> Timing:
        """The cost beyond that of `start`, which is a run on one clip."""
        once = long and files[0].seconds > 600
        runs = [program(files, long) for _ in range(1 if once else self.args.repeats)]
        usage, said = quickest(run[0] for run in runs), [word for file in files for word in file.words]
        wer = jiwer.wer(" ".join(said), " ".join(runs[0][1])) if said and runs[0][1] else None
        seconds = sum(file.seconds for file in files) - (start.seconds if start else 0)
        return Timing(usage, start.usage.cpu if start else 0, seconds, len(runs[0][1]), wer)

    def timings(self, program: Program, clips: Sequence[Recording], passes: int = 1) -> Iterator[Timing]:
        """On the clips, on the long file, and on a tenth of that."""
        program(clips[:1], False)  # Compiles what is not yet compiled.
        start = self.time(program, clips[:1], False)
        yield self.time(program, [*clips] * passes, False, start)
        yield self.time(program, [joined(clips, 60 * self.args.minutes, self.work)], True, start)
        yield self.time(program, [joined(clips, 6 * self.args.minutes, self.work)] * passes, True, start)

    def compare(
        self, title: str, ours: Mapping[str, Program], clips: Sequence[Recording], *,
        peers: Sequence[Peer] = (), share: float = 1,
        most: float | None = None, passes: int = 1,
    ) -> None:  # fmt: skip
        """The target is `share` of the last peer's figure on the same input, or else `most`.

        Cheap work takes several `passes` over short inputs, or it would be lost in start-up's variation.
        """
        names = (
            f"{len(clips)} clips of {np.mean([c.seconds for c in clips]):.0f} s",
            f"{self.args.minutes:g} min",
        )
        table(title, *RATE_COLUMNS)
        targets = dict.fromkeys(names, most)
        for peer in peers:
            for name, timing in zip(names, self.timings(*peer[1:], passes), strict=False):
                row(peer[0], name, *timing.cells())
                targets[name] = share * timing.per_second if timing.is_clear else None
        for place, (through, program) in enumerate(ours.items()):
            timings = self.timings(program, clips, passes)
            for name, timing in zip(names, timings, strict=False):
                row(through, name, *timing.cells(targets[name]))
            if not place:
                what = f"{title}: {names[1]} against a tenth"
                self.growth.append(growth(what, next(timings), timing, flat_memory=True))

    def sphinx(self, grammar: Path, clips: Sequence[Recording]) -> list[Peer]:
        if not find_spec("pocketsphinx"):
            print("\nPocketSphinx is not installed, so the next table has no target.")
            return []
        return [("PocketSphinx", partial(sphinx, grammar), clips)]

    def training(self) -> None:
        count = self.args.train_clips
        self.train(count // 10)  # Compiles what is not yet compiled.
        timings = (Timing(self.train(size)) for size in (count // 10, count))
        self.growth.append(growth(f"`train`: {count} clips against {count // 10}", *timings))

    def start(self) -> None:
        table("Whole processes", "Command", "CPU s", "Wall s", "Target, wall s", "Peak MB")

        def show(name: str, usage: Usage, most: float) -> None:
            row(
                name,
                f"{usage.cpu:.2f}",
                f"{usage.wall:.2f}",
                against(usage.wall, most),
                round(usage.megabytes),
            )

        show("`--help`", self.best(LIPWISE, "--help"), 0.2)
        for name, settings, clip in (
            ("bundled model, WAV", {"grammar": self.coffee}, self.clips("coffee/dev.tsv")[0]),
            (
                "word model, video",
                {"model": self.word_model(), "grammar": self.grid},
                self.clips(video=True)[0],
            ),
        ):
            command = (LIPWISE, "transcribe", *flags(settings), clip.path)
            measure(*command)  # Brings the files into memory, and their modules into bytecode.
            with tempfile.TemporaryDirectory() as empty:
                first = partial(measure, *command, env={"NUMBA_CACHE_DIR": empty})
                show(f"first `transcribe`, which compiles: {name}", first(), 8)
                show(
                    f"`transcribe` of one clip: {name}",
                    quickest(first() for _ in range(self.args.repeats)),
                    1.5,
                )

    def words(self) -> None:
        folder, clips, peers = self.word_model(), self.clips(), []
        model = Model.load(folder)
        size = sum(np.count_nonzero(part.weights) for part in (model.scorer.silence, model.scorer.speech))
        if installed():
            count = self.args.train_clips
            name = f"kaldi-{count}-clips-{model.units.state_count}-states-{size}-gaussians"
            kaldi = Kaldi(self.work / name, model.units.lengths)
            if not kaldi.trained:
                kaldi.train(self.training_clips(count, video=False), size)
            kaldi.compile(load_grammar(self.grid))
            name = f"Kaldi, {kaldi.gaussians:,} Gaussians"
            peers = [(name, replace(kaldi, dither=1), clips), (f"{name}, dither off", kaldi, clips)]
        else:
            print("\nKaldi's programs are not on PATH, so the next table has no target.")
        ours = interfaces(model=folder, grammar=self.grid, streams="audio")
        self.compare(
            f"Word model of {size:,} Gaussians, from WAV", ours, clips, peers=peers, share=1 / 2, passes=5
        )

    def bundled(self) -> None:
        clips = self.clips("coffee/dev.tsv")
        ours, peers = interfaces(grammar=self.coffee), self.sphinx(self.coffee, clips)
        self.compare("Bundled model, coffee.jsgf, from WAV", ours, clips, peers=peers, share=1 / 5)

    def video(self) -> None:
        ours, peers = (
            interfaces(model=self.word_model(), grammar=self.grid),
            self.sphinx(self.grid, self.clips()),
        )
        self.compare(
            "Word model, audio and video, from MP4", ours, self.clips(video=True), peers=peers, share=1 / 2
        )

    def phrases(self) -> None:
        clips, prose = self.clips(), self.corpora / "librispeech/train.tsv"
        small, large = (write_phrases(clips, prose, count, self.work) for count in (PHRASES // 10, PHRASES))
        compiling, decoding = [], []
        for grammar in small, large:
            runs = (child("compile", {}, [grammar]) for _ in range(self.args.repeats))
            compiling.append(Timing(quickest(replace(run, cpu=float(run.output)) for run in runs)))
            decoding.append(next(self.timings(partial(command, {"grammar": grammar}), clips)))
        table("A list of phrases", "Phrases", "CPU s to compile", "Target")
        row(f"{PHRASES:,}", f"{compiling[1].cpu:.2f}", against(compiling[1].cpu, 2))
        for what, timings in ("Compiling", compiling), ("Decoding", decoding):
            self.growth.append(growth(f"{what} {PHRASES:,} phrases against {PHRASES // 10}", *timings))
        self.compare(
            f"Bundled model, {PHRASES:,} phrases, from WAV", interfaces(grammar=large), clips, most=0.05
        )

    def verify(self) -> None:
        manifest = write_manifest(self.training_clips(20, video=False), self.work / "enrol.tsv")
        measure(LIPWISE, "enroll", "talker", manifest, "--streams", "audio")
        checked = interfaces(grammar=self.grid, require="voice")
        ours = {"`verify`": verify} | {f"{name}, voice required": p for name, p in checked.items()}
        self.compare("Speaker verification, from WAV", ours, self.clips(), passes=2)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    add("--shared", type=Path, default=Path("../shared"), help="the folder that holds corpora/")
    add("--work", type=Path, default=Path("build/speed"), help="keeps WAV copies and trained models")
    add("--minutes", type=float, default=60, help="the long file's length (default: 60)")
    add("--clips", type=int, default=150, help="how many short files (default: 150)")
    add(
        "--repeats",
        type=int,
        default=3,
        help="the quickest counts; files over 10 minutes run once (default: 3)",
    )
    add("--model", type=Path, help="a model of GRID's words and lips (default: train one)")
    add("--train-clips", type=int, default=700, help="for Lipwise and Kaldi alike (default: 700)")
    add("--components", type=int, default=5, help="as for `lipwise train` (default: 5)")
    args = parser.parse_args(argv)
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; there are {', '.join(PARTS)}")
    if args.clips < 2 or args.minutes < 0.25 or args.repeats < 1 or args.train_clips < 10:
        parser.error("it takes at least 2 clips, 0.25 minutes, 1 repeat and 10 training clips")
    if not (args.shared / "corpora").is_dir():
        parser.error(f"{args.shared} holds no corpora/")
    args.work.mkdir(parents=True, exist_ok=True)
    # As after `pip install`, modules are read as bytecode, even where the environment forbids writing it.
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ["PYTHONPYCACHEPREFIX"] = str(args.work.absolute() / "bytecode")
    benchmark = Benchmark(args)
    for part in args.parts or PARTS:
        with tempfile.TemporaryDirectory() as home:
            os.environ["LIPWISE_HOME"] = home  # Whoever is enrolled would be checked for in every result.
            getattr(benchmark, part)()
    if benchmark.growth:
        table("Ten times the work", *GROWTH_COLUMNS)
        for cells in benchmark.growth:
            row(*cells)


if __name__ == "__main__":
    main()
