"""Reruns table I and the DET curves of Jung, Kim and Kang's NmRMR paper, with two controls that it lacks.

    python recipes/nmrmr_paper.py [--shared ../shared] [--out build/nmrmr-paper]

The system is the paper's and not the one that Lipwise ships: 12 mean-subtracted cepstra with and without
deltas, 128 Gaussians with adapted means, plain likelihood ratios, and 6 of each 10 frames 1 ms apart.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm
from tqdm import tqdm

from lipwise.corpus.manifest import read_manifest
from lipwise.features.mfcc import HOP
from lipwise.features.voice import band_powers, cepstral_frames, speech_frames
from lipwise.media.files import read_sound
from lipwise.models.mixtures import Mixtures, log_sum_components
from lipwise.models.voices.mixture import statistics
from lipwise.numeric import Flags, Floats, compiled
from lipwise.selectors.nmrmr import select_frames, select_least_redundant, select_most_relevant
from lipwise.training.voices.background import grow_mixtures
from lipwise.training.voices.detection import det_curve, equal_error_rate
from lipwise.training.voices.trials import Protocol, Trials, read_protocol

R, N = 6, 10
DENSE_HOP = 16
DENSITY = HOP // DENSE_HOP
CEPSTRA, COMPONENTS = 12, 128
UTTERANCE_COMPONENTS = 8
"""Of the redundancy mixture, which is fitted to each utterance. The paper gives no number."""
PRIOR_FRAMES = 16
TOP_COMPONENTS = 5
BACKGROUND_FRAMES = 80_000
METHODS = ("Fixed", "Min-redundancy", "Max-relevancy", "NmRMR", "All dense frames", "Random 6 of 10")
FEATURES = {"MFCC": CEPSTRA, "MFCC + delta": 2 * CEPSTRA}
PUBLISHED = {"MFCC": (14.69, 12.67, 11.01, 10.67), "MFCC + delta": (13.67, 12.28, 10.78, 10.44)}


def frames_of(sound: Floats, hop: int = DENSE_HOP) -> Floats:
    """Cepstra 1 to 12, then their deltas."""
    powers = band_powers(sound, hop)
    speech = speech_frames(powers, hop)
    if not speech.any():
        return np.zeros((0, 2 * CEPSTRA), np.float32)
    return np.delete(cepstral_frames(powers, speech, hop, CEPSTRA + 1), [0, CEPSTRA + 1], axis=1)


def redundancy_scores(frames: Floats) -> Floats:
    """Under a mixture fitted to the same utterance at the fixed rate (eq. 6)."""
    return grow_mixtures([frames[::DENSITY]], UTTERANCE_COMPONENTS).component_scores(frames)[:, :, 0]


def plain_choices(count: int, rng: np.random.Generator) -> dict[str, Flags]:
    """The methods that look at no model."""
    ranks = rng.random((-(-count // N), N)).argsort(axis=1).ravel()[:count]
    return {
        "Fixed": np.arange(count) % DENSITY == 0,
        "All dense frames": np.ones(count, np.bool_),
        "Random 6 of 10": ranks < R,
    }


@compiled
def _speaker_scores(frames: Floats, best: Floats, weights: Floats, biases: Floats, out: Floats) -> None:
    """Adapted means change a component's log density by a linear function of the frame."""
    for t in range(len(frames)):
        for place in range(best.shape[1]):
            component, row = best[t, place], out[t, place]
            for speaker in range(len(row)):
                row[speaker] = biases[component, speaker]
            for d in range(frames.shape[1]):
                value, slopes = frames[t, d], weights[component, d]
                for speaker in range(len(row)):
                    row[speaker] += value * slopes[speaker]


