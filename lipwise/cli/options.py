"""Options that mean the same in every command. A flag overrides the settings file."""

import argparse
import logging
from collections.abc import Iterable
from pathlib import Path

import msgspec

from lipwise.config import Config
from lipwise.errors import LipwiseError

_MEDIA_SUFFIXES = (
    "3gp aac aif aifc aiff amr au avi caf flac flv m2ts m4a m4v mka mkv mov mp2 mp3 mp4 mpeg mpg mts oga ogg "
    "ogv opus ts wav webm wma wmv"
)


def media_files(names: list[str]) -> list[str]:
    """The names as given, with each folder replaced by the media files anywhere in it, in order."""
    suffixes, files = {f".{suffix}" for suffix in _MEDIA_SUFFIXES.split()}, []
    for name in names:
        if name == "-" or not Path(name).is_dir():
            files.append(name)
            continue
        inside = [
            p for p in sorted(Path(name).rglob("[!.]*")) if p.suffix.lower() in suffixes and p.is_file()
        ]
        if not inside:
            logging.getLogger(__name__).warning("%s: the folder holds no audio or video files", name)
        files += map(str, inside)
    if not files:
        raise LipwiseError("nothing to read")
    return files


def _comma_separated(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _channels(text: str) -> list[int]:
    numbers = _comma_separated(text)
    if not (numbers and all(number.isdecimal() and 1 <= int(number) <= 64 for number in numbers)):
        raise argparse.ArgumentTypeError("channels count from 1 to 64; write them like 1 or 1,2")
    return list(map(int, numbers))


def add_channel_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--channel", type=_channels, metavar="N,...", help="hear only these, counted from 1")


def add_cluster_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="share the files out on this Dask cluster")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="settings, as in config.yaml")
    add("--model", metavar="DIR", help="a model from `lipwise train` (default: the bundled English model)")
    add("--grammar", metavar="FILE", help="JSGF, a list of phrases, or one of: home, digits, lights, media")


def add_recognition_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    add = parser.add_argument
    add("--profile", metavar="NAME", help="read the lips of this enrolled person")
    add("--streams", choices=["audio", "video", "both"], help="what to decode (default: both)")
    add("--require", choices=["lips", "voice"], action="append", help="reject commands that fail this check")
    add("--learn", action="store_true", default=None, help="improve the profile's lips while it is quiet")
    add("--threshold", type=float, metavar="0..1", help="the least confidence of an accepted command")
    add("--wake-phrase", metavar="WORDS", action="append", help="words that must come before a command")
    add("--follow-up", type=float, metavar="SECONDS", help="how long it listens after a wake phrase")
    add("--priority", metavar="NAME", action="append", help="an intent or phrase that is heard anywhere")
    add("--fillers", metavar="A,B", type=_comma_separated, help="words to allow around commands; '' for none")


def changed_settings(config: Config, names: Iterable[str]) -> str:
    """Those of them that are not at their defaults, for a message."""
    return ", ".join(f"`{name}`" for name in names if getattr(config, name) != getattr(Config(), name))


def config_from(args: argparse.Namespace) -> Config:
    """The settings file, overridden by each given flag that is named like a setting."""
    config = Config()
    if args.config:
        from lipwise.config_file import load_config

        config = load_config(args.config)
    flags = {name: value for name in Config.__struct_fields__ if (value := vars(args).get(name)) is not None}
    try:
        return msgspec.convert(msgspec.to_builtins(config) | flags, Config)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        raise LipwiseError(f"--{where.rstrip('`').replace('_', '-')}: {problem}") from None
