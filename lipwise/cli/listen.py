"""`lipwise listen`: prints a daemon's events."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from lipwise.cli.keygen import add_key_options
from lipwise.cli.options import config_from
from lipwise.config import DEFAULT_PUBLISH
from lipwise.events import Error, Event, Final, Partial, Rejected, Status, Wake

_MOST_SOURCES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("publish", nargs="?", metavar="ADDR", help=f"the daemon's --publish (default: {DEFAULT_PUBLISH})")
    add("--config", type=Path, metavar="FILE", help="take the address from the daemon's settings")
    add(
        "--topic",
        action="append",
        default=[],
        help="only this: wake, partial, final, rejected, status, error",
    )
    add("--json", action="store_true", help="print each event whole, one a line")
    add(
        "--max-age", type=float, default=5.0, metavar="SECONDS", help="drop older finals (default: 5; or inf)"
    )
    add_key_options(parser)


def run(args: argparse.Namespace) -> int:
    from lipwise.daemon.transport.keys import keys_from
    from lipwise.daemon.transport.subscriber import subscribe

    config = config_from(args)
    if sys.stderr.isatty():
        print(f"lipwise: waiting for events from {config.publish}", file=sys.stderr)
    events = subscribe(config.publish, args.topic, keys=keys_from(config), max_age=args.max_age)
    if args.json:
        lines: Iterable[str] = (msgspec.json.encode(event).decode() for event in events)
    else:
        lines = readable(events, whole=not args.topic)
    for line in lines:
        print(line, flush=True)
    return 0


def readable(events: Iterable[Event], whole: bool = True) -> Iterator[str]:
    """A line for each event that brings news. If the stream is `whole`, lost events get one too.

    Once there has been a second source, each line names its own.
    """
    seq, first_source, several = 0, None, False
    statuses: dict[str, str] = {}
    for event in events:
        if whole and 0 < seq < event.seq - 1:
            yield f"{'missed':<9}{event.seq - seq - 1} events"
        seq, text = event.seq, _describe(event)
        if isinstance(event, Partial) and not event.text:
            continue
        if isinstance(event, Status):
            if statuses.get(event.source) == text:
                continue
            statuses = {} if len(statuses) > _MOST_SOURCES else statuses
            statuses[event.source] = text
        first_source = event.source if first_source is None else first_source
        several |= event.source != first_source
        text = f"[{event.source}] {text}" if several and event.source else text
        # What a peer sends must not reach the terminal as control codes.
        yield f"{event.topic:<9}{''.join(c if c.isprintable() else ' ' for c in text)}"


def _describe(event: Event) -> str:
    match event:
        case Partial():
            return f"{event.text} ..."
        case Wake():
            return f"{event.text}  ({event.confidence:.0%})"
        case Final():
            slots = json.dumps(event.values or event.slots, ensure_ascii=False) if event.slots else None
            speaker = f"by {event.speaker.name}" if event.speaker and event.speaker.name else None
            parts = (event.text, f"({event.confidence:.0%})", event.intent, slots, speaker)
            return "  ".join(filter(None, parts))
        case Rejected():
            return event.reason + (f" (closest: {event.text})" if event.text else "")
        case Status():
            return "; ".join([event.state, *event.problems])
        case Error():
            return event.message
