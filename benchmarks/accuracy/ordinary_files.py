"""GRID dev clips, with noise mixed in so that the lips matter, saved again as users' devices save them.

python -m benchmarks.accuracy.ordinary_files MODEL [--clips 30] [--rows 15-fps rotated-90]

MODEL is a word model trained on s1-train. Each form is compared with the original's own pictures and noisy
sound. Where a form lacks a stream, or some of one, the original lacks the same.
"""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy.file_forms import FORMS, load_clip, resave
from benchmarks.lips.views import tracked
from benchmarks.targets import Figure, on_all, options, print_figures, wer
from lipwise.config import Config
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.corpus.clips import Clip
from lipwise.corpus.parallel import workers
from lipwise.evaluation.attempts import attempt, variant
from lipwise.evaluation.conditions import Condition, Noise
from lipwise.evaluation.measures import Attempt, aligned, measure
from lipwise.evaluation.references import Reference, read_references
from lipwise.events import Result
from lipwise.grammar.language import Grammar
from lipwise.media.files import read_media
from lipwise.media.stream import Mouth, Seconds, to_seconds

MOST_WER_POINTS = 2
MOST_MILLISECONDS = 50
SHARE_OF_TIMES = 0.95
"""In noise, a boundary that two words or a pause contest can jump far on the smallest change."""
ORIGINALS = {
    **{name: "audio alone" for name, form in FORMS.items() if not form.video_codec or name == "no-face"},
    "no-sound": "lips alone",
    "face-lost": "face lost",
    "telephone": "8 kHz",
}
_FACE_LOST = (0.4, 0.55)


@dataclass(frozen=True)
class Job:
    engine: Engine
    condition: Condition
    forms: Sequence[str]

    def __call__(self, reference: Reference) -> dict[str, tuple[Attempt, Attempt]]:
        """For each form, the original's attempt and its own."""
        clip = load_clip(reference.path)
        clean, noisy = clip.sound, self.condition.apply(clip.sound, reference)
        # Room to spare, so that integer formats do not clip.
        gain = np.float32(0.8 / max(0.8, np.abs(noisy).max()))
        clip, mouths = replace(clip, sound=gain * noisy), tracked(clip.pictures)
        first, last = (share * mouths[-1].time for share in _FACE_LOST)
        whole = Clip(reference.name, (), clip.sound, mouths)
        narrow = gain * replace(self.condition, narrow=True).apply(clean, reference)
        versions = {
            "whole": (self.engine, whole),
            "audio alone": (variant(self.engine, "audio"), whole),
            "lips alone": (variant(self.engine, "video"), whole),
            "8 kHz": (self.engine, replace(whole, sound=narrow)),
            "face lost": (
                self.engine,
                replace(
                    whole, mouths=[Mouth(m.time, None) if first <= m.time <= last else m for m in mouths]
                ),
            ),
        }
        kinds = {name: ORIGINALS.get(name, "whole") for name in self.forms}
        originals = {kind: attempt(*versions[kind], reference) for kind in set(kinds.values())}
        found = {}
        for name, kind in kinds.items():
            with tempfile.TemporaryDirectory() as folder:
                events = recognise(self.engine, read_media(resave(clip, name, Path(folder))))
                results: list[Result] = [event for event in events if isinstance(event, Result)]
            found[name] = originals[kind], Attempt(reference, to_seconds(len(clean)), results)
        return found


def time_errors(original: Attempt, saved: Attempt, shift: Seconds) -> Iterator[Seconds]:
    """Of the start and the end of each word that both recognised."""
    ours, theirs = ([word for result in a.scored for word in result.words] for a in (original, saved))
    for i, j in aligned(tuple(w.word for w in ours), tuple(w.word for w in theirs)):
        if i is not None and j is not None and ours[i].word == theirs[j].word:
            yield from (
                abs(theirs[j].start - shift - ours[i].start),
                abs(theirs[j].end - shift - ours[i].end),
            )


def figures(name: str, pairs: Sequence[tuple[Attempt, Attempt]], grammar: Grammar) -> Iterator[Figure]:
    before, after = (wer(measure(attempts, grammar)) for attempts in zip(*pairs, strict=True))
    beside = f"original{f', {ORIGINALS[name]},' if name in ORIGINALS else ''} {before:.1f}"
    yield Figure(f"{name}: WER %", after, target=before + MOST_WER_POINTS, beside=beside)
    errors = 1000 * np.array([error for pair in pairs for error in time_errors(*pair, FORMS[name].shift)])
    label = f"{name}: word times, ms, {SHARE_OF_TIMES:.0%} within"
    if not len(errors):
        yield Figure(label, None, target=MOST_MILLISECONDS, beside="no word in common")
        return
    beside = f"mean {errors.mean():.0f}, worst {errors.max():.0f}"
    yield Figure(
        label, np.quantile(errors, SHARE_OF_TIMES), target=MOST_MILLISECONDS, beside=beside, digits=0
    )


def main() -> None:
    parser = options(__doc__, FORMS)
    parser.add_argument("model", metavar="MODEL", help="from `lipwise train` on grid/s1-train.tsv")
    parser.add_argument("--clips", type=int, default=30, metavar="N", help="how many (default: 30)")
    parser.add_argument("--snr", type=float, default=-5, metavar="DB", help="of white noise (default: -5)")
    arguments = parser.parse_args()
    engine = Engine.load(Config(model=arguments.model, grammar=str(arguments.shared / "grammars/grid.jsgf")))
    if engine.lips is None or arguments.clips < 1:
        parser.error("it takes a model with lips, and one clip or more")
    references = read_references(arguments.shared / "corpora/grid/s1-dev.tsv")[:: arguments.every]
    job = Job(variant(engine, "both"), Condition(Noise(), arguments.snr), arguments.rows)
    with workers():
        found = on_all(job, references[: arguments.clips], "clips")
    rows = (figures(name, [clip[name] for clip in found], engine.grammar) for name in arguments.rows)
    print_figures((figure for row in rows for figure in row), "Beside")


if __name__ == "__main__":
    from benchmarks.accuracy import ordinary_files  # Workers can find a job only in a module with a name.

    ordinary_files.main()
