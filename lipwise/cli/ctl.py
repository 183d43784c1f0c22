"""`lipwise ctl`: controls a running daemon."""

import argparse
from pathlib import Path

import msgspec

from lipwise.cli.keygen import add_key_options
from lipwise.cli.options import config_from
from lipwise.errors import LipwiseError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=["status", "pause", "resume", "grammar"], help="each prints the daemon's status")
    add("file", nargs="?", metavar="GRAMMAR", help="for `grammar`: a file, or the name of a built-in one")
    add("--except-priority", action="store_true", help="for `pause`: go on hearing the priority commands")
    add("--control", metavar="ADDR", help="the daemon's --control, if it was given one")
    add("--config", type=Path, metavar="FILE", help="take the address from the daemon's settings")
    add_key_options(parser)


def run(args: argparse.Namespace) -> int:
    from lipwise.daemon.transport.control import AskStatus, Pause, Request, Resume, SetGrammar, ask
    from lipwise.daemon.transport.keys import keys_from
    from lipwise.text import read_text

    if (args.action == "grammar") != (args.file is not None):
        raise LipwiseError("name a file after `grammar`, and after nothing else")
    if args.except_priority and args.action != "pause":
        raise LipwiseError("--except-priority goes with `pause`")
    config = config_from(args)
    request: Request
    if args.action != "grammar":
        simple: dict[str, Request] = {
            "status": AskStatus(),
            "pause": Pause(args.except_priority),
            "resume": Resume(),
        }
        request = simple[args.action]
    elif not Path(args.file).is_file():
        request = SetGrammar(path=args.file)
    elif config.control and config.control.startswith("tcp://") and config.key:
        request = SetGrammar(
            text=read_text(args.file), name=args.file
        )  # The daemon may be on another machine.
    else:
        request = SetGrammar(read_text(args.file), str(Path(args.file).absolute()))
    status = ask(request, config.control, keys_from(config), timeout=30 if args.file else 5)
    print(msgspec.json.format(msgspec.json.encode(status)).decode())
    return 0
