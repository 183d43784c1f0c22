"""`lipwise demo`: a live page, or the bundled sample where there is no microphone."""

import argparse
import logging
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from lipwise.cli.listen import readable
from lipwise.cli.options import add_recognition_options, changed_settings, config_from
from lipwise.cli.run import add_device_options
from lipwise.config import Channels
from lipwise.daemon.signals import Ending, ending_on_signals, leaving_drivers
from lipwise.errors import LipwiseError
from lipwise.events import Event, Partial, Result, Wake

if TYPE_CHECKING:
    from lipwise.daemon.service import Service
    from lipwise.daemon.sources.source import Source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recognition_options(parser)
    add_device_options(parser)
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--replay", nargs="+", metavar="FILE", help="show these files on the page, over and over")
    instead("--sample", action="store_true", help="play the bundled sample, even if there is a microphone")
    parser.add_argument("--port", type=int, default=0, help="the page's port (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def run(args: argparse.Namespace) -> int:
    with ending_on_signals() as ending:
        return leaving_drivers(lambda: _demonstrate(args, ending))


def _demonstrate(args: argparse.Namespace, ending: Ending) -> int:
    from lipwise.core.engine import Engine
    from lipwise.core.recognizer import warm_up
    from lipwise.daemon.service import Service
    from lipwise.daemon.sources.capture import LiveCapture
    from lipwise.media.microphone import why_no_microphone

    config = config_from(args)
    if unused := changed_settings(config, ["publish", "control", "metrics", "record"]):
        logging.getLogger(__name__).info("the demo keeps to itself, and leaves out %s", unused)
    engine = Engine.load(config)
    warm_up(engine)
    service = Service(engine)
    service.sinks.append(_print)
    ending.action = service.stop
    if args.replay:
        _show_page(service, _looped(args.replay, config.channel), args)
    elif args.sample:
        _play_sample(service)
    elif config.streams != "video" and (problem := why_no_microphone(config.microphone, config.channel)):
        if config.microphone or config.channel:
            raise LipwiseError(problem)
        print(f"No microphone to use ({problem.partition(': ')[2]}).")
        _play_sample(service)
    else:
        with LiveCapture(config, pictures=True) as capture:
            _show_page(service, [capture], args)
    return int(service.failed)


def _play_sample(service: Service) -> None:
    from lipwise.daemon.demo import SAMPLE
    from lipwise.daemon.sources.replay import Replay

    print("Playing the bundled sample through the daemon. A synthetic voice gives three commands, and")
    print("says one thing that is no command.\n", flush=True)
    service.run([Replay(SAMPLE.name, [SAMPLE], pictures=False, fast=not sys.stdout.isatty())])
    print("\nWith a microphone, `lipwise demo` opens a live page. `lipwise doctor` checks the devices.")


def _print(event: Event) -> None:
    """On a terminal, each partial is replaced by the next line."""
    shown, erase = (Result | Wake | Partial, "\r\033[K") if sys.stdout.isatty() else (Result | Wake, "")
    for line in readable([event] if isinstance(event, shown) else [], whole=False):
        print(erase + line, end="" if line.startswith("partial") else "\n", flush=True)


def _looped(names: list[str], channel: Channels) -> Iterator[Source]:
    from lipwise.daemon.sources.replay import replays

    while True:
        for replay in replays(names, pictures=True, channel=channel):
            yield replay
            time.sleep(0.4)


def _show_page(service: Service, sources: Iterable[Source], args: argparse.Namespace) -> None:
    import webbrowser

    from lipwise.daemon.demo.site import Site
    from lipwise.daemon.demo.source import DemoSource
    from lipwise.daemon.transport import web

    source = DemoSource(service)
    site = Site(service, source)
    with web.serving(site, f"127.0.0.1:{args.port}") as url:
        print(f"The demo is at {url}/{site.token}/ until you press Ctrl-C.", flush=True)
        # With no screen, webbrowser would start a text browser in this terminal.
        screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if screen and not args.no_browser:
            threading.Thread(target=webbrowser.open, args=[f"{url}/{site.ticket}"], daemon=True).start()
        service.run(source.showing(sources))
