"""`lipwise run`: the daemon."""

import argparse
import logging
from contextlib import ExitStack

import msgspec

from lipwise.cli.keygen import add_key_options
from lipwise.cli.options import add_channel_option, add_recognition_options, config_from
from lipwise.config import DEFAULT_PUBLISH, Config
from lipwise.daemon.signals import Ending, ending_on_signals, leaving_drivers
from lipwise.errors import LipwiseError

log = logging.getLogger(__name__)


def add_device_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--microphone", metavar="NAME", help="part of a name from `lipwise doctor` (default: the system's)")
    add_channel_option(parser)
    add("--camera", metavar="CAMERA", help="an index, such as 0, a device's path or a stream's URL")


def add_service_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--publish", metavar="ADDR", help=f"where events go (default: {DEFAULT_PUBLISH})")
    add(
        "--control", metavar="ADDR", help="where `lipwise ctl` connects (default: a socket only you can open)"
    )
    add_key_options(parser)
    add("--metrics", metavar="HOST:PORT", help="serve /metrics and /health there")
    add("--record", metavar="DIR", help="save the sound and the pictures there")
    add("--record-megabytes", type=int, metavar="N", help="delete the oldest past this (default: 2000)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recognition_options(parser)
    add_device_options(parser)
    add_service_options(parser)
    add = parser.add_argument
    add("--name", help="the `source` of live events (default: the microphone's name)")
    add("--replay", nargs="+", metavar="FILE", help="read files, or a folder from --record, and then exit")
    add("--fast", action="store_true", help="replay as fast as possible instead of in real time")
    add("--wait-for-subscriber", action="store_true", help="start only when someone has subscribed")


def run(args: argparse.Namespace) -> int:
    with ending_on_signals() as ending:
        config = config_from(args)
        if args.fast and not args.replay:
            raise LipwiseError("--fast goes with --replay")
        if args.replay:
            # A settings file may hold these, since a recording is replayed with the one that made it.
            if flag := next((f for f in ("microphone", "camera", "name", "record") if vars(args)[f]), None):
                raise LipwiseError(f"--{flag} is for devices, and cannot go with --replay")
            if config.record:
                log.info("nothing is recorded during a replay")
            config = msgspec.structs.replace(config, record=None)
        return leaving_drivers(lambda: _serve(config, args, ending))


def _serve(config: Config, args: argparse.Namespace, ending: Ending) -> int:
    from lipwise.core.recognizer import warm_up
    from lipwise.daemon.sources.capture import LiveCapture
    from lipwise.daemon.start import configured

    with configured(config) as service, ExitStack() as stack:
        engine, files = service.engine, None
        if args.replay:
            from lipwise.daemon.sources.replay import replays

            files = replays(args.replay, pictures=engine.watches, fast=args.fast, channel=config.channel)
        warm_up(engine)
        ending.action = service.stop
        pictures = bool(engine.opens_camera or (config.camera and engine.watches) or config.record)
        if config.camera and config.streams != "audio" and not (pictures or files):
            log.info("the camera stays off: lips are read only with --profile or a model that has them")
        sources = files or [stack.enter_context(LiveCapture(config, pictures=pictures))]
        waiting = ", once someone subscribes" if args.wait_for_subscriber else ""
        log.info("ready; publishing on %s%s", service.publisher and service.publisher.address, waiting)
        service.run(sources, wait_for_subscriber=args.wait_for_subscriber)
    return int(service.failed)
