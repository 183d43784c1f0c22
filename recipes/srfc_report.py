"""The conditions of the SRFC paper's experiments, and their results as plots, tables and JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lipwise.features.lips import STATICS
from lipwise.numeric import Floats

FEW_DIMENSIONS, MANY_DIMENSIONS = (5, 10, 15, 20), (30, 40, 60, 90)
DIMENSIONS = FEW_DIMENSIONS + MANY_DIMENSIONS
SRFC_DIMENSIONS = (*DIMENSIONS, 130, 2 * STATICS)
COMPARED_DIMENSION = 40
"""SRFC takes this many features where kinds of feature are compared."""
PAPER_ALPHA = 0.85
ALPHAS = (0.1, 0.3, 0.5, 0.7, 0.8, PAPER_ALPHA, 0.9, 0.95)
REACHES = (0.04, 0.08)
"""Seconds either side, for regression deltas: two pictures at 50 and at 25 a second."""
AUDIO_MODELS = ("trained clean", "trained in the noise")
BEST_FEATURES = 5
RESAMPLINGS = 2000

Name = tuple[object, ...]


@dataclass
class Findings:
    """Each fold adds to the lists."""

    words: list[int] = field(default_factory=list)
    """In each test clip."""
    errors: dict[Name, list[int]] = field(default_factory=dict)
    """In each test clip, by condition."""
    information: dict[str, list[Floats]] = field(default_factory=dict)
    """Bits in each feature, highest first."""
    weights: dict[Name, list[float]] = field(default_factory=dict)
    accepted: list[int] = field(default_factory=list)
    """How many features SRFC does not refuse."""

    def accuracy(self, *name: object) -> float:
        """Words right less insertions, in percent."""
        return 100 * (1 - sum(self.errors[name]) / sum(self.words))

    def best_bits(self, kind: str) -> Floats:
        return np.mean(self.information[kind], axis=0)[:BEST_FEATURES]

    def gain(self, ours: Iterable[Name], theirs: Iterable[Name]) -> str:
        """In points of mean accuracy, with a 95% interval from resampling the test clips."""
        fewer = np.subtract(*(np.mean([self.errors[n] for n in names], axis=0) for names in (theirs, ours)))
        words = np.array(self.words)
        draws = np.random.default_rng(0).integers(len(words), size=(RESAMPLINGS, len(words)))
        low, high = np.percentile(100 * fewer[draws].sum(axis=1) / words[draws].sum(axis=1), [2.5, 97.5])
        return f"{100 * fewer.sum() / words.sum():+.1f} ({low:+.1f} to {high:+.1f})"

    @property
    def selectors(self) -> list[str]:
        return list(dict.fromkeys(name[1] for name in self.errors if name[0] == "lips"))


def _axes(across: str, up: str = "word accuracy (%)") -> Axes:
    axes = Figure((6.4, 4), layout="constrained").add_subplot(xlabel=across, ylabel=up)
    axes.grid(alpha=0.3)
    return axes


def _by_dimension(ticks: Sequence[int], up: str) -> Axes:
    axes = _axes("visual features", up)
    axes.set_xscale("log")
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    return axes


def _plots(found: Findings) -> Iterator[tuple[str, Axes]]:
    axes = _axes("feature, from the most informative", "information about the phoneme (bits)")
    for kind, marker in zip(found.information, "osD^", strict=True):
        axes.plot(range(1, BEST_FEATURES + 1), found.best_bits(kind), marker=marker, label=kind)
    axes.set(ylim=(0, None), xticks=range(1, BEST_FEATURES + 1))
    yield "information", axes

    axes = _by_dimension(SRFC_DIMENSIONS, "word accuracy at -10 dB (%)")
    for kind, marker in zip(AUDIO_MODELS, "os", strict=True):
        both = [found.accuracy("both", kind, dimension) for dimension in SRFC_DIMENSIONS]
        (line,) = axes.plot(SRFC_DIMENSIONS, both, marker=marker, label=f"both, audio {kind}")
        if (alone := found.accuracy("audio", kind)) > min(both) - 15:
            axes.axhline(alone, color=line.get_color(), linestyle=":", label=f"audio alone, {kind}")
    lips = [found.accuracy("lips", "SRFC", dimension) for dimension in SRFC_DIMENSIONS]
    axes.plot(SRFC_DIMENSIONS, lips, "k--", linewidth=1, label="lips alone")
    yield "two-streams", axes

    axes = _by_dimension(DIMENSIONS, "word accuracy, lips alone (%)")
    for name, marker in zip(found.selectors, "v^Dso", strict=True):
        axes.plot(
            DIMENSIONS, [found.accuracy("lips", name, d) for d in DIMENSIONS], marker=marker, label=name
        )
    yield "selectors", axes

    axes = _axes("alpha, per 20 ms", f"word accuracy, {COMPARED_DIMENSION} lip features (%)")
    axes.plot(ALPHAS, [found.accuracy("alpha", alpha) for alpha in ALPHAS], marker="o", label="exponential")
    for reach, colour, style in zip(REACHES, ("C1", "C2"), ("--", "-."), strict=True):
        label = f"regression, {1000 * reach:.0f} ms either side"
        axes.axhline(found.accuracy("reach", reach), color=colour, linestyle=style, label=label)
    axes.axhline(found.accuracy("no deltas"), color="k", linestyle=":", label="no deltas")
    yield "deltas", axes


def _table(header: Sequence[object], rows: Iterable[Sequence[object]], digits: int = 1) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([f"{c:.{digits}f}" if isinstance(c, float) else str(c) for c in line] for line in lines)
    return "\n".join("| " + " | ".join(line) + " |" for line in cells)


def _gains(found: Findings) -> Iterator[Sequence[str]]:
    paper = [("alpha", PAPER_ALPHA)]
    yield "DCT over PCA", found.gain(paper, [("PCA",)])
    for reach in REACHES:
        yield (
            f"Alpha {PAPER_ALPHA} over regression, {1000 * reach:.0f} ms",
            found.gain(paper, [("reach", reach)]),
        )
    best = max(ALPHAS, key=lambda alpha: found.accuracy("alpha", alpha))
    yield f"Alpha {PAPER_ALPHA} over the best, {best}", found.gain(paper, [("alpha", best)])
    for kind in AUDIO_MODELS:
        names = [("both", kind, dimension) for dimension in SRFC_DIMENSIONS]
        peak = max(names, key=lambda name: found.accuracy(*name))
        yield f"Both, audio {kind}: {peak[2]} features over all", found.gain([peak], names[-1:])


def _tables(found: Findings) -> Iterator[str]:
    rows = ([kind, *found.best_bits(kind).tolist()] for kind in found.information)
    yield _table(["Bits", *range(1, BEST_FEATURES + 1)], rows, 2)

    def by_dimension(label: str, *name: object) -> list[object]:
        return [
            label,
            *(found.accuracy(*name, d) if (*name, d) in found.errors else "" for d in SRFC_DIMENSIONS),
        ]

    rows = [by_dimension(f"Lips, {name}", "lips", name) for name in found.selectors]
    for kind in AUDIO_MODELS:
        rows.append(by_dimension(f"Both, audio {kind}", "both", kind))
        rows.append(
            ["its audio weight", *(f"{np.mean(found.weights['both', kind, d]):.2f}" for d in SRFC_DIMENSIONS)]
        )
    yield _table(["Accuracy % by visual features", *SRFC_DIMENSIONS], rows)

    others = {("clean audio",): "Audio, clean"} | {
        ("audio", k): f"Audio at -10 dB, {k}" for k in AUDIO_MODELS
    }
    others |= {("PCA",): "Lips, PCA", ("no deltas",): "Lips, no deltas"}
    others |= {("reach", reach): f"Lips, regression, {1000 * reach:.0f} ms" for reach in REACHES}
    others |= {("alpha", alpha): f"Lips, alpha {alpha}" for alpha in ALPHAS}
    yield _table(
        ["Condition", "Accuracy %"], ([label, found.accuracy(*name)] for name, label in others.items())
    )

    ranges = FEW_DIMENSIONS, MANY_DIMENSIONS
    rows = (
        [name, *(found.gain(*([("lips", s, d) for d in span] for s in ("SRFC", name))) for span in ranges)]
        for name in found.selectors
        if name != "SRFC"
    )
    yield _table(
        ["SRFC's gain in points over", *(f"{span[0]} to {span[-1]} features" for span in ranges)], rows
    )
    yield _table(["Gain", "Points"], _gains(found))
    yield f"SRFC accepts {np.mean(found.accepted):.0f} of {SRFC_DIMENSIONS[-1]} features."
    yield f"Tested on {sum(found.words)} words in {len(found.words)} clips."


def write_report(found: Findings, folder: Path) -> str:
    """Writes the plots and results.json, and gives the tables."""
    for name, axes in _plots(found):
        axes.legend(fontsize="small")
        axes.figure.savefig(folder / f"srfc-{name}.png", dpi=100)

    def label(name: Name) -> str:
        return " / ".join(map(str, name))

    report = {
        "words": sum(found.words),
        "accuracy_percent": {label(name): round(found.accuracy(*name), 2) for name in found.errors},
        "best_features_bits": {kind: found.best_bits(kind).round(4).tolist() for kind in found.information},
        "audio_weight_by_fold": {label(name): weights for name, weights in found.weights.items()},
        "accepted_by_fold": found.accepted,
    }
    (folder / "results.json").write_text(json.dumps(report, indent=2) + "\n")
    return "\n\n".join(_tables(found))
