"""`lipwise profiles`: list or delete enrolled people."""

import argparse
from pathlib import Path

from lipwise.errors import LipwiseError
from lipwise.models.model import BUNDLED, Model
from lipwise.models.profiles import PARTS, Profile, profiles_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["list", "delete"], default="list")
    parser.add_argument("name", nargs="?", metavar="NAME", help="the profile to delete")
    parser.add_argument(
        "--model", type=Path, default=BUNDLED, metavar="DIR", help="check lips against this model"
    )


def _summary(profile: Profile, model: Model) -> str:
    parts = [part for part in PARTS if profile.has(part)]
    try:
        for part in parts:
            profile.checksum(part)
    except LipwiseError as error:
        return f"damaged: {error}"
    changed = "lips" in parts and not profile.lips_fit(model)
    return " and ".join(parts) + (" (its base model is another one, or has changed)" if changed else "")


def run(args: argparse.Namespace) -> int:
    if args.action == "delete":
        if not args.name:
            raise LipwiseError("say which one: lipwise profiles delete NAME")
        (profile := Profile.existing(args.name)).delete()
        print(f"Deleted {profile.name}.")
        return 0
    model, profiles = Model.load(args.model), Profile.all()
    for profile in profiles:
        print(f"{profile.name}: {_summary(profile, model)}")
    if not profiles:
        print(f"No one is enrolled in {profiles_folder()}. See `lipwise enroll`.")
    return 0
