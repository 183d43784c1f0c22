"""The matrix product under every scorer.

Unlike BLAS, it starts no threads, and rounds a row the same way whatever block the row arrives in, because
each sum runs over the inputs in order. numba will not keep a tile of sums in registers, so that is in its IR.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lipwise.numeric import Floats, Ints, compiled

_HEIGHT, _NARROW = 5, 16
_WIDE = 64 if binding.get_host_cpu_features().get("avx512f") else _NARROW
"""A tile's sums, and a row of its weights, must fit in the processor's vector registers."""


def _write_tile(builder: Any, width: int, rows: Any, weights: Any, out: Any, t: Any, j: Any) -> None:
    index, lane, vector = cgutils.intp_t, cgutils.int32_t, ir.VectorType(ir.FloatType(), width)
    multiply_add = cgutils.get_or_insert_function(  # type: ignore[no-untyped-call]
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{width}f32"
    )

    def size(array: Any, axis: int) -> Any:
        return builder.extract_value(array.shape, axis)

    def value_at(array: Any, row: Any, column: Any) -> Any:
        return builder.gep(array.data, [builder.add(builder.mul(row, size(array, 1)), column)])

    def vector_at(array: Any, row: Any, column: Any) -> Any:
        kind = ir.VectorType(array.data.type.pointee, width)
        return builder.bitcast(value_at(array, row, column), kind.as_pointer())

    def within(start: Any, length: int, end: Any) -> Any:
        last = builder.sub(end, index(length))
        return builder.select(builder.icmp_signed("<", start, last), start, last)

    def spread(value: Any) -> Any:
        one = builder.insert_element(ir.VectorType(value.type, width)(None), value, lane(0))
        return builder.shuffle_vector(one, one, ir.VectorType(lane, width)(None))

    # Past the last row, that row is summed again. At the right edge, the tile is moved left.
    places = [within(builder.add(t, index(i)), 1, size(rows, 0)) for i in range(_HEIGHT)]
    left = within(j, width, size(out, 1))
    before = [builder.load(vector_at(out, place, left), align=1) for place in places]
    sums = [cgutils.alloca_once_value(builder, value) for value in before]  # type: ignore[no-untyped-call]
    with cgutils.for_range(builder, size(rows, 1)) as loop:
        factors = builder.load(vector_at(weights, loop.index, left), align=1)
        factors = factors if factors.type == vector else builder.sitofp(factors, vector)
        for place, total in zip(places, sums, strict=True):
            value = spread(builder.load(value_at(rows, place, loop.index)))
            builder.store(builder.call(multiply_add, [value, factors, builder.load(total)]), total)
    moved_by = spread(builder.trunc(builder.sub(j, left), lane))
    is_new = builder.icmp_signed(">=", ir.VectorType(lane, width)(list(range(width))), moved_by)
    for place, old, total in zip(places, before, sums, strict=True):
        builder.store(builder.select(is_new, builder.load(total), old), vector_at(out, place, left), align=1)


def _tile(width: int) -> Any:
    """`add_product` for `_HEIGHT` rows of `out` from row t, and `width` columns from column j."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [context.make_array(signature.args[i])(context, builder, values[i]) for i in range(3)]
        _write_tile(builder, width, *arrays, *values[3:])

    def typed(_: Any, rows: Any, weights: Any, out: Any, t: Any, j: Any) -> Any:
        contiguous = all((array.ndim, array.layout) == (2, "C") for array in (rows, weights, out))
        single = rows.dtype == out.dtype == types.float32 and weights.dtype in (types.float32, types.int8)
        signature = types.none(rows, weights, out, types.intp, types.intp)
        return (signature, generate) if contiguous and single else None

    return intrinsic(typed)


_wide_tile, _narrow_tile, _column_tile = map(_tile, (_WIDE, _NARROW, 1))


@compiled
def add_product(rows: Floats, weights: Floats | Ints, out: Floats) -> None:
    """out += rows @ weights, for contiguous float32 arrays. The weights may be int8 instead."""
    outputs = out.shape[1]
    width = _WIDE if outputs >= _WIDE else _NARROW if outputs >= _NARROW else 1
    for j in range(0, outputs, width):
        for t in range(0, len(rows), _HEIGHT):
            if width == _WIDE:
                _wide_tile(rows, weights, out, t, j)
            elif width == _NARROW:
                _narrow_tile(rows, weights, out, t, j)
            else:
                _column_tile(rows, weights, out, t, j)


def affine(rows: Floats, weights: Floats, bias: Floats) -> Floats:
    """rows (T, I) @ weights (I, O) + bias (O,), in float32."""
    out = np.empty((len(rows), len(bias)), np.float32)
    out[:] = bias
    add_product(np.ascontiguousarray(rows, np.float32), np.ascontiguousarray(weights, np.float32), out)
    return out
