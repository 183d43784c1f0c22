"""Rebuilds the confidence calibration that every model from `lipwise train` is given.

It trains a word model on part of each of three training lists and tries it on the rest.
"""

import argparse
from pathlib import Path

import numpy as np

from lipwise.corpus.augment import NoiseMaker, mix
from lipwise.corpus.clips import read_clips
from lipwise.corpus.manifest import read_manifest
from lipwise.corpus.parallel import workers
from lipwise.decoding.vocabulary import Vocabulary
from lipwise.grammar.language import any_sequence, load_grammar
from lipwise.media.files import read_sound
from lipwise.media.stream import to_samples
from lipwise.models import storage
from lipwise.training.train import CALIBRATION, train_model
from recipes.calibration import Trial, calibrate, slots_grammar, spoiled

COMMANDS = ("yes", "no", "up", "down", "left", "right", "go", "stop")


def _split(manifest: Path, trained: int, tried: int):
    """From the two ends of the list sorted by speaker."""
    rows = sorted(read_manifest(manifest, ["path", "text"]), key=lambda row: row.speaker)
    with workers():
        return read_clips(rows[:trained]), read_clips(rows[-tried:])


def prepare(corpora: Path):
    """For each corpus: a model, its grammar and the clips to try."""
    trained, tried = _split(corpora / "commands/train.tsv", 1200, 500)
    yield (
        train_model([clip for clip in trained if clip.words[0] in COMMANDS]),
        slots_grammar([COMMANDS]),
        tried,
    )
    trained, tried = _split(corpora / "an4/train.tsv", 700, 120)
    model = train_model(trained)
    yield model, any_sequence(model.units.lengths), tried
    trained, tried = _split(corpora / "grid/s1-train.tsv", 560, 140)
    yield train_model(trained), load_grammar(corpora.parent / "grammars/grid.jsgf"), tried


def make_trials(corpora: Path, prepared):
    rng = np.random.default_rng(0)
    talk = [read_sound(row.path) for row in read_manifest(corpora / "librispeech/train.tsv", ["path"])[::100]]
    noises = NoiseMaker(talk, [read_sound(path) for path in sorted((corpora / "noise/train").iterdir())])
    for model, grammar, clips in prepared:
        vocabulary, known = Vocabulary.of(grammar, model), model.units.lengths
        for copy in range(6 if model.lips else 2):
            for clip in clips:
                snr = rng.uniform(-8, 8) if copy > 2 else rng.uniform(0, 20)
                sound = mix(clip.sound, noises.draw(len(clip.sound), rng), snr) if copy else clip.sound
                mouths = clip.mouths if copy != 1 else ()
                yield Trial.of(model, vocabulary, sound, clip.words, mouths=mouths)
                if rng.random() < 0.1 and set(clip.words) <= set(known):
                    near = slots_grammar([word] for word in spoiled(clip.words, known, rng))
                    yield Trial.of(model, near, sound, clip.words, mouths=mouths)
        yield from (Trial.of(model, vocabulary, sound) for sound in talk)
        yield from (Trial.of(model, vocabulary, noises.draw(to_samples(6), rng)) for _ in range(40))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    corpora = parser.parse_args().corpora
    calibration = calibrate(list(make_trials(corpora, prepare(corpora))))
    storage.save(CALIBRATION, "confidence for word models", storage.flatten(calibration))


if __name__ == "__main__":
    main()
