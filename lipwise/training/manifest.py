"""Tables of recordings, as spreadsheets and editors save them."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lipwise.errors import LipwiseError
from lipwise.text import normalise_words, read_text

COLUMNS = ("path", "speaker", "text", "intent", "slots")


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
    rows = []
    records = csv.DictReader(io.StringIO(read_text(path)), delimiter="\t")
    for c in records:
        rows.append(
            Row(
                Path(path).parent / c["path"],
                c.get("speaker", ""),
                normalise_words(c.get("text", "")),
                c.get("intent"),
                msgspec.json.decode(c.get("slots", "{}")),
                records.line_num,
            )
        )
    return rows
