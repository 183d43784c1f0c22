"""Rebuilds the bundled lip model: `python -m recipes.lips`. It takes about three minutes on one core."""

import argparse
from collections import defaultdict
from pathlib import Path

from lipwise.corpus.clips import Clip, read_clips
from lipwise.corpus.manifest import read_manifest
from lipwise.models.model import Model
from lipwise.models.units import PhoneUnits
from lipwise.models.visual.network import BUNDLED_LIPS
from lipwise.training.enrolment.profile import aligned
from recipes.lips.network import train

LISTS = ("grid/others.tsv", "grid/more.tsv")
UPDATES_A_CLIP = 17


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument(
        "--leave-out", nargs="+", default=[], metavar="NAME", help="talkers or words to test on"
    )
    parser.add_argument("--out", type=Path, default=BUNDLED_LIPS)
    args = parser.parse_args()

    listed = [row for name in LISTS for row in read_manifest(args.corpora / name, ["path", "text"])]
    distinct = {(row.speaker, row.words): row for row in listed}.values()
    rows = [row for row in distinct if not {row.speaker, *row.words} & set(args.leave_out)]
    talkers: dict[str, list[Clip]] = defaultdict(list)
    for row, clip in zip(rows, read_clips(rows), strict=True):
        talkers[row.speaker].append(clip)
    model = Model.load()
    assert isinstance(model.units, PhoneUnits)
    filmed = [aligned(clips, model) for clips in talkers.values()]
    train(filmed, model.units, UPDATES_A_CLIP * len(rows)).save(args.out)


if __name__ == "__main__":
    main()
