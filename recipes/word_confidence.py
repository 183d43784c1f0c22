"""Rebuilds the confidence calibration that every model from `lipwise train` uses.

It trains a word model on part of each of three training lists and tries it on the rest.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lipwise.corpus.augment import NoiseMaker, mix
from lipwise.corpus.clips import Clip, read_clips
from lipwise.corpus.manifest import read_manifest
from lipwise.corpus.parallel import workers
from lipwise.evaluation.near_misses import KINDS
from lipwise.grammar.language import Grammar, any_sequence, load_grammar, one_sentence
from lipwise.media.files import read_sound
from lipwise.media.stream import to_samples
from lipwise.models.model import Model
from lipwise.models.units import WordUnits
from lipwise.training.train import train_model
from recipes.calibration import Claim, Examiner, Example, calibrate, observe, save, slots_grammar

COMMANDS = ("yes", "no", "up", "down", "left", "right", "go", "stop")
_NEAR_MISS_WEIGHT = 0.3


def _trained(
    manifest: Path, counts: tuple[int, int], kept: Path, only: tuple[str, ...] = ()
) -> tuple[Model, list[Clip]]:
    """A model from one end of the list sorted by speaker, and clips to try from the other."""
    rows = sorted(read_manifest(manifest, ["path", "text"]), key=lambda row: row.speaker)
    with workers():
        if not kept.exists():
            clips = read_clips(rows[: counts[0]])
            train_model([clip for clip in clips if not only or clip.words[0] in only]).save(kept)
        return Model.load(kept), read_clips(rows[-counts[1] :])


def prepare(corpora: Path, work: Path) -> Iterator[tuple[Model, list[Clip], Grammar | None]]:
    """For each corpus: a model, the clips to try, and their grammar unless it is any sequence of words."""
    yield (
        *_trained(corpora / "commands/train.tsv", (1000, 300), work / "commands", COMMANDS),
        slots_grammar([COMMANDS]),
    )
    yield *_trained(corpora / "an4/train.tsv", (500, 80), work / "an4"), None
    yield (
        *_trained(corpora / "grid/s1-train.tsv", (300, 70), work / "grid"),
        load_grammar(corpora.parent / "grammars/grid.jsgf"),
    )


def examples(
    model: Model, clips: list[Clip], grammar: Grammar | None, noises: NoiseMaker
) -> Iterator[Example]:
    assert isinstance(model.units, WordUnits)
    rng, known, edits = np.random.default_rng(0), list(model.units.lengths), list(KINDS.values())
    examiner = Examiner(model, known)
    own = Claim(examiner.ready(grammar or any_sequence(known)))
    for copy in range(6 if model.lips else 2):
        for clip in clips:
            snr = rng.uniform(-8, 8) if copy > 2 else rng.uniform(0, 20)
            sound = mix(clip.sound, noises.draw(len(clip.sound), rng), snr) if copy else clip.sound
            edited = [
                edits[i](clip.words, known, rng)
                for i in rng.choice(len(edits), 1 if copy else 3, replace=False)
            ]
            weight = _NEAR_MISS_WEIGHT * (0.3 if copy else 1)
            near = [
                Claim(one_sentence(words), weight) for words in edited if words and set(words) <= set(known)
            ]
            yield from examiner.examples(
                observe(model, sound, clip.mouths if copy != 1 else ()), clip.words, [own, *near]
            )
    for sound in (*noises.speech[::2], *(noises.draw(to_samples(6), rng) for _ in range(20))):
        yield from examiner.examples(observe(model, sound), (), [own])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--work", type=Path, required=True, help="a folder that keeps the three models")
    args = parser.parse_args()
    talk = [
        read_sound(row.path) for row in read_manifest(args.corpora / "librispeech/train.tsv", ["path"])[::100]
    ]
    noises = NoiseMaker(talk, [read_sound(path) for path in sorted((args.corpora / "noise/train").iterdir())])
    found = [
        example for prepared in prepare(args.corpora, args.work) for example in examples(*prepared, noises)
    ]
    save(calibrate(found), "words")


if __name__ == "__main__":
    main()
