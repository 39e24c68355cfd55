"""A Numba value type for a whole row of floats, held in SIMD registers.

Numba's loop vectoriser cannot keep a short row in registers from one loop to the next. Here a row
is one LLVM vector, which LLVM maps to whatever the processor has (NEON, AVX2, AVX-512). Rows take
`+`, `-`, `*` and `/`, with each other or with numbers. The width is part of an array's type (see
`as_rows`), so a kernel is compiled once for each width.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from ...compiling import inline

_FLOAT = ir.FloatType()
_INT = ir.IntType(32)


@cache
def row_dtype(width: int) -> np.dtype:
    return np.dtype([("lanes", np.float32, (width,))])


def as_rows(array: np.ndarray) -> np.ndarray:
    """View the last axis of a contiguous float32 array as single elements."""
    return array.view(row_dtype(array.shape[-1]))[..., 0]


class Row(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.llvm = ir.VectorType(_FLOAT, width)
        super().__init__(f"Row({width})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, row.llvm)


def _row_of(array: Any) -> Row:
    return Row(array.dtype.size // 4)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to row `arguments[1]` of the contiguous, one-dimensional `arguments[0]`."""
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, arguments[0]).data
    row = builder.gep(data, [context.cast(builder, arguments[1], index, types.intp)])
    return builder.bitcast(row, _row_of(array).llvm.as_pointer())


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, row: Row) -> Any:
    if isinstance(kind, Row):
        return value
    number = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(row.llvm(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, row.width)(None))


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    full_name = f"llvm.{name}.v{values[-1].type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, kind, full_name)
    return builder.call(function, values, **options)


@intrinsic
def width(_: Any, array: Any) -> Any:
    """The number of floats in each row of `array`, as a compile-time constant."""
    floats = _row_of(array).width
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, floats)


@intrinsic
def zero(_: Any, array: Any) -> Any:
    """A row of zeros, as wide as those of `array`."""
    return _row_of(array)(array), lambda *_: _row_of(array).llvm(None)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _row_of(array)(array, index), generate


@intrinsic
def lane(_: Any, array: Any, index: Any, column: Any) -> Any:
    """One float of one row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row = _address(context, builder, signature, arguments)
        return builder.load(builder.gep(builder.bitcast(row, _FLOAT.as_pointer()), arguments[2:]))

    return types.float32(array, index, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.none(array, index, row), generate


@inline
def add(array: np.ndarray, index: int, row: Any) -> None:
    """`array[index] += row`"""
    store(array, index, load(array, index) + row)


@intrinsic
def total(_: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _FLOAT(-0.0), *arguments
        return _call(builder, "vector.reduce.fadd", _FLOAT, *values, fastmath=["reassoc"])

    return types.float32(row), generate


@intrinsic
def sqrt(_: Any, row: Any) -> Any:
    return row(row), lambda _, builder, __, values: _call(builder, "sqrt", row.llvm, *values)


@intrinsic
def where_positive(_: Any, test: Any, row: Any) -> Any:
    """`row` in the lanes where `test` is positive, and zero in the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        positive = builder.fcmp_ordered(">", arguments[0], row.llvm(None))
        return builder.select(positive, arguments[1], row.llvm(None))

    return row(test, row), generate


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return left(left, right), generate


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        row = left if isinstance(left, Row) else right

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            operands = [_broadcast(context, builder, value, kind, row) for value, kind in pairs]
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return row(left, right), generate

    def implementation(left: Any, right: Any) -> Any:
        return apply(left, right)

    def choose(left: Any, right: Any) -> Any:
        return implementation if isinstance(left, Row) or isinstance(right, Row) else None

    for function in operators:
        overload(function, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
