"""Sixteen floats as one value in Numba code, so that a running sum stays in vector registers.

Numba keeps a small array in memory and reloads it at every step of a gather loop. LLVM maps these
vectors to whatever the processor has: one AVX-512 register, two AVX2 ones, four NEON ones.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 16


class Lanes(types.Type):
    """The Numba type of sixteen values of one float type."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _row_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    block = signature.args[0]
    data = context.make_array(block)(context, builder, args[0]).data
    vectors = builder.bitcast(data, context.get_value_type(Lanes(block.dtype)).as_pointer())
    return builder.gep(vectors, [context.cast(builder, args[1], signature.args[1], types.intp)])


@intrinsic
def load(typing: Any, block: Any, row: Any) -> Any:
    """Row `row` of a C-contiguous array, seen as (N, 16)."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, args), align=4)

    return Lanes(block.dtype)(block, row), generate


@intrinsic
def store(typing: Any, block: Any, row: Any, lanes: Any) -> Any:
    """Write row `row` of a C-contiguous array, seen as (N, 16)."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row_pointer(context, builder, signature, args), align=4)

    return types.void(block, row, Lanes(block.dtype)), generate


@intrinsic
def scale(typing: Any, factor: Any, lanes: Any) -> Any:
    """`factor * lanes`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = ir.Constant(args[1].type, ir.Undefined)
        first = builder.insert_element(empty, args[0], ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))
        return builder.fmul(spread, args[1], flags=["contract"])

    return lanes(lanes.dtype, lanes), generate


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    """`left + right`; with `scale` it becomes one fused multiply-add."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(args[0], args[1], flags=["contract"])

    return left(left, left), generate


@intrinsic
def choose(typing: Any, left: Any, right: Any, above: Any, otherwise: Any) -> Any:
    """`above` in the lanes where `left > right` or `left` is NaN, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        greater = builder.fcmp_ordered(">", args[0], args[1])
        return builder.select(builder.or_(greater, builder.fcmp_unordered("!=", args[0], args[0])), *args[2:])

    return left(left, left, left, left), generate
