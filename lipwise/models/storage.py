"""Models and profiles on disk: a readable description beside a file of arrays. No pickle."""

import hashlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, cast, get_args, get_origin

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from lipwise.errors import LipwiseError

FORMAT_VERSION = 2
DESCRIPTION_FILE = "description.json"
_LOCK_FILE = ".lock"
_LONGEST_WAIT = 60  # seconds, for another writer

Arrays = dict[str, NDArray[Any]]
Kind = Literal["model", "voice model", "profile", "part of a model"]

_FORMAT_1_KINDS: dict[str, Kind] = {"tuning": "model", "candidates": "voice model", "model": "profile"}
"""Format 1 records no kind, but each kind's description has a field that the others lack."""


class _Version(msgspec.Struct):
    format_version: int


class _Envelope[Description](_Version, kw_only=True):
    kind: str | None = None
    checksum: str
    description: Description


def _kind_of(text: bytes) -> str:
    envelope = msgspec.json.decode(text, type=_Envelope[Any])
    names = envelope.description if isinstance(envelope.description, dict) else ()
    return envelope.kind or next(
        (_FORMAT_1_KINDS[n] for n in names if n in _FORMAT_1_KINDS), "part of a model"
    )


def _arrays_file(folder: Path, checksum: str) -> Path:
    return folder / f"arrays-{checksum[:16]}.safetensors"


def check_destination(folder: Path, kind: Kind) -> None:
    """Refuses a folder that cannot be written, or in which `save` would replace something of another kind."""
    try:
        nearest = next(level for level in (folder.absolute(), *folder.absolute().parents) if level.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise LipwiseError(f"{folder}: cannot write a folder here")
        found = _kind_of((folder / DESCRIPTION_FILE).read_bytes())
    except FileNotFoundError:
        return
    except OSError as error:
        raise LipwiseError(f"{folder}: cannot write here: {error.strerror}") from error
    except msgspec.DecodeError, UnicodeDecodeError:
        if kind == "profile":  # Nothing else belongs in its folder, and enrolling is how it is mended.
            return
        found = f"{DESCRIPTION_FILE} that is damaged or not from Lipwise"
    if found != kind:
        raise LipwiseError(f"{folder}: it holds a {found}, which saving a {kind} there would destroy")


@contextmanager
def _locked(folder: Path, private: bool) -> Iterator[None]:
    """SQLite's lock holds between threads and processes on every system, and a kill releases it."""
    with closing(sqlite3.connect(folder / _LOCK_FILE, timeout=_LONGEST_WAIT)) as lock:
        lock.executescript("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")
        if private:
            (folder / _LOCK_FILE).chmod(0o600)
        yield


def _replace(files: Mapping[Path, bytes], mode: int) -> None:
    """All are written before any is put in place, so a full disk changes nothing."""
    partials: list[Path] = []
    try:
        for path, content in files.items():
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".partial-", delete=False) as file:
                partials.append(Path(file.name))
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for partial, path in zip(partials, files, strict=True):
            partial.chmod(mode)
            partial.replace(path)
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)


def save(
    folder: Path, description: object, arrays: Mapping[str, NDArray[Any]], kind: Kind = "part of a model"
) -> None:
    """Write so that a kill at any moment leaves the old content or the new one. Writers take turns.

    The arrays' file is named after its checksum, so replacing the description switches both at once.
    A profile is for its owner's eyes only.
    """
    content = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    checksum = hashlib.sha256(content).hexdigest()
    envelope = _Envelope(FORMAT_VERSION, kind=kind, checksum=checksum, description=description)
    text = msgspec.json.format(msgspec.json.encode(envelope)) + b"\n"
    current, private = _arrays_file(folder, checksum), kind == "profile"
    try:
        for level in (*reversed(folder.parents), folder):
            if not level.is_dir():
                level.mkdir(mode=0o700 if private else 0o755, exist_ok=True)
        with _locked(folder, private):
            check_destination(folder, kind)
            _replace({current: content, folder / DESCRIPTION_FILE: text}, 0o600 if private else 0o644)
            ours = {*folder.glob(f"arrays-{'[0-9a-f]' * 16}.safetensors"), *folder.glob(".partial-*")}
            for stale in ours - {current}:
                stale.unlink(missing_ok=True)
    except OSError as error:
        raise LipwiseError(f"{folder}: cannot write here: {error.strerror}") from error
    except sqlite3.Error as error:
        raise LipwiseError(f"{folder}: cannot lock it for writing: {error}") from error


def _read[Description](
    folder: Path, schema: type[Description], kind: Kind, retries: int = 3
) -> tuple[_Envelope[Description], bytes]:
    text = (folder / DESCRIPTION_FILE).read_bytes()
    if (version := msgspec.json.decode(text, type=_Version).format_version) > FORMAT_VERSION:
        raise LipwiseError(f"{folder}: format version {version} needs a newer Lipwise")
    if (found := _kind_of(text)) != kind:
        raise LipwiseError(f"{folder}: it holds a {found}, not a {kind}")
    envelope = msgspec.json.decode(text, type=_Envelope[schema])  # type: ignore[valid-type]
    try:
        return envelope, _arrays_file(folder, envelope.checksum).read_bytes()
    except FileNotFoundError:
        if not retries:
            raise
    return _read(folder, schema, kind, retries - 1)  # A writer may have come between the two reads.


def load[Description](
    folder: Path, schema: type[Description], kind: Kind = "part of a model"
) -> tuple[Description, Arrays, str]:
    """The description, checked against `schema`; the arrays; and their checksum."""
    try:
        envelope, content = _read(folder, schema, kind)
    except OSError as error:
        name = Path(error.filename).name if error.filename else "it"
        raise LipwiseError(f"{folder}: cannot read {name}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise LipwiseError(f"{folder}: {DESCRIPTION_FILE} is damaged or of another kind: {error}") from error
    if hashlib.sha256(content).hexdigest() != envelope.checksum:
        raise LipwiseError(f"{folder}: the arrays are damaged: their checksum does not match")
    return envelope.description, safetensors.numpy.load(content), envelope.checksum


def section(arrays: Arrays, prefix: str) -> Arrays:
    """The arrays named `prefix.NAME`, by NAME."""
    return {name.removeprefix(f"{prefix}."): a for name, a in arrays.items() if name.startswith(f"{prefix}.")}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def flatten(part: Any) -> Arrays:
    """The arrays of a dataclass that holds only arrays, dataclasses like itself and tuples of those."""
    inner = (
        dict(enumerate(part))
        if isinstance(part, tuple)
        else {f.name: getattr(part, f.name) for f in fields(part)}
    )
    arrays: Arrays = {}
    for name, value in inner.items():
        arrays |= {str(name): value} if isinstance(value, np.ndarray) else prefixed(str(name), flatten(value))
    return arrays


def rebuild[Part](kind: type[Part], arrays: Arrays) -> Part:
    """The reverse of `flatten`. Half-precision arrays come back in single precision."""

    def value(name: str, inner: Any) -> Any:
        if name in arrays:
            return arrays[name].astype(np.float32 if arrays[name].dtype == np.float16 else arrays[name].dtype)
        return rebuild(inner, section(arrays, name))

    if get_origin(kind) is tuple:
        count = len({name.partition(".")[0] for name in arrays})
        return cast(Part, tuple(value(str(i), get_args(kind)[0]) for i in range(count)))
    return kind(**{field.name: value(field.name, field.type) for field in fields(cast(Any, kind))})