@dataclass(frozen=True)
class Speakers:
    """Mixtures that differ from the background in their means alone."""

    weights: Floats
    """(components, dimensions, speakers)"""
    biases: Floats

    @classmethod
    def adapt(cls, background: Mixtures, all_sums: Sequence[Floats]) -> Speakers:
        sums, old, variances = np.array(all_sums), background.means, background.variances
        new = (sums[..., :-1] + PRIOR_FRAMES * old) / (sums[..., -1:] + PRIOR_FRAMES)
        weights, biases = (new - old) / variances, ((old**2 - new**2) / variances).sum(axis=2) / 2
        return cls(np.ascontiguousarray(weights.transpose(1, 2, 0)), np.ascontiguousarray(biases.T))

    def log_ratios(self, frames: Floats, best: Floats, log_posteriors: Floats) -> Floats:
        """(frames, speakers), from each frame's best components under the background."""
        scores = np.empty((*best.shape, self.biases.shape[1]), np.float32)
        _speaker_scores(frames, best, self.weights, self.biases, scores)
        return log_sum_components(scores + log_posteriors[:, :, None])


class System:
    """The paper's system for one kind of features, enrolled under every method at once."""

    def __init__(self, background: Floats, enrolled: Sequence[Floats], dimensions: int) -> None:
        self._dimensions = dimensions
        self._rng = np.random.default_rng(0)
        self._background = grow_mixtures([np.ascontiguousarray(background[:, :dimensions])], COMPONENTS)
        sums = [self._enrol(np.ascontiguousarray(frames[:, :dimensions])) for frames in enrolled]
        self._speakers = {
            method: Speakers.adapt(self._background, [own[method] for own in sums]) for method in sums[0]
        }

    def _enrol(self, frames: Floats) -> dict[str, Floats]:
        choices = plain_choices(len(frames), self._rng)
        choices["Min-redundancy"] = select_least_redundant(redundancy_scores(frames), R, N)
        scores = self._background.component_scores(frames)[:, :, 0]
        # Counts are scaled to the fixed rate, so that every method adapts equally far.
        return {
            method: statistics(frames[kept], scores[kept]) / float(kept.mean() * DENSITY)
            for method, kept in choices.items()
        }

    def score(self, frames: Floats) -> dict[str, Floats]:
        """Each method's mean log-likelihood ratio for each speaker."""
        frames = np.ascontiguousarray(frames[:, : self._dimensions])
        scores = self._background.component_scores(frames)[:, :, 0]
        best = np.argpartition(scores, -TOP_COMPONENTS, axis=1)[:, -TOP_COMPONENTS:]
        top = np.take_along_axis(scores, best, axis=1)
        top -= log_sum_components(top[:, :, None].copy())
        means = {
            method: self._speakers[method].log_ratios(frames[kept], best[kept], top[kept]).mean(axis=0)
            for method, kept in plain_choices(len(frames), self._rng).items()
        }
        ratios = self._speakers["Min-redundancy"].log_ratios(frames, best, top)
        classes, components = np.pad(ratios, ((0, 0), (0, 1))), redundancy_scores(frames)
        return means | {
            "Min-redundancy": ratios[select_least_redundant(components, R, N)].mean(axis=0),
            "Max-relevancy": ratios[select_most_relevant(classes, R, N)].mean(axis=0),
            "NmRMR": ratios[select_frames(classes, components, R, N)].mean(axis=0),
        }


