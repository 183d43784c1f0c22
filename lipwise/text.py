"""Users' text: the files they save and the words they type."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import charset_normalizer

from lipwise.errors import LipwiseError

LARGEST_TEXT = 256 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""In order of preference: text that is valid UTF-8 is UTF-8, however unusual its characters."""


def read_text(path: str | Path, largest: int = LARGEST_TEXT) -> str:
    """A text file as editors and spreadsheets save it, with every line ending in a plain newline."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(largest + 1)
    except OSError as error:
        raise LipwiseError(f"{path}: {error.strerror}") from error
    if len(data) > largest:
        raise LipwiseError(f"{path}: larger than the limit of {largest >> 20} MB")
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise LipwiseError(f"{path}: not a text file; save it as plain text or CSV, in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def resolve_path(typed: str, folder: Path) -> Path:
    """A path written in a file that lies in `folder`, on whichever system that file was saved."""
    typed = os.path.expanduser(typed.replace("\\", "/"))  # noqa: PTH111 (it keeps an unknown ~name)
    if typed.isascii():
        return folder / typed
    # macOS stores an accent apart from its letter, and most keyboards type the two as one.
    forms = [folder / typed, *(folder / unicodedata.normalize(form, typed) for form in ("NFC", "NFD"))]
    return next(filter(os.path.exists, forms), forms[1])


class _Spelling(dict[int, str]):
    """A table for `str.translate` that keeps what words are made of, in any script."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        self[code] = chr(code) if category[0] in "LMN" else "" if category == "Cf" else " "
        return self[code]


# The joiners are part of Persian and Indic spelling; the other invisible characters are not.
_SPELLING = _Spelling({ord(kept): kept for kept in "'.,:\u200c\u200d"} | {0x200B: " "})
_APOSTROPHES = re.compile("[`\u00b4\u2018\u2019\u02bc]")
_STOPS = re.compile(r"[.,:](?:(?!\d)|(?<!\d.))")
_QUOTED = re.compile(r"(?<!\S)'((?:[^']|(?<=\S)'(?=\S))*)'(?!\S)")


def unquoted(text: str) -> str:
    """With one kind of apostrophe, and none that is a quotation mark."""
    return _QUOTED.sub(r"\1", _APOSTROPHES.sub("'", text))


def split_words(text: str) -> tuple[str, ...]:
    """Words in one Unicode form. Only apostrophes, and the marks inside 2.5 or 7:30, stay."""
    text = unicodedata.normalize("NFKC", _APOSTROPHES.sub("'", text)).replace("\u0130", "I")
    text = _QUOTED.sub(r"\1", _STOPS.sub(" ", text.translate(_SPELLING)))
    return tuple(word for word in text.split() if word.strip("'\u200c\u200d\ufe0f"))


def normalise_words(text: str) -> tuple[str, ...]:
    """The words in lower case, as they are compared."""
    return tuple(map(str.lower, split_words(text)))


def suggestion(typed: str, names: Iterable[str]) -> str:
    """The end of an error message: the name that was probably meant, if there is one."""
    import difflib

    close = difflib.get_close_matches(typed.lower(), list(names), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
