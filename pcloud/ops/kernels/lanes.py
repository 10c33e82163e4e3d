"""Sixteen floats as one value in Numba code, so that a running sum stays in vector registers.

Numba keeps a small array in memory and reloads it at every step of a gather loop. LLVM maps these
vectors to whatever the processor has: one AVX-512 register, two AVX2 ones, four NEON ones.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
ROUNDER = 1.5 * 2**23 + 127  # added to a float32, it leaves the nearest whole number + 127 in the low bits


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


def _spread(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    return Lanes(value)(value), lambda context, builder, signature, args: _spread(builder, args[0])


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
        return builder.fmul(_spread(builder, args[0]), args[1], flags=["contract"])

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


@intrinsic
def sigmoid(typing: Any, lanes: Any) -> Any:
    """The logistic function of float32 lanes, to 2e-7. NaN stays NaN.

    `exp` is a power of two, written into the exponent's bits, times a short Taylor series.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = args[0].type
        whole = ir.VectorType(ir.IntType(32), LANES)

        def every(value: float) -> Any:
            return floats([value] * LANES)

        power = builder.fmul(args[0], every(-math.log2(math.e)))
        for side, limit in ((">", every(60.0)), ("<", every(-60.0))):  # products of two stay normal
            power = builder.select(builder.fcmp_ordered(side, power, limit), limit, power)
        shifted = builder.fadd(power, every(ROUNDER))
        rest = builder.fsub(power, builder.fsub(shifted, every(ROUNDER)))
        series = every(math.log(2) ** 6 / 720)
        for degree in range(5, -1, -1):
            term = every(math.log(2) ** degree / math.factorial(degree))
            series = builder.fadd(builder.fmul(series, rest, flags=["contract"]), term, flags=["contract"])
        two = builder.bitcast(builder.shl(builder.bitcast(shifted, whole), whole([23] * LANES)), floats)
        return builder.fdiv(every(1.0), builder.fadd(builder.fmul(series, two), every(1.0)))

    return Lanes(types.float32)(lanes), generate


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    """Let `symbol` take two sets of lanes."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=["contract"])

        return left(left, left), generate

    @overload(symbol)
    def of_lanes(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if isinstance(left, Lanes) and left == right else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