def background_frames(manifest: Path) -> Floats:
    """At the fixed rate, from one file of each speaker."""
    paths = {row.speaker: row.path for row in read_manifest(manifest, ["speaker"])}
    frames = np.concatenate([frames_of(read_sound(path), HOP) for path in paths.values()])
    return frames[:: max(1, len(frames) // BACKGROUND_FRAMES)]


def run_trials(background: Floats, protocol: Protocol) -> dict[str, dict[str, Trials]]:
    enrolled = [np.concatenate([frames_of(sound) for sound in own]) for own in protocol.enrolments.values()]
    systems = {kind: System(background, enrolled, dimensions) for kind, dimensions in FEATURES.items()}
    scores = {kind: np.full((len(METHODS), len(protocol.tests), len(enrolled)), -np.inf) for kind in FEATURES}
    for index, (_, sound) in enumerate(tqdm(protocol.tests, desc="scoring", disable=None)):
        if len(frames := frames_of(sound)):
            for kind, system in systems.items():
                by_method = system.score(frames)
                scores[kind][:, index] = [by_method[method] for method in METHODS]
    return {kind: dict(zip(METHODS, map(protocol.trials, scores[kind]), strict=True)) for kind in FEATURES}


def gain_interval(trials: Trials, control: Trials) -> list[float]:
    """95% interval of the control's EER less the method's, in points, from resampling the test speakers."""
    talkers, rng = np.array(trials.talkers), np.random.default_rng(0)
    rows = [np.flatnonzero(talkers == talker) for talker in np.unique(talkers)]
    gains = []
    for _ in range(300):
        drawn = np.concatenate([rows[index] for index in rng.integers(len(rows), size=len(rows))])
        true = trials.is_true[drawn]
        ours, theirs = (
            equal_error_rate(t.scores[drawn][true], t.scores[drawn][~true]) for t in (trials, control)
        )
        gains.append(100 * (theirs - ours))
    return np.percentile(gains, [2.5, 97.5]).round(1).tolist()


def plot(results: dict[str, dict[str, Trials]], path: Path) -> None:
    ticks = np.array([0.5, 1, 2, 5, 10, 20, 40])
    figure, panels = plt.subplots(1, len(results), figsize=(10, 5), sharey=True, layout="constrained")
    for panel, (kind, by_method) in zip(panels, results.items(), strict=True):
        for place, (method, trials) in enumerate(by_method.items()):
            curve = det_curve(trials.true_scores, trials.impostor_scores)
            rates = norm.ppf(np.clip([curve.false_accepts, curve.misses], 1e-4, 1 - 1e-4))
            panel.plot(*rates, "-" if place < len(PUBLISHED[kind]) else "--", linewidth=1.2, label=method)
        panel.set_xticks(norm.ppf(ticks / 100), [f"{tick:g}" for tick in ticks])
        panel.set_yticks(norm.ppf(ticks / 100), [f"{tick:g}" for tick in ticks])
        panel.set(xlim=norm.ppf([0.005, 0.5]), ylim=norm.ppf([0.01, 0.6]), title=kind)
        panel.set_xlabel("impostor trials passed (%)")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("true trials missed (%)")
    panels[0].legend(loc="lower left")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--shared", type=Path, default=Path("../shared"), help="the folder that holds corpora/"
    )
    parser.add_argument("--out", type=Path, default=Path("build/nmrmr-paper"))
    arguments = parser.parse_args()
    lists = arguments.shared / "corpora/librispeech"
    protocol = read_protocol(lists / "voices-enroll.tsv", lists / "voices-test.tsv")
    results = run_trials(background_frames(lists / "voices-background.tsv"), protocol)
    report = {
        kind: {
            "eer_percent": {method: round(100 * trials.equal_error_rate, 2) for method, trials in by.items()},
            "published": dict(zip(METHODS, PUBLISHED[kind], strict=False)),
            "nmrmr_gain_95": {m: gain_interval(by["NmRMR"], by[m]) for m in (METHODS[0], *METHODS[4:])},
        }
        for kind, by in results.items()
    }
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "results.json").write_text(json.dumps(report, indent=2) + "\n")
    plot(results, arguments.out / "det.png")
    print("| EER % | " + " | ".join(FEATURES) + " |\n|---|---|---|")
    for method in METHODS:
        print(
            f"| {method} | " + " | ".join(f"{report[k]['eer_percent'][method]:.1f}" for k in FEATURES) + " |"
        )
    for kind in FEATURES:
        print(f"NmRMR's gain in points, 95% interval, {kind}: {report[kind]['nmrmr_gain_95']}")


if __name__ == "__main__":
    main()
