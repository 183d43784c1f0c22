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
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
    with rc_context({"svg.hashsalt": "lipwise"}):
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return Plot(caption, "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode())


def _shares(row: Recognition) -> list[float]:
    """Percentages: commands right, the ends of its interval, and files with a wrong final."""
    measures = row.measures
    right = [measures.commands_right, *(measures.commands_right_interval or (None, None))]
    return [np.nan if share is None else 100 * share for share in (*right, measures.files_with_a_wrong_final)]


def _by_streams(rows: Sequence[Recognition]) -> Plot:
    axes = _axes("Streams", "% of files")
    right, low, high, wrong = np.array([_shares(row) for row in rows]).T
    places, colours = np.arange(len(rows)), [_STYLES[row.streams][0] for row in rows]
    axes.bar(places - 0.15, right, 0.3, color=colours)
    axes.vlines(places - 0.15, low, high, "black")
    axes.bar(places + 0.15, wrong, 0.3, color="white", edgecolor=colours, hatch="///")
    axes.set_xticks(places, [STREAM_NAMES[row.streams] for row in rows])
    axes.set(xlim=(-0.8, len(rows) - 0.2), ylim=(0, 100))
    return _finished(
        "Commands right (solid, with 95% intervals) and files with a wrong final (hatched)", axes
    )


def _by_snr(rows: Sequence[Recognition], noise: str) -> Plot:
    """From quiet to loud, spaced by value. The clean files have no SNR, so they stand apart."""
    rows = [row for row in rows if row.noise in (None, noise)]
    snrs = sorted({row.snr for row in rows if row.snr is not None}, reverse=True)
    margin = (snrs[0] - snrs[-1]) / 4 or 5
    axes, places = _axes("SNR, dB", "% of files"), [snrs[0] + margin, *snrs]
    for streams in dict.fromkeys(row.streams for row in rows):
        own = {row.snr: _shares(row) for row in rows if row.streams == streams}
        right, low, high, wrong = np.array([own.get(snr, own[None]) for snr in (None, *snrs)]).T
        colour, marker = _STYLES[streams]
        axes.vlines(places, low, high, colour, alpha=0.3, linewidth=3)
        for shares, line, fill in (right, "-", colour), (wrong, "--", "white"):
            axes.plot(snrs, shares[1:], line, color=colour)
            label = STREAM_NAMES[streams] if shares is right else None
            axes.plot(places, shares, marker, color=colour, mfc=fill, label=label, clip_on=False)
    axes.set_xticks(places, ["clean", *(f"{snr:g}" for snr in snrs)])
    axes.set(xlim=(places[0] + margin / 3, snrs[-1] - margin / 3), ylim=(0, 100))
    caption = f"{noise}: commands right (solid, with 95% intervals) and files with a wrong final (dashed)"
    return _finished(caption, axes)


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
    yield from [_by_snr(rows, noise) for noise in noises] or [_by_streams(rows)]
    yield _reliability(rows)
    for condition, errors in list(evaluation.voices.items())[:_MOST_DET_CURVES]:
        yield _det(condition, errors)
