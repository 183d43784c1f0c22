"""`lipwise send`: this device's sound and mouth crops, or those of files, to a `lipwise serve --ingest`."""

import argparse
import logging
import platform
import threading
import time
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

import msgspec

from lipwise.cli.keygen import add_key_options
from lipwise.cli.listen import readable
from lipwise.cli.options import changed_settings, config_from
from lipwise.cli.run import add_device_options
from lipwise.config import Config
from lipwise.daemon.signals import ending_on_signals, leaving_drivers
from lipwise.errors import LipwiseError
from lipwise.events import Event

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
_OWN_SETTINGS = ("streams", "microphone", "channel", "camera", "capture", "name", "key", "trust")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("address", metavar="ADDR", help="the server's --ingest, such as tcp://127.0.0.1:5560")
    # With nargs="*", argparse would refuse files that follow an option.
    files = add("files", nargs="+", metavar="FILE", help="optional: send these instead of the devices")
    files.required = False
    add("--name", help="the `source` of its events (default: this computer's name, or the file's)")
    add("--fast", action="store_true", help="send files as fast as the server takes them")
    add("--json", action="store_true", help="print each result whole, one a line")
    add("--config", type=Path, metavar="FILE", help="settings, as in config.yaml")
    add("--streams", choices=["audio", "video", "both"], help="what to send (default: what the server uses)")
    add_device_options(parser)
    add_key_options(parser)


def run(args: argparse.Namespace) -> int:
    config = config_from(args)
    if unusable := changed_settings(config, (n for n in Config.__struct_fields__ if n not in _OWN_SETTINGS)):
        raise LipwiseError(f"a sender recognises nothing, so {unusable} cannot apply; set that on the server")
    if args.files:
        if args.microphone or args.camera:
            raise LipwiseError("--microphone and --camera cannot go with files")
        return _send_files(config, args)
    if args.fast:
        raise LipwiseError("--fast goes with files")
    return leaving_drivers(lambda: _send_devices(config, args))


def _print(results: Iterable[Event], as_json: bool) -> None:
    lines = (msgspec.json.encode(r).decode() for r in results) if as_json else readable(results, whole=False)
    for line in lines:
        print(line, flush=True)


def _send_files(config: Config, args: argparse.Namespace) -> int:
    """A faulty file is reported, and the rest are still sent."""
    from lipwise.daemon.ingest.sender import file_items, sending
    from lipwise.daemon.transport.keys import keys_from

    keys, status = keys_from(config), 0
    for file in args.files:
        with sending(args.address, keys, config.name or file, live=False) as sender:
            pictures = sender.watches and config.streams != "audio"
            items = file_items(
                file,
                sound=config.streams != "video",
                pictures=pictures,
                fast=args.fast,
                channel=config.channel,
            )
            try:
                _print(sender.send(items), args.json)
            except LipwiseError as error:
                log.error("%s", error)
                status = 1
    return status


def _send_devices(config: Config, args: argparse.Namespace) -> int:
    """Until a signal. The devices are open only while a server listens, and a lost one is waited for."""
    from lipwise.daemon.ingest.sender import StreamLost, sending
    from lipwise.daemon.sources.capture import live_items
    from lipwise.daemon.transport.keys import keys_from

    keys, name = keys_from(config), config.name or platform.node() or "device"
    stopped, has_worked, fault = threading.Event(), False, ""
    with ending_on_signals() as ending:
        while not stopped.is_set():
            try:
                with (
                    sending(args.address, keys, name, live=True) as sender,
                    live_items(
                        config, pictures=sender.watches if config.camera else sender.opens_camera
                    ) as items,
                ):
                    ending.action, has_worked, fault = stopped.set, True, ""
                    log.info("sending to %s as %s", args.address, name)
                    until_stopped = takewhile(lambda _: not stopped.is_set(), items)
                    _print(sender.send(until_stopped, cut=True), args.json)
            except LipwiseError as error:
                if not (has_worked or isinstance(error, StreamLost)):
                    raise
                if str(error) != fault:
                    log.warning("%s (trying again until it works)", fault := str(error))
                ending.action = None
                time.sleep(0 if stopped.is_set() else RETRY_SECONDS)
    return 0
