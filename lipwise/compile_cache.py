"""Keeps compiled kernels on disk, and does without where no folder of the user's own is writable.

numba watches only a kernel's own file, though it builds in the constants and the kernels of other files.
So each kernel's cache folder is named after all of those.
"""

import hashlib
import inspect
import json
import logging
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.extending import is_jitted

log = logging.getLogger(__name__)

_LEAST_FREE_BYTES = 20 << 20  # numba lets a failure to save end the program.
_Function = Callable[..., Any]
_keys: dict[_Function, str] = {}


def cached_kernel(function: _Function, **options: Any) -> _Function:
    """`numba.njit(cache=True)`, in $NUMBA_CACHE_DIR, else beside the source, else in the user's cache.

    The constants that it reads must be defined above it.
    """
    source = Path(inspect.getfile(function))
    inputs = _built_in(tuple(v for name, v in function.__globals__.items() if not name.startswith("__")))
    _keys[function] = key = _digest(
        source.read_bytes(), json.dumps(options, default=sorted).encode(), *inputs
    )
    folder = _folder(source, function.__name__, key)
    # The folder is read while decorating. The program's other users of numba keep their own.
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(folder or "")
    try:
        return numba.njit(cache=folder is not None, **options)(function)  # type: ignore[no-any-return]
    finally:
        config.CACHE_DIR = theirs


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def _built_in(value: Any, within_module: bool = False) -> Iterator[bytes]:
    """What compiled code could take from a global."""
    if isinstance(value, int | float | str | np.generic | np.dtype | Enum):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray):
        yield repr((value.shape, value.dtype)).encode() + value.tobytes()
    elif isinstance(value, tuple):
        for item in value:
            yield from _built_in(item, within_module)
    elif isinstance(value, type):
        yield repr(list(value) if issubclass(value, Enum) else getattr(value, "_fields", "")).encode()
    elif isinstance(value, ModuleType) and value.__name__.startswith("lipwise.") and not within_module:
        yield from _built_in(tuple(v for name, v in vars(value).items() if not name.startswith("__")), True)
    elif is_jitted(value):
        yield _keys.get(value.py_func, "").encode()


@cache
def _root(beside: Path) -> Path | None:
    """Cached code is run when it is loaded, so a temporary folder that others share is no place for it."""
    roots = [Path(chosen).absolute()] if (chosen := os.environ.get("NUMBA_CACHE_DIR")) else []
    roots.append(beside.absolute() / "__pycache__")
    with suppress(RuntimeError):  # The user has no home.
        roots.append(platformdirs.user_cache_path("lipwise", appauthor=False))
    for root in filter(Path.is_absolute, roots):
        with suppress(OSError):
            root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=root):
                if shutil.disk_usage(root).free >= _LEAST_FREE_BYTES:
                    return root
    return None


def _only_version(parent: Path, name: str, key: str) -> Path:
    folder = parent / f"{name}-{key}"
    if not folder.exists():
        for older in parent.glob(f"{name}-*"):
            if older != folder:
                shutil.rmtree(older, ignore_errors=True)
        folder.mkdir(exist_ok=True)
    return folder


def _folder(source: Path, kernel: str, key: str) -> Path | None:
    """Within one for the source file, so that a renamed kernel leaves nothing behind."""
    if (root := _root(source.parent)) is None:
        return None
    try:
        module = f"{source.stem}.{_digest(os.fsencode(source))}"  # Installations may share a root.
        folder = _only_version(_only_version(root, module, _digest(source.read_bytes())), kernel, key)
        for file in folder.glob("*/*.nb[ic]"):
            if not file.read_bytes().endswith(pickle.STOP):  # A power cut leaves files short or zeroed.
                file.unlink(missing_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


@cache
def _say_once(level: int, message: str) -> None:
    log.log(level, "compiling for this processor, %s", message)


class _Notice(event.Listener):
    def on_start(self, event: Any) -> None:
        if (kernel := event.data["dispatcher"]).py_func not in _keys:
            return
        if kernel.stats.cache_path:
            _say_once(logging.INFO, "which takes some seconds and happens once")
        else:
            _say_once(
                logging.WARNING, "as at every start: set NUMBA_CACHE_DIR to a writable folder with room"
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Notice())  # type: ignore[no-untyped-call]
