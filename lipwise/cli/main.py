"""The `lipwise` command. A command's module has `add_arguments(parser)` and `run(args) -> exit status`."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from lipwise.errors import LipwiseError

COMMANDS = {
    "demo": "try it in a browser, live or on the bundled sample",
    "run": "run the daemon on a microphone and camera, or on files",
    "listen": "print a daemon's events",
    "transcribe": "recognise files",
    "check": "examine a grammar, and try sentences against it",
    "train": "train a model on your own recordings",
    "enroll": "learn a person's lips and voice",
    "profiles": "list or delete enrolled people",
    "verify": "say which enrolled person speaks in each file",
    "evaluate": "measure accuracy on a manifest",
    "serve": "serve Home Assistant or remote devices",
    "send": "send this device's sound and mouth crops to a server",
    "ctl": "control a running daemon",
    "keygen": "make CURVE keys",
    "doctor": "check devices and set-up",
}


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command is imported, which keeps start-up short."""
    parser = argparse.ArgumentParser(
        prog="lipwise", description="Voice commands that keep working when the room is loud."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = importlib.import_module(f"lipwise.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # Idle BLAS threads spin, and would cost more CPU than recognition does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="lipwise: %(message)s", level=logging.WARNING)
    logging.getLogger("lipwise").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding == "ascii":
        sys.stdout.reconfigure(encoding="utf-8")  # No locale is set, and names may have any letters.
    args = _parser(argv[0] if argv else None).parse_args(argv)
    try:
        return int(args.run(args))
    except LipwiseError as error:
        print(f"lipwise: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
