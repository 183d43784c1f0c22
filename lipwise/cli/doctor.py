"""`lipwise doctor`: checks the set-up and the devices, and names each fix."""

import argparse
from collections.abc import Iterable

from lipwise.cli.options import add_recognition_options, config_from
from lipwise.cli.run import add_device_options
from lipwise.daemon.signals import leaving_drivers
from lipwise.errors import LipwiseError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recognition_options(parser)
    add_device_options(parser)
    parser.add_argument("--seconds", type=float, default=3.0, help="how long to try each device (default: 3)")


def run(args: argparse.Namespace) -> int:
    return leaving_drivers(lambda: _examine(args))


def _show(findings: Iterable[tuple[str, str, str]]) -> int:
    """Returns how many are faults."""
    faults = 0
    for verdict, subject, text in findings:
        print(f"{verdict:<5}{subject:<12}{text}", flush=True)
        faults += verdict == "FIX"
    return faults


def _examine(args: argparse.Namespace) -> int:
    from lipwise.daemon.checkup import check_camera, check_delay, check_engine, check_microphone

    if not 1 <= args.seconds <= 600:
        raise LipwiseError("--seconds must be from 1 to 600")
    config = config_from(args)
    faults = _show(check_engine(config))
    faults += _show(check_microphone(config, args.seconds)) if config.streams != "video" else 0
    faults += _show(check_camera(config, args.seconds)) if config.streams != "audio" else 0
    if config.streams == "both" and not faults:
        _show(check_delay(config, 3 * args.seconds))
    print(f"\n{faults} to fix." if faults else "\nAll is well. Try `lipwise demo`.")
    return int(faults > 0)
