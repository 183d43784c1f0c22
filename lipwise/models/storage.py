"""Models and profiles on disk: a readable description beside a file of arrays. No pickle."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, Generic, TypeVar, cast, get_args, get_origin

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from lipwise.errors import LipwiseError

FORMAT_VERSION = 1
DESCRIPTION_FILE = "description.json"

Arrays = dict[str, NDArray[Any]]
_Description = TypeVar("_Description")
_Part = TypeVar("_Part")


class _Version(msgspec.Struct):
    format_version: int


class _Envelope(_Version, Generic[_Description]):
    checksum: str
    description: _Description


def _arrays_file(folder: Path, checksum: str) -> Path:
    return folder / f"arrays-{checksum[:16]}.safetensors"


def _replace(path: Path, content: bytes, mode: int) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".partial-", delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).chmod(mode)
    Path(file.name).replace(path)


def save(
    folder: Path, description: object, arrays: Mapping[str, NDArray[Any]], *, private: bool = False
) -> None:
    """Write so that a kill at any moment leaves the old content or the new one.

    The arrays' file is named after its checksum, so replacing the description switches both at once.
    """
    content = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    checksum = hashlib.sha256(content).hexdigest()
    envelope = msgspec.json.format(msgspec.json.encode(_Envelope(FORMAT_VERSION, checksum, description)))
    mode = 0o600 if private else 0o644
    current = _arrays_file(folder, checksum)
    try:
        for level in (*reversed(folder.parents), folder):
            if not level.is_dir():
                level.mkdir(mode=0o700 if private else 0o755, exist_ok=True)
        _replace(current, content, mode)
        _replace(folder / DESCRIPTION_FILE, envelope + b"\n", mode)
        for stale in {*folder.glob(f"arrays-{'[0-9a-f]' * 16}.safetensors"), *folder.glob(".partial-*")} - {
            current
        }:
            stale.unlink(missing_ok=True)
    except OSError as error:
        raise LipwiseError(f"{folder}: cannot write here: {error.strerror}") from error


def load(folder: Path, kind: type[_Description]) -> tuple[_Description, Arrays, str]:
    """The description, checked against `kind`; the arrays; and their checksum."""
    try:
        text = (folder / DESCRIPTION_FILE).read_bytes()
        version = msgspec.json.decode(text, type=_Version).format_version
        if version > FORMAT_VERSION:
            raise LipwiseError(f"{folder}: format version {version} needs a newer Lipwise")
        envelope = msgspec.json.decode(text, type=_Envelope[kind])  # type: ignore[valid-type]
        content = _arrays_file(folder, envelope.checksum).read_bytes()
    except OSError as error:
        raise LipwiseError(f"{folder}: cannot read {Path(error.filename).name}: {error.strerror}") from error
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


def rebuild(kind: type[_Part], arrays: Arrays) -> _Part:
    """The reverse of `flatten`. Half-precision arrays come back in single precision."""

    def value(name: str, inner: Any) -> Any:
        if name in arrays:
            return arrays[name].astype(np.float32 if arrays[name].dtype == np.float16 else arrays[name].dtype)
        return rebuild(inner, section(arrays, name))

    if get_origin(kind) is tuple:
        count = len({name.partition(".")[0] for name in arrays})
        return cast(_Part, tuple(value(str(i), get_args(kind)[0]) for i in range(count)))
    return kind(**{field.name: value(field.name, field.type) for field in fields(cast(Any, kind))})
