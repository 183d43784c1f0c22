"""Fits the bundled voice model's cohort on several kinds of recording. Its encoder and all voiceprints stay.

python -m recipes.voice_cohort [--corpora ../shared/corpora] [--out lipwise/data/voices]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from lipwise.corpus.augment import NoiseMaker
from lipwise.corpus.manifest import read_manifest
from lipwise.media.files import read_sound
from lipwise.models.storage import check_destination
from lipwise.models.voices import BUNDLED, VoiceModel
from lipwise.training.voices.cohort import BackgroundVoice, fit_cohort, hear_speaker

LEAST_CONTRAST = 1.53
"""Chosen so that the benchmark names under 2% of strangers. The one from `fit_cohort` is stricter."""

Files = dict[str, list[Path]]
"""By speaker."""


def files_by_speaker(manifest: Path) -> Files:
    files: Files = {}
    for row in read_manifest(manifest, ["speaker"]):
        files.setdefault(row.speaker, []).append(row.path)
    return files


def _spread(files: list[Path], count: int) -> list[Path]:
    return [files[index] for index in np.unique(np.linspace(0, len(files) - 1, count).round().astype(int))]


def cohort_files(corpora: Path) -> dict[str, Files]:
    """By list. The benchmark measures on the speakers that this leaves out."""
    lists = ("librispeech/voices-background", "accents/train", "an4/train", "commands/train")
    read, accents, an4, words = (list(files_by_speaker(corpora / f"{n}.tsv").items()) for n in lists)
    chosen = (
        {name: _spread(own, 2) for name, own in read[:120:2]},
        {
            name: _spread(own, 12)
            for place, (name, own) in enumerate(accents)
            if place % 3 != 2 and place % 5 < 3
        },
        dict(an4[::3]),
        dict([(name, own) for name, own in words if 11 <= len(own) < 25][:35]),
    )
    return dict(zip(lists, chosen, strict=True))


def hear_cohort(model: VoiceModel, corpora: Path) -> dict[str, list[BackgroundVoice]]:
    """By list."""
    lists, rng = cohort_files(corpora), np.random.default_rng(0)
    readers = lists["librispeech/voices-background"].values()
    noises = NoiseMaker([read_sound(own[0]) for own in readers])
    return {
        name: [hear_speaker(model.encoder, list(map(read_sound, own)), noises, rng) for own in files.values()]
        for name, files in lists.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--out", type=Path, default=BUNDLED)
    arguments, model = parser.parse_args(), VoiceModel.load()
    check_destination(arguments.out, "voice model")
    voices = [voice for heard in hear_cohort(model, arguments.corpora).values() for voice in heard]
    model = fit_cohort(model, voices)
    description = msgspec.structs.replace(model.description, least_contrast=LEAST_CONTRAST)
    replace(model, description=description).save(arguments.out)
    print(f"{arguments.out}: a cohort of {len(voices)} speakers")


if __name__ == "__main__":
    main()
