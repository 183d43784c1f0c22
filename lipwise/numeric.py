"""Array aliases, and the compiled matrix product under every scorer."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from lipwise.compile_cache import cached_kernel

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile on first use and cache on disk. Sums may be reordered; infinities keep their meaning."""
    kernel = cached_kernel(function, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
    return cast(_Function, kernel)


@compiled
def copy_rows(rows: Floats, out: Floats) -> None:
    """To the start of `out`. A kernel that assigns to a slice takes seconds longer to compile."""
    for t in range(len(rows)):
        row, copy = rows[t], out[t]
        for d in range(len(row)):
            copy[d] = row[d]


@compiled
def add_product(rows: Floats, weights: Floats, out: Floats) -> None:
    """out += rows @ weights, two rows and six inputs at a time: what fits in sixteen vector registers."""
    count, inputs = rows.shape
    outputs = weights.shape[1]
    whole = inputs - inputs % 6
    spare = np.zeros(outputs, np.float32)  # An odd row takes the same path, so it is rounded the same way.
    for k in range(0, whole, 6):
        w0, w1, w2 = weights[k], weights[k + 1], weights[k + 2]
        w3, w4, w5 = weights[k + 3], weights[k + 4], weights[k + 5]
        for t in range(0, count, 2):
            a, top = rows[t], out[t]
            b, bottom = (rows[t + 1], out[t + 1]) if t + 1 < count else (a, spare)
            a0, a1, a2, a3, a4, a5 = a[k], a[k + 1], a[k + 2], a[k + 3], a[k + 4], a[k + 5]
            b0, b1, b2, b3, b4, b5 = b[k], b[k + 1], b[k + 2], b[k + 3], b[k + 4], b[k + 5]
            for j in range(outputs):
                v0, v1, v2, v3, v4, v5 = w0[j], w1[j], w2[j], w3[j], w4[j], w5[j]
                top[j] = top[j] + a0 * v0 + a1 * v1 + a2 * v2 + a3 * v3 + a4 * v4 + a5 * v5
                bottom[j] = bottom[j] + b0 * v0 + b1 * v1 + b2 * v2 + b3 * v3 + b4 * v4 + b5 * v5
    for k in range(whole, inputs):
        for t in range(count):
            for j in range(outputs):
                out[t, j] += rows[t, k] * weights[k, j]


def affine(rows: Floats, weights: Floats, bias: Floats) -> Floats:
    """rows (T, I) @ weights (I, O) + bias (O,), in float32.

    Unlike BLAS, it rounds a row the same way whatever block the row arrives in, and starts no threads.
    """
    out = np.empty((len(rows), len(bias)), np.float32)
    out[:] = bias
    add_product(np.ascontiguousarray(rows, np.float32), weights, out)
    return out
