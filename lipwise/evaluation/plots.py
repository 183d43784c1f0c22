"""The report's plots, as SVG pictures. Users' text appears only in their captions."""

import base64
import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from lipwise.evaluation.evaluate import Evaluation, Recognition
from lipwise.evaluation.tables import STREAM_NAMES
from lipwise.evaluation.voice_errors import VoiceErrors

_STYLES = {"audio": ("#0072b2", "o"), "video": ("#d55e00", "s"), "both": ("#009e73", "D")}
_DET_TICKS = np.array([0.1, 1, 5, 20, 50])
_MOST_DET_CURVES = 8


class Plot(NamedTuple):
    caption: str
    address: str
    """A `data:` URL."""


def _axes(across: str, up: str) -> Axes:
    axes = Figure((4.4, 3.3), layout="constrained").add_subplot(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    return axes


def _finished(caption: str, axes: Axes) -> Plot:
    figure, picture = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    if axes.get_legend_handles_labels()[0]:
        axes.legend(framealpha=1)
    with rc_context({"svg.hashsalt": "lipwise"}):
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return Plot(caption, "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode())


def _headline(row: Recognition) -> tuple[str, float, Sequence[float]]:
    """The best measure that the manifest's labels allow: its name, value and interval."""
    measures = row.measures
    if measures.wer:
        return "WER %", 100 * measures.wer.rate, [100 * end for end in measures.wer.interval]
    if measures.orders_right is not None:
        return "Orders right %", 100 * measures.orders_right, [100 * measures.orders_right] * 2
    return "Files accepted %", 100 * measures.accepted, [100 * measures.accepted] * 2


def _by_snr(rows: Sequence[Recognition], noise: str | None) -> Plot:
    """The clean files come first, then the noise from quiet to loud."""
    rows = [row for row in rows if row.noise in (None, noise)]
    levels = [None, *sorted({row.snr for row in rows if row.snr is not None}, reverse=True)]
    axes = _axes("SNR, dB" if noise else "Streams", name := _headline(rows[0])[0])
    for streams in dict.fromkeys(row.streams for row in rows):
        own = {row.snr: _headline(row) for row in rows if row.streams == streams}
        _, values, intervals = zip(*(own.get(level, own[None]) for level in levels), strict=True)
        (colour, marker), label, (low, high) = _STYLES[streams], STREAM_NAMES[streams], np.array(intervals).T
        if noise:
            axes.plot(values, color=colour, marker=marker, label=label, clip_on=False)
            axes.fill_between(range(len(levels)), low, high, color=colour, alpha=0.15, linewidth=0)
        else:
            axes.bar(label, values, 0.5, color=colour)
            axes.vlines(label, low, high, "black")
    if noise:
        axes.set_xticks(range(len(levels)), ["clean", *(f"{level:g}" for level in levels[1:])])
    else:
        axes.margins(x=1 / len(rows) ** 2)
    axes.set_ylim(0, max(1, axes.get_ylim()[1]))
    spread = ", with 95% intervals" if rows[0].measures.wer else ""
    return _finished(f"{name.removesuffix(' %')}, {f'in {noise} noise' if noise else 'clean'}{spread}", axes)


def _reliability(rows: Sequence[Recognition]) -> Plot:
    axes = _axes("Confidence", "Share right")
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    for streams in dict.fromkeys(row.streams for row in rows):
        own = [c for row in rows if row.streams == streams and (c := row.measures.calibration)]
        bins = np.array([(b.confidence, b.right, b.count) for c in own for b in c.bins]).reshape(-1, 3)
        sizes = 12 + 150 * bins[:, 2] / bins[:, 2].max(initial=1)
        axes.scatter(bins[:, 0], bins[:, 1], sizes, _STYLES[streams][0], alpha=0.5, linewidths=0)
        axes.scatter([], [], 40, _STYLES[streams][0], label=STREAM_NAMES[streams])
    caption = "Calibration. A dot is one bin of one condition, sized by its utterances; the diagonal is ideal"
    return _finished(caption, axes)


def _det(condition: str, errors: VoiceErrors) -> Plot:
    axes = _axes("Impostors passed %", "True speakers missed %")
    ends = (0.0005, 0.6)
    axes.plot(ndtri(ends), ndtri(ends), color="grey", linestyle=":")
    axes.plot(*ndtri(np.clip(errors.det_curve, ends[0], 0.999)).T, color=_STYLES["audio"][0])
    chosen = ndtri(np.clip([errors.false_accepts, errors.misses], *ends))
    axes.plot(*chosen, "o", color=_STYLES["video"][0], label="default threshold", clip_on=False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(_DET_TICKS / 100), [f"{tick:g}" for tick in _DET_TICKS])
    axes.set(xlim=ndtri(ends), ylim=ndtri(ends))
    return _finished(f"Speaker verification, {condition}", axes)


def plots(evaluation: Evaluation) -> Iterator[Plot]:
    rows = evaluation.recognition
    noises = list(dict.fromkeys(row.noise for row in rows if row.noise))
    yield from [_by_snr(rows, noise) for noise in noises] or [_by_snr(rows, None)]
    yield _reliability(rows)
    for condition, errors in list(evaluation.voices.items())[:_MOST_DET_CURVES]:
        yield _det(condition, errors)
