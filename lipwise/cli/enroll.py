"""`lipwise enroll`: learn a person's lips and voice, from a manifest or from prompts read aloud."""

import argparse
from pathlib import Path

from lipwise.cli.options import add_model_options, config_from
from lipwise.cli.run import add_device_options
from lipwise.config import Config
from lipwise.corpus.manifest import Row, read_manifest
from lipwise.errors import LipwiseError
from lipwise.models.profiles import Profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="whose profile this is")
    add("manifest", nargs="?", type=Path, metavar="MANIFEST", help="recordings: path and, for lips, text")
    add("--streams", choices=["audio", "both"], help="audio learns the voice alone")
    add_model_options(parser)
    add_device_options(parser)


def _own_rows(manifest: Path, name: str) -> list[Row]:
    rows = read_manifest(manifest, ["path"])
    speakers = {row.speaker.casefold() for row in rows} - {""}
    if len(speakers) > 1 and name.casefold() not in speakers:
        raise LipwiseError(f"{manifest}: it lists {len(speakers)} speakers, and none of them is {name!r}")
    return [row for row in rows if len(speakers) <= 1 or row.speaker.casefold() == name.casefold()]


def _from_manifest(profile: Profile, manifest: Path, config: Config) -> str:
    from lipwise.corpus.clips import read_clips
    from lipwise.training.enrolment.profile import enrol

    rows = _own_rows(manifest, profile.name)
    return enrol(
        profile, read_clips(rows, config.streams != "audio" and any(row.words for row in rows)), config
    )


def _from_prompts(profile: Profile, config: Config) -> str:
    from lipwise.daemon.sources.capture import live_items
    from lipwise.training.enrolment.prompted import PromptedEnrolment

    lips = config.streams != "audio"
    enrolment = PromptedEnrolment(config, profile.name, lips)
    with live_items(config, pictures=lips) as items:
        print(f"Read each line aloud in a quiet room{', facing the camera' if lips else ''}. Ctrl-C stops.")
        while enrolment.prompt:
            print(f"\n[{enrolment.done + 1}/{enrolment.total}]  {enrolment.prompt}", flush=True)
            advice = next((said for item in items if (said := enrolment.push(item)) is not None), None)
            if advice is None:
                raise LipwiseError("the microphone stopped before the last prompt")
            print(advice, end="\n" if advice else "")
    print("\nLearning...", flush=True)
    return enrolment.save()


def run(args: argparse.Namespace) -> int:
    config, profile = config_from(args), Profile.named(args.name)
    print(_from_manifest(profile, args.manifest, config) if args.manifest else _from_prompts(profile, config))
    return 0
