"""`lipwise demo`: a live page, or the bundled sample where there is no microphone."""

import argparse
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from lipwise.cli.listen import readable
from lipwise.cli.options import add_recognition_options, config_from
from lipwise.cli.run import add_device_options
from lipwise.daemon.signals import Ending, ending_on_signals, leaving_drivers
from lipwise.errors import LipwiseError
from lipwise.events import Event, Partial, Result

if TYPE_CHECKING:
    from lipwise.daemon.demo.private import PrivateDaemon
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
    from lipwise.daemon.demo.private import PrivateDaemon
    from lipwise.daemon.sources.capture import LiveCapture
    from lipwise.media.microphone import why_no_microphone

    config = config_from(args)
    engine = Engine.load(config)
    warm_up(engine)
    daemon = PrivateDaemon(engine)
    ending.action = daemon.stop
    if args.replay:
        _show_page(daemon, _looped(args.replay), args)
    elif args.sample:
        _play_sample(daemon)
    elif config.streams != "video" and (problem := why_no_microphone(config.microphone)):
        if config.microphone:
            raise LipwiseError(problem)
        print(f"No microphone to use ({problem.partition(': ')[2]}).")
        _play_sample(daemon)
    else:
        with LiveCapture(config, pictures=True) as capture:
            _show_page(daemon, [capture], args)
    return int(daemon.failed)


def _play_sample(daemon: "PrivateDaemon") -> None:
    from lipwise.daemon.demo import SAMPLE
    from lipwise.daemon.sources.replay import Replay

    print("Playing the bundled sample through the daemon. A synthetic voice gives three commands, and")
    print("says one thing that is no command.\n", flush=True)
    daemon.perform([Replay(SAMPLE.name, [SAMPLE], pictures=False, fast=not sys.stdout.isatty())], _print)
    print("\nWith a microphone, `lipwise demo` opens a live page. `lipwise doctor` checks the devices.")


def _print(events: Iterable[Event]) -> None:
    """On a terminal, each partial is replaced by the next line."""
    shown, erase = (Result | Partial, "\r\033[K") if sys.stdout.isatty() else (Result, "")
    for line in readable((event for event in events if isinstance(event, shown)), whole=False):
        print(erase + line, end="" if line.startswith("partial") else "\n", flush=True)


def _looped(names: list[str]) -> Iterator["Source"]:
    from lipwise.daemon.sources.replay import replays

    while True:
        for replay in replays(names, pictures=True):
            yield replay
            time.sleep(0.4)


def _show_page(daemon: "PrivateDaemon", sources: Iterable["Source"], args: argparse.Namespace) -> None:
    import webbrowser

    from lipwise.daemon.demo.site import Site
    from lipwise.daemon.demo.stage import Stage
    from lipwise.daemon.transport import web

    stage = Stage(daemon)
    site = Site(daemon, stage)
    with web.serving(site, f"127.0.0.1:{args.port}") as url:
        print(f"The demo is at {url}/{site.token}/ until you press Ctrl-C.", flush=True)
        # With no screen, webbrowser would start a text browser in this terminal.
        screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if screen and not args.no_browser:
            threading.Thread(target=webbrowser.open, args=[f"{url}/{site.ticket}"], daemon=True).start()
        daemon.perform(stage.showing(sources), lambda events: _print(map(site.show, events)))
