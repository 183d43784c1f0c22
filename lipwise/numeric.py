"""Array aliases, and how kernels are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from lipwise.compile_cache import cached_kernel

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and cache on disk. Sums may be reordered; infinities keep their meaning."""
    kernel = cached_kernel(function, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
    return cast(Function, kernel)


@compiled
def copy_rows(rows: Floats, out: Floats) -> None:
    """To the start of `out`. A kernel that assigns to a slice takes seconds longer to compile."""
    for t in range(len(rows)):
        row, copy = rows[t], out[t]
        for d in range(len(row)):
            copy[d] = row[d]
