"""`lipwise train`: a word model from the user's own recordings."""

import argparse
from pathlib import Path

from lipwise.cli.options import add_cluster_option, media_files
from lipwise.errors import LipwiseError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("manifest", type=Path, metavar="MANIFEST", help="a table with the columns path and text")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the model")
    add("--noise", metavar="DIR", help="recordings of your own noise, to mix in as well")
    add("--streams", choices=["audio", "both"], default="both", help="audio leaves the lips out")
    add("--components", type=int, choices=range(1, 33), default=4, metavar="N", help="Gaussians a state (4)")
    add("--seed", type=int, default=0, help="another seed gives another model from the same clips")
    add_cluster_option(parser)


def run(args: argparse.Namespace) -> int:
    from lipwise.corpus.clips import read_clips
    from lipwise.corpus.manifest import read_manifest
    from lipwise.corpus.parallel import workers
    from lipwise.media.files import read_sound
    from lipwise.models.profiles import is_among_profiles
    from lipwise.models.storage import check_destination
    from lipwise.training.train import train_model

    check_destination(args.out, "model")
    if is_among_profiles(args.out):
        raise LipwiseError(f"{args.out}: this is where profiles are kept; choose another folder")
    rows = read_manifest(args.manifest, ["path", "text"])
    noises = [read_sound(file) for file in media_files([args.noise])] if args.noise else []
    with workers(args.scheduler):
        clips = read_clips(rows, pictures=args.streams == "both")
    model = train_model(clips, [noise for noise in noises if noise.any()], args.components, abs(args.seed))
    model.save(args.out)
    words = len({word for clip in clips for word in clip.words})
    print(
        f"Learned {words} words{' and their lips' if model.lips else ''} from {len(clips)} clips: {args.out}"
    )
    return 0
