"""Keeps compiled kernels on disk, and does without where no folder of the user's own is writable."""
# mypy: disable-error-code="no-untyped-call"

import hashlib
import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import numba
import numpy as np
from numba.core import caching
from numba.core.runtime.nrt import rtsys
from numba.extending import is_jitted

log = logging.getLogger(__name__)

_Function = Callable[..., Any]


def cached_kernel(function: _Function, **options: Any) -> _Function:
    """`numba.njit(cache=True)`, in $NUMBA_CACHE_DIR, else beside the source, else in the user's cache."""
    kernel: Any = numba.njit(**options)(function)
    try:
        kernel._cache = _OnDisk(function)
    except RuntimeError:
        kernel._cache = _Nowhere()
    return kernel  # type: ignore[no-any-return]


@cache
def _say_once(level: int, message: str) -> None:
    log.log(level, message)


class _Nowhere(caching.NullCache):
    """Cached code is run when it is loaded, so a temporary folder that others share is no place for it."""

    def load_overload(self, sig: Any, target_context: Any) -> None:
        _say_once(
            logging.WARNING,
            "compiling for this processor, as at every start: set NUMBA_CACHE_DIR to a writable folder",
        )


class _InHome(caching.UserWideCacheLocator):
    def ensure_cache_path(self) -> None:
        # For a user with no home, numba would make a folder named ~ in the working directory.
        if not Path(self.get_cache_path()).is_absolute():
            raise FileNotFoundError
        super().ensure_cache_path()


class _Folders(caching.CompileResultCacheImpl):
    _locator_classes: Any = (caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, _InHome)


class _OnDisk(caching.FunctionCache):
    _impl_class = _Folders

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba's own method would first import the whole compiler, which only code that hashes needs.
        rtsys.initialize(target_context)
        try:
            loaded = self._load_overload(sig, target_context)
        except Exception:  # A power cut can leave a file empty, and unpickling may raise anything.
            loaded = None
            with suppress(OSError):
                self.flush()
        if loaded is None:
            _say_once(logging.INFO, "compiling for this processor, which takes some seconds and happens once")
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """numba alone watches only the kernel's own file, and would run old code after an upgrade."""
        inputs = hashlib.sha256(b"".join(_built_in(self._py_func, set())))
        return *super()._index_key(sig, codegen), inputs.hexdigest()


def _built_in(function: _Function, seen: set[_Function]) -> Iterator[bytes]:
    """The constants that a kernel reads and the source of those that it calls, wherever they are from."""
    seen.add(function)
    for name in _names(function.__code__):
        value: Any = function.__globals__.get(name)
        if isinstance(value, int | float | tuple | np.generic):
            yield repr(value).encode()
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        elif is_jitted(value) and value.py_func not in seen:
            yield Path(inspect.getfile(value.py_func)).read_bytes()
            yield from _built_in(value.py_func, seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
