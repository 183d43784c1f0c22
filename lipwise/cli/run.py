"""`lipwise run`: the daemon."""

import argparse
import logging
from contextlib import ExitStack
from pathlib import Path

from lipwise.cli.keygen import add_key_options
from lipwise.cli.options import add_recognition_options, config_from
from lipwise.config import DEFAULT_PUBLISH, Config
from lipwise.daemon.signals import Ending, ending_on_signals, leaving_drivers
from lipwise.errors import LipwiseError

log = logging.getLogger(__name__)


def add_device_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--microphone", metavar="NAME", help="part of a name from `lipwise doctor` (default: the system's)")
    add("--camera", metavar="CAMERA", help="an index, a device's path or a stream's URL (default: 0)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recognition_options(parser)
    add_device_options(parser)
    add = parser.add_argument
    add("--name", help="the `source` of live events (default: the microphone's name)")
    add("--publish", metavar="ADDR", help=f"where events go (default: {DEFAULT_PUBLISH})")
    add(
        "--control", metavar="ADDR", help="where `lipwise ctl` connects (default: a socket only you can open)"
    )
    add_key_options(parser)
    add("--metrics", metavar="HOST:PORT", help="serve /metrics and /health there")
    add("--record", metavar="DIR", help="save the sound and the pictures there")
    add("--record-megabytes", type=int, metavar="N", help="delete the oldest past this (default: 2000)")
    add("--replay", nargs="+", metavar="FILE", help="read files, or a folder from --record, and then exit")
    add("--fast", action="store_true", help="replay as fast as possible instead of in real time")
    add("--wait-for-subscriber", action="store_true", help="start only when someone has subscribed")


def run(args: argparse.Namespace) -> int:
    with ending_on_signals() as ending:
        config = config_from(args)
        if args.fast and not args.replay:
            raise LipwiseError("--fast goes with --replay")
        if config.record and args.replay:
            log.info("nothing is recorded during a replay")
        return leaving_drivers(lambda: _serve(config, args, ending))


def _serve(config: Config, args: argparse.Namespace, ending: Ending) -> int:
    from lipwise.core.engine import Engine
    from lipwise.core.recognizer import warm_up
    from lipwise.daemon.service import Daemon
    from lipwise.daemon.sources.capture import LiveCapture
    from lipwise.daemon.transport import control
    from lipwise.daemon.transport.keys import keys_from
    from lipwise.daemon.transport.publisher import Publisher

    with ExitStack() as stack:
        keys = keys_from(config)
        publisher = stack.enter_context(Publisher(config.publish, keys))
        engine = Engine.load(config)
        recorder = None
        if config.record and not args.replay:
            from lipwise.daemon.recording import Recorder  # Only files need FFmpeg, which takes 20 MB.

            recorder = stack.enter_context(Recorder(Path(config.record), config.record_megabytes * 10**6))
        daemon = Daemon(engine, publisher, recorder)
        stack.enter_context(control.serving(daemon, config.control, keys))
        if config.metrics:
            from lipwise.daemon import metrics
            from lipwise.daemon.transport import web

            url = stack.enter_context(web.serving(metrics.Metrics(daemon).site, config.metrics))
            log.info("metrics are at %s/metrics", url)
        files = None
        if args.replay:
            from lipwise.daemon.sources.replay import replays

            files = replays(args.replay, pictures=engine.watches, fast=args.fast)
        warm_up(engine)
        ending.action = daemon.stop
        pictures = engine.watches or recorder is not None
        if config.camera and config.streams != "audio" and not (pictures or files):
            log.info("the camera stays off: lips are read only with --profile or a model that has them")
        sources = files or [stack.enter_context(LiveCapture(config, pictures=pictures))]
        waiting = ", once someone subscribes" if args.wait_for_subscriber else ""
        log.info("ready; publishing on %s%s", publisher.address, waiting)
        daemon.run(sources, wait_for_subscriber=args.wait_for_subscriber)
    return int(daemon.failed)
