"""Kaldi as a peer: whole-word HMMs with a given model's states and Gaussians. Its programs are on PATH."""

import math
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.inputs import Recording
from benchmarks.speed.usage import Usage, measure
from lipwise.features.audio import AudioFrontEnd
from lipwise.grammar.language import Grammar
from lipwise.media.files import read_sound
from lipwise.training.acoustic.flat_start import spoken_span

_SILENCE, _SILENCE_STATES = 1, 3
_ROUNDS, _GROWING_ROUNDS = 16, 12
_SCALES = ("--transition-scale=1.0", "--self-loop-scale=0.1")
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # Its BLAS would otherwise be charged for idle threads.


def installed() -> bool:
    return shutil.which("gmm-decode-faster") is not None


def _run(*command: object) -> Usage:
    return measure(*command, env=_ONE_THREAD)


def _write(path: Path, rows: Iterable[Iterable[object]]) -> Path:
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return path


def _write_fst(path: Path, rows: Iterable[Iterable[object]], sort: str) -> Path:
    subprocess.run(["fstcompile", _write(path.with_suffix(".txt"), rows), path], check=True)
    subprocess.run(["fstarcsort", f"--sort_type={sort}", path, path], check=True)
    return path


def _topology(phone: int, states: int) -> str:
    body = "".join(
        f"<State> {s} <PdfClass> {s} <Transition> {s} 0.75 <Transition> {s + 1} 0.25 </State> "
        for s in range(states)
    )
    return (
        f"<TopologyEntry> <ForPhones> {phone} </ForPhones> {body}<State> {states} </State> </TopologyEntry>"
    )


@dataclass(frozen=True)
class Kaldi:
    """A word is one phone, and the two have the same number."""

    folder: Path
    states: Mapping[str, int]
    dither: float = 0
    """Kaldi's default is 1, which triples the cost of its features."""

    @property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.states, _SILENCE + 1)}

    @property
    def _model(self) -> Path:
        return self.folder / "final.mdl"

    @property
    def trained(self) -> bool:
        return self._model.exists()

    @property
    def gaussians(self) -> int:
        return int(_run("gmm-info", self._model).output.partition("number of gaussians")[2].split()[0])

    def _features(self, files: Sequence[Recording]) -> tuple[str, Usage]:
        listed = _write(self.folder / "wav.scp", ((f"{i:06}", file.path) for i, file in enumerate(files)))
        statics, features = (f"ark:{self.folder / name}" for name in ("mfcc.ark", "features.ark"))
        usage = _run(
            "compute-mfcc-feats", f"--dither={self.dither}", "--subtract-mean=true", f"scp:{listed}", statics
        )
        return features, usage.then(_run("add-deltas", statics, features))

    def _with_silences(self, clip: Recording) -> list[int]:
        """An even alignment must give silence its share, or the first and last words would learn it."""
        frames = AudioFrontEnd().push(read_sound(clip.path))
        span = spoken_span(frames)
        per_silence = _SILENCE_STATES * len(frames[span]) / sum(self.states[word] for word in clip.words)
        before, after = ([_SILENCE] * round(n / per_silence) for n in (span.start, len(frames) - span.stop))
        return [*before, *(self._numbers[word] for word in clip.words), *after]

    def train(self, clips: Sequence[Recording], gaussians: int) -> None:
        """From a flat start, by Viterbi training, on clean speech."""
        self.folder.mkdir(parents=True, exist_ok=True)
        folder, numbers, model, sums = self.folder, self._numbers, self.folder / "mdl", self.folder / "acc"
        lengths = {_SILENCE: _SILENCE_STATES} | {numbers[word]: n for word, n in self.states.items()}
        entries = [_topology(*item) for item in lengths.items()]
        topology = _write(folder / "topo", [["<Topology>", *entries, "</Topology>"]])
        features, _ = self._features(clips)
        graphs, alignments = f"ark:{folder / 'graphs.ark'}", f"ark:{folder / 'ali.ark'}"
        _run("gmm-init-mono", f"--train-feats={features}", topology, 39, model, folder / "tree")

        def compile_graphs(lexicon: list[tuple[float, ...]], texts: Iterable[Iterable[int]]) -> None:
            said = [(f"{i:06}", *text) for i, text in enumerate(texts)]
            inputs = _write_fst(folder / "L.fst", lexicon, "olabel"), f"ark:{_write(folder / 'text', said)}"
            _run("compile-train-graphs", folder / "tree", model, *inputs, graphs)

        compile_graphs([*((0, 0, n, n) for n in lengths), (0,)], map(self._with_silences, clips))
        _run("align-equal-compiled", graphs, features, alignments)
        pauses = [(0, 1, 0, 0, math.log(2)), (0, 1, _SILENCE, 0, math.log(2)), (1,)]
        compile_graphs(
            [*pauses, *((1, 0, n, n) for n in numbers.values())],
            (map(numbers.get, clip.words) for clip in clips),
        )
        for done in range(_ROUNDS):
            _run("gmm-acc-stats-ali", model, features, alignments, sums)
            wanted = round(gaussians * min(1, done / _GROWING_ROUNDS))
            _run("gmm-est", "--min-gaussian-occupancy=3", f"--mix-up={wanted}", model, sums, model)
            if done < _ROUNDS // 2 or not done % 2:
                beams = ("--acoustic-scale=0.1", "--beam=10", "--retry-beam=40")
                _run("gmm-align-compiled", *_SCALES, *beams, model, graphs, features, alignments)
        model.rename(self._model)

    def compile(self, grammar: Grammar) -> None:
        """For one sentence, and for a long file: any number of them in a row."""
        numbers = self._numbers
        arcs = [(a.source, a.target, numbers[a.word], numbers[a.word], -a.log_weight) for a in grammar.arcs]
        again = [(end, *arc[1:]) for end in grammar.finals for arc in arcs if arc[0] == 0]
        ends = [(node, -weight) for node, weight in grammar.finals.items()]
        for name, rows in ("once", arcs + ends), ("looped", arcs + again + ends):
            words = _write_fst(self.folder / "G.fst", rows, "ilabel")
            inputs = (self.folder / "tree", self._model, self.folder / "L.fst", words)
            _run("compile-graph", *_SCALES, *inputs, self.folder / f"{name}.fst")

    def __call__(self, files: Sequence[Recording], long: bool) -> tuple[Usage, list[str]]:
        features, usage = self._features(files)
        graph = self.folder / ("looped.fst" if long else "once.fst")
        usage = usage.then(_run("gmm-decode-faster", self._model, graph, features, "ark,t:-"))
        words = {str(number): word for word, number in self._numbers.items()}
        return usage, [words[number] for line in usage.output.splitlines() for number in line.split()[1:]]
