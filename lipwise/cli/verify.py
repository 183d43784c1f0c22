"""`lipwise verify`: which enrolled person speaks in each file."""

import argparse
import json
import sys
from pathlib import Path

from lipwise.cli.options import add_channel_option, config_from, media_files
from lipwise.config import Channels
from lipwise.core.speakers import Speakers
from lipwise.errors import LipwiseError
from lipwise.media.files import read_media
from lipwise.media.stream import Sound
from lipwise.models.voices import Verdict, Verifier


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="audio or video, a folder, or - for standard input"
    )
    parser.add_argument("--json", action="store_true", help="print one object a line, with every score")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings, as in config.yaml")
    add_channel_option(parser)


def _verdict(verifier: Verifier, source: str, channel: Channels) -> Verdict:
    listener = verifier.listen()
    for item in read_media(sys.stdin.buffer if source == "-" else source, pictures=False, channel=channel):
        if isinstance(item, Sound):
            listener.push(item.samples)
    return listener.verdict()


def run(args: argparse.Namespace) -> int:
    config = config_from(args)
    verifier, status = Speakers(config).verifier, 0
    if verifier is None:
        raise LipwiseError("no one is enrolled: see `lipwise enroll`")
    for source in media_files(args.files):
        try:
            verdict = _verdict(verifier, source, config.channel)
        except LipwiseError as error:
            print(f"lipwise: {error}", file=sys.stderr)
            status = 1
            continue
        speaker = verdict.speaker
        if args.json:
            print(json.dumps({"source": source, "speaker": speaker.name, "scores": verdict.scores}))
        else:
            score = "" if speaker.score is None else f" (score {speaker.score:.1f})"
            print(f"{source}  {speaker.name or speaker.reason}{score}")
    return status
