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
def _add_in_pairs(rows: Floats, weights: Floats, out: Floats) -> None:
    """out += rows @ weights, two rows and six inputs at a time: what fits in sixteen vector registers."""
    count, inputs = rows.shape
    outputs = weights.shape[1]
    whole = inputs - inputs % 6
    for k in range(0, whole, 6):
        w0, w1, w2, w3, w4, w5 = (
            weights[k],
            weights[k + 1],
            weights[k + 2],
            weights[k + 3],
            weights[k + 4],
            weights[k + 5],
        )
        for t in range(0, count, 2):
            a, b, top, bottom = rows[t], rows[t + 1], out[t], out[t + 1]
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


@compiled
def add_product(rows: Floats, weights: Floats, out: Floats) -> None:
    """out += rows @ weights, in float32."""
    even = len(rows) - len(rows) % 2
    _add_in_pairs(rows[:even], weights, out[:even])
    if even < len(rows):
        pair, sums = np.zeros((2, rows.shape[1]), np.float32), np.zeros((2, out.shape[1]), np.float32)
        for k in range(rows.shape[1]):
            pair[0, k] = rows[even, k]
        for j in range(out.shape[1]):
            sums[0, j] = out[even, j]
        _add_in_pairs(pair, weights, sums)
        for j in range(out.shape[1]):
            out[even, j] = sums[0, j]


def affine(rows: Floats, weights: Floats, bias: Floats) -> Floats:
    """rows (T, I) @ weights (I, O) + bias (O,), in float32.

    Unlike BLAS, it rounds a row the same way whatever block the row arrives in, and starts no threads.
    """
    out = np.empty((len(rows), len(bias)), np.float32)
    out[:] = bias
    add_product(np.ascontiguousarray(rows, np.float32), weights, out)
    return out
