"""`lipwise transcribe`: files, folders or standard input to text or events."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from lipwise.cli.options import (
    add_channel_option,
    add_cluster_option,
    add_recognition_options,
    config_from,
    media_files,
)
from lipwise.core.engine import Engine
from lipwise.core.recognizer import recognise
from lipwise.errors import LipwiseError
from lipwise.events import Event, Rejected, Result, Wake
from lipwise.media.stream import SAMPLE_RATE, Item, length_of

_BYTES_WORTH_SHARING = 200 << 20
"""With less media than this, starting more processes costs more than it saves."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="audio or video, a folder, or - for standard input"
    )
    parser.add_argument("--json", action="store_true", help="print one `final`, `rejected` or `wake` a line")
    add_recognition_options(parser)
    add_channel_option(parser)
    add_cluster_option(parser)


def _with_progress(items: Iterator[Item], source: str) -> Iterator[Item]:
    from tqdm import tqdm

    with tqdm(desc=source, bar_format="{desc}: {n:.0f} s done [{elapsed}]", delay=2, leave=False) as bar:
        for item in items:
            bar.update(length_of(item) / SAMPLE_RATE)
            yield item


def _outcomes(
    engine: Engine, source: str, show_progress: bool = False, folder: Path = Path()
) -> Iterator[Event | LipwiseError]:
    items = engine.read_file(sys.stdin.buffer if source == "-" else folder / source)
    try:
        yield from recognise(engine, _with_progress(items, source) if show_progress else items, source)
    except LipwiseError as error:
        yield error


def _on_a_worker(engine: Engine, folder: Path, source: str) -> list[Event | LipwiseError]:
    return list(_outcomes(engine, source, folder=folder))


def _all_outcomes(
    engine: Engine, sources: list[str], scheduler: str | None
) -> Iterator[Event | LipwiseError]:
    files = [Path(source) for source in sources]
    large = sum(file.stat().st_size for file in files if file.is_file()) > _BYTES_WORTH_SHARING
    if "-" in sources or engine.learner or not (scheduler or (large and len(sources) > 1)):
        shown = sys.stderr.isatty()
        if shown and len(sources) > 1:
            from tqdm import tqdm

            sources = tqdm(sources, unit="file", delay=2, leave=False)  # type: ignore[assignment]
        for source in sources:
            yield from _outcomes(engine, source, shown)
        return
    from lipwise.corpus.parallel import map_job, workers

    with workers(scheduler):
        for outcomes in map_job(partial(_on_a_worker, engine, Path.cwd()), sources, "files"):
            yield from outcomes if isinstance(outcomes, list) else [outcomes]


def _as_text(result: Result | Wake, named: bool) -> str:
    text = f"(wake: {result.text})" if isinstance(result, Wake) else result.text
    if isinstance(result, Rejected):
        text = f"(rejected, {result.reason}{': ' if text else ''}{text})"
    if isinstance(result, Result) and result.speaker and result.speaker.name:
        text += f"  [{result.speaker.name}]"
    return f"{result.source + '  ' if named else ''}{result.start:.2f}-{result.end:.2f}  {text}"


def _show(line: str) -> None:
    if sys.stdout.isatty():
        from tqdm import tqdm

        tqdm.write(line)
    else:
        print(line, flush=True)


def run(args: argparse.Namespace) -> int:
    engine, sources, status = Engine.load(config_from(args)), media_files(args.files), 0
    try:
        for seq, outcome in enumerate(_all_outcomes(engine, sources, args.scheduler), 1):
            if isinstance(outcome, LipwiseError):
                print(f"lipwise: {outcome}", file=sys.stderr)
                status = 1
            elif isinstance(outcome, Result | Wake):
                outcome.seq, outcome.source = seq, outcome.source.encode(errors="replace").decode()
                _show(
                    msgspec.json.encode(outcome).decode()
                    if args.json
                    else _as_text(outcome, sources != args.files[:1])
                )
    finally:
        engine.save_learned()
    return status
