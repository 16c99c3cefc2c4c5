"""Eight numbers at a time, for kernels whose inner loops run over a few channels.

LLVM vectorises a loop only after tests of its length and of overlap, which cost more than 16
channels do. These are its vector instructions, for any processor. They work only inside a kernel,
on C-contiguous matrices, and `+ - * < <= == !=` act on each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

from robustbench_gnn.core.graph import Array
from robustbench_gnn.kernels.compiling.jit import inlined, kernel

LANES = 8
_ARITHMETIC = {"+": "fadd", "-": "fsub", "*": "fmul"}
# Typed so, because callers omit an intrinsic's first argument.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Vector(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    place = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    pointer = context.get_value_type(_Lanes(kind.dtype)).as_pointer()
    return builder.bitcast(builder.gep(array.data, [place]), pointer)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES]"""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *given), align=1)

    return _Lanes(matrix.dtype)(matrix, types.intp, types.intp), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """matrix[row, column : column + LANES] = lanes"""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        stored = given[3]
        if isinstance(matrix.dtype, types.Float):
            # Or LLVM merges a `where` into a masked store, which is five times slower on AMD.
            name = f"llvm.arithmetic.fence.v{LANES}f{matrix.dtype.bitwidth}"
            kind = ir.FunctionType(stored.type, [stored.type])
            stored = builder.call(builder.module.declare_intrinsic(name, fnty=kind), [stored])
        builder.store(stored, _address(context, builder, matrix, *given[:3]), align=1)

    return types.none(matrix, types.intp, types.intp, _Lanes(matrix.dtype)), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """The value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        lanes = context.get_value_type(signature.return_type)(None)
        for lane in range(LANES):
            lanes = builder.insert_element(lanes, given[0], ir.IntType(32)(lane))
        return lanes

    return _Lanes(value)(value), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        parts = [builder.extract_element(given[0], ir.IntType(32)(lane)) for lane in range(LANES)]
        while half := len(parts) // 2:
            parts = list(map(builder.fadd, parts[:half], parts[half:]))
        return parts[0]

    return lanes.dtype(lanes), emit


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, third: Any) -> Any:
    """first × second + third, in one instruction and with one rounding if the processor can."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        name = f"llvm.fmuladd.v{LANES}f{first.dtype.bitwidth}"
        kind = ir.FunctionType(given[0].type, [given[0].type] * 3)
        return builder.call(builder.module.declare_intrinsic(name, fnty=kind), given)

    return first(first, first, first), emit


@intrinsic
def where(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    return chosen(condition, chosen, chosen), lambda _, builder, __, given: builder.select(*given)


def _define(operation: Any, symbol: str) -> None:
    @intrinsic
    def apply(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            if symbol in _ARITHMETIC:
                return getattr(builder, _ARITHMETIC[symbol])(*given)
            if isinstance(first.dtype, types.Integer):
                return builder.icmp_signed(symbol, *given)
            return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(
                symbol, *given
            )

        return (first if symbol in _ARITHMETIC else _Lanes(types.boolean))(first, first), emit

    @overload(operation, strict=False, inline="always")
    def on_lanes(first: Any, second: Any) -> Any:
        return (lambda first, second: apply(first, second)) if isinstance(first, _Lanes) else None


for _name, _symbol in {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define(getattr(operator, _name), _symbol)


@inlined
def add_scaled_row(out: Array, i: int, weight: float, x: Array, j: int) -> None:
    """out[i] += weight × x[j], for rows of any length."""
    whole, scale = x.shape[1] // LANES * LANES, splat(weight)
    for c in range(0, whole, LANES):
        store(out, i, c, load(out, i, c) + scale * load(x, j, c))
    for c in range(whole, x.shape[1]):
        out[types.uintp(i), types.uintp(c)] += weight * x[types.uintp(j), types.uintp(c)]


@kernel
def padded(x: Array) -> Array:
    """The matrix with columns of zeros, up to a multiple of LANES."""
    return resized(x, max(LANES, -(-x.shape[1] // LANES) * LANES))


@kernel
def resized(x: Array, width: int) -> Array:
    """The matrix, cut or padded to `width` columns."""
    if width == x.shape[1]:
        return x
    out, kept = np.zeros((len(x), width), x.dtype), min(width, x.shape[1])
    # Short rows go in one move each. What that writes beyond a row, the next one overwrites.
    quick = max(0, len(x) - LANES) if max(width, x.shape[1]) == LANES else 0
    places = np.empty((1, LANES), np.int64)
    for c in range(LANES):
        places[0, c] = c
    for i in range(quick):
        is_kept = load(places, 0, 0) < splat(kept)
        store(out, i, 0, where(is_kept, load(x, i, 0), splat(x.dtype.type(0))))
    for c in range(kept):
        for i in range(quick, len(x)):
            out[i, c] = x[i, c]
    return out
