"""Tables of recordings, as spreadsheets and editors save them."""

import csv
import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from lipwise.errors import LipwiseError
from lipwise.text import normalise_words, read_text, resolve_path

COLUMNS = ("path", "speaker", "text", "intent", "slots")
SEPARATORS = "\t;|,"
HEADER_WITHIN = 50
"""Lines. Titles and notes may come before the header."""


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    speaker: str
    words: tuple[str, ...]
    intent: str | None
    slots: dict[str, str]
    line: int


def read_manifest(path: str | Path, columns: Sequence[str]) -> list[Row]:
    """The rows of a table that must have `columns`. The other known columns are read if they are there."""
    lines = io.StringIO(read_text(path)).readlines()
    required = [name for name in COLUMNS if name == "path" or name in columns]
    try:
        header_line, separator, header = _find_header(lines, required)
        rows = [
            _row(_by_name(header, cells, line), required, Path(path).parent, line)
            for line, cells in _records(lines[header_line:], separator, header_line + 1)
            if any(cells) and [cell.lower() for cell in cells] != header
        ]
    except LipwiseError as error:
        raise LipwiseError(f"{path}: {error}") from None
    if not rows:
        raise LipwiseError(f"{path}: the table has a header but no rows")
    return rows


def _find_header(lines: list[str], required: list[str]) -> tuple[int, str, list[str]]:
    """The line and the separator that together give the most known column names."""
    candidates = [
        (number, separator, [cell.strip().lower() for cell in _split(line[:10_000], separator)])
        for number, line in enumerate(lines[:HEADER_WITHIN], 1)
        for separator in SEPARATORS
    ]
    best = max(candidates, key=lambda candidate: len(set(candidate[2]) & set(COLUMNS)), default=None)
    if best is None or not set(best[2]) & set(COLUMNS):
        raise LipwiseError(
            f"found no header row; it must name the columns {', '.join(required)}, "
            "with tabs, commas or semicolons between them"
        )
    number, _, header = best
    if missing := [name for name in required if name not in header]:
        found = ", ".join(filter(None, header))[:200]
        raise LipwiseError(f"line {number}: no column is named {' or '.join(missing)}; there are {found}")
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise LipwiseError(f"line {number}: two columns are named {twice[0]}")
    return best


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _records(
    lines: list[str], separator: str, first: int, quoted: bool = True
) -> list[tuple[int, list[str]]]:
    """Each record's cells, with the line that it starts on."""
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    trimmed = (line.rstrip(" \n") + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting)
    records, line = [], first
    try:
        for cells in reader:
            if separator == "\t" and any("\n" in cell and "\t" in cell for cell in cells):
                raise csv.Error("a quote runs over several rows")
            records.append((line, [cell.strip() for cell in cells]))
            line = first + reader.line_num
    except csv.Error as error:
        # Spreadsheets quote the cells of a tab-separated file, but scripts mostly write quotes as they come.
        if separator == "\t" and quoted:
            return _records(lines, separator, first, quoted=False)
        raise LipwiseError(f"line {line}: a cell is too long, or its quotes do not match ({error})") from None
    return records


def _by_name(header: list[str], cells: list[str], line: int) -> dict[str, str]:
    named = len(header) - next(index for index, name in enumerate(reversed(header)) if name)
    if any(cells[named:]):
        raise LipwiseError(
            f"line {line}: more cells than the header has columns; quote any text that holds the separator"
        )
    return dict(zip(header, cells, strict=False))


def _row(cells: dict[str, str], required: list[str], folder: Path, line: int) -> Row:
    path, speaker, text, intent, slots = (cells.get(name, "") for name in COLUMNS)
    words = normalise_words(text)
    for name, value in (("path", path), ("speaker", speaker), ("text", words)):
        if name in required and not value:
            raise LipwiseError(f"line {line}: the {name} is missing")
    return Row(
        resolve_path(path, folder),
        _composed(speaker),
        words,
        _composed(intent) or None,
        _slots(slots, line),
        line,
    )


def _slots(cell: str, line: int) -> dict[str, str]:
    try:
        slots = msgspec.json.decode(_composed(cell) or "{}", type=dict[str, str | int | float])
    except msgspec.DecodeError:
        raise LipwiseError(f'line {line}: slots must be JSON such as {{"room": "kitchen"}}') from None
    return {name: str(value) for name, value in slots.items()}


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
