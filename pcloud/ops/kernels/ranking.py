"""Operations on `Lanes` for ranking keys for sixteen queries at once, one query in each lane."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from pcloud.ops.kernels.lanes import LANES, Lanes


def _spread(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


def _call(builder: Any, name: str, dtype: Any, result: Any, args: list[Any], flags: Any = ()) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f{dtype.bitwidth}")
    return builder.call(function, args, fastmath=flags)


def _any(builder: Any, flags: Any) -> Any:
    bits = builder.bitcast(flags, ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _beats(builder: Any, scores: Any, ids: Any, rivals: Any, rival_ids: Any) -> Any:
    tie = builder.and_(builder.fcmp_ordered("==", scores, rivals), builder.icmp_signed("<", ids, rival_ids))
    return builder.or_(builder.fcmp_ordered(">", scores, rivals), tie)


@intrinsic
def filled(typing: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, in the type of `array`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(builder, context.cast(builder, args[1], signature.args[1], array.dtype))

    return Lanes(array.dtype)(array, value), generate


@intrinsic
def multiply_add(typing: Any, factor: Any, lanes: Any, total: Any) -> Any:
    """`factor * lanes + total`, rounded in the same way wherever it is used."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", lanes.dtype, args[1].type, [_spread(builder, args[0]), *args[1:]])

    return lanes(lanes.dtype, lanes, lanes), generate


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    """The sum of `left * right` over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = args[0].type.element(-0.0)
        return _call(
            builder, "vector.reduce.fadd", left.dtype, zero.type, [zero, builder.fmul(*args)], ["reassoc"]
        )

    return left.dtype(left, left), generate


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    """The larger of the two in each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return left(left, left), generate


@intrinsic
def any_reaches(typing: Any, scores: Any, rivals: Any) -> Any:
    """Whether `scores >= rivals` in any lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _any(builder, builder.fcmp_ordered(">=", *args))

    return types.boolean(scores, scores), generate


@intrinsic
def any_beats(typing: Any, scores: Any, ids: Any, rivals: Any, rival_ids: Any) -> Any:
    """Whether any lane has a higher score than its rival, or the same score and a lower id."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _any(builder, _beats(builder, *args))

    return types.boolean(scores, ids, scores, ids), generate


@intrinsic
def swap_where_beaten(typing: Any, entry: Any, carried: Any, held: Any) -> Any:
    """`(held, carried)`, exchanged in the lanes where `entry` beats `held`. Each is a pair (scores, ids)."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        new, moving, old = ([builder.extract_value(pair, part) for part in range(2)] for pair in args)
        beaten = _beats(builder, *new, *old)
        pairs = [
            context.make_tuple(
                builder, entry, [builder.select(beaten, *both) for both in zip(*order, strict=True)]
            )
            for order in [(moving, old), (old, moving)]
        ]
        return context.make_tuple(builder, signature.return_type, pairs)

    return types.UniTuple(entry, 2)(entry, entry, entry), generate
