"""`lipwise keygen`, and the options that take its keys."""

import argparse
from pathlib import Path


def add_key_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--key", metavar="FILE", help="this end's .key_secret file, needed off loopback")
    add("--trust", metavar="PATH", help="the other end's .key file or, for a server, a folder of them")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        type=Path,
        default=[Path("server"), Path("client")],
        metavar="NAME",
        help="writes NAME.key and NAME.key_secret, which may be in a folder (default: server client)",
    )


def run(args: argparse.Namespace) -> int:
    from lipwise.daemon.transport.keys import make_keys

    for name in args.names:
        public, secret = make_keys(name / "lipwise" if name.is_dir() else name)
        print(f"{secret} stays on its device (--key); {public} goes to the other end (--trust)")
    return 0
