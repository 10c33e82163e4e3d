"""A whole row of a matrix as one value in Numba code, whatever its width.

The width is part of the array's type, so a kernel is compiled once for each, with its running sums in
vector registers, no loop over channels, and no padding.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

CACHE_LINE = 64


def as_rows(array: np.ndarray) -> np.ndarray:
    """A C-contiguous (..., width) array as the flat list of rows that the functions below take."""
    return array.reshape(-1).view([("row", array.dtype, array.shape[-1:])])


class Row(types.Type):
    """The Numba type of one element of `as_rows`."""

    def __init__(self, rows: types.Array) -> None:
        field = rows.dtype.typeof("row")
        self.dtype = field.dtype
        self.width = field.nitems
        super().__init__(f"Row({self.dtype}, {self.width})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.VectorType(manager.lookup(row.dtype).get_value_type(), row.width))


def _address(context: Any, builder: Any, signature: Any, args: Any, of: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    row = builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.intp)])
    return builder.bitcast(row, of.as_pointer())


def _scaled(builder: Any, factor: Any, row: Any) -> Any:
    first = builder.insert_element(row.type(None), factor, ir.IntType(32)(0))
    every = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), row.type.count)(None))
    return builder.fmul(every, row, flags=["contract"])


@intrinsic
def zero_row(typing: Any, rows: Any) -> Any:
    """A row of zeros that fits `rows`."""
    return Row(rows)(rows), lambda context, builder, signature, args: context.get_value_type(Row(rows))(None)


@intrinsic
def load_row(typing: Any, rows: Any, index: Any) -> Any:
    """`rows[index]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(Row(rows))
        return builder.load(_address(context, builder, signature, args, vector), align=4)

    return Row(rows)(rows, index), generate


@intrinsic
def store_row(typing: Any, rows: Any, index: Any, row: Any) -> Any:
    """`rows[index] = row`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)

    return types.void(rows, index, Row(rows)), generate


@intrinsic
def prefetch_row(typing: Any, rows: Any, index: Any) -> Any:
    """Start to bring `rows[index]` into the cache, without waiting for it. Any 1-D array will do."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = _address(context, builder, signature, args, ir.IntType(8))
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [first.type, word, word, word])
        fetch = builder.module.declare_intrinsic("llvm.prefetch", [first.type], kind)
        for offset in range(0, context.get_abi_sizeof(context.get_data_type(rows.dtype)), CACHE_LINE):
            builder.call(fetch, [builder.gep(first, [word(offset)]), word(0), word(3), word(1)])

    return types.void(rows, index), generate


@intrinsic
def scaled(typing: Any, factor: Any, row: Any) -> Any:
    """`factor * row`."""
    return row(row.dtype, row), lambda context, builder, signature, args: _scaled(builder, *args)


@intrinsic
def add_scaled(typing: Any, summed: Any, factor: Any, row: Any) -> Any:
    """`summed + factor * row`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(args[0], _scaled(builder, *args[1:]), flags=["contract"])

    return row(row, row.dtype, row), generate


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    """The inner product of two rows, summed in whatever fixed order suits the processor."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        products = builder.fmul(*args, flags=["contract"])
        number = args[0].type.element
        name = f"llvm.vector.reduce.fadd.v{left.width}f{left.dtype.bitwidth}"
        reduce = get_or_insert_function(
            builder.module, ir.FunctionType(number, [number, products.type]), name
        )
        return builder.call(reduce, [number(-0.0), products], fastmath=["reassoc", "contract"])

    return left.dtype(left, left), generate
