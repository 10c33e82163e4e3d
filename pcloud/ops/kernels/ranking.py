"""Further operations on `Lanes`, for scoring and ranking keys with one query in each lane."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from pcloud.ops.kernels.lanes import LANES, Lanes, _spread


def _call(builder: Any, name: str, lanes: Lanes, args: Any, flags: Any = ()) -> Any:
    """One of LLVM's functions on vectors of floats."""
    result = args[-1].type.element if "reduce" in name else args[-1].type
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f{lanes.dtype.bitwidth}")
    return builder.call(function, args, fastmath=flags)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@intrinsic
def filled(typing: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, in the type of `array`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(builder, context.cast(builder, args[1], signature.args[1], array.dtype))

    return Lanes(array.dtype)(array, value), generate


@intrinsic
def multiply_add(typing: Any, factor: Any, lanes: Any, total: Any) -> Any:
    """`factor * lanes + total`, rounded in the same way wherever it is used. `factor` may be one number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = args[0] if factor == lanes else _spread(builder, args[0])
        return _call(builder, "fmuladd", lanes, [factors, *args[1:]])

    return lanes(lanes if factor == lanes else lanes.dtype, lanes, lanes), generate


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    """The sum of `left * right` over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = [args[0].type.element(-0.0), builder.fmul(*args)]
        return _call(builder, "vector.reduce.fadd", left, terms, ["reassoc"])

    return left.dtype(left, left), generate


@intrinsic
def root(typing: Any, lanes: Any) -> Any:
    """The square root in each lane."""
    return lanes(lanes), lambda context, builder, signature, args: _call(builder, "sqrt", lanes, args)


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    """The larger of the two in each lane, and `right` where one is NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return left(left, left), generate


@intrinsic
def least(typing: Any, lanes: Any) -> Any:
    """The smallest of the lanes, none of which may be NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.fmin", lanes, args, ["nnan", "nsz"])

    return lanes.dtype(lanes), generate


@intrinsic
def by_sign(typing: Any, signs: Any, positive: Any, negative: Any) -> Any:
    """The number `negative` in the lanes where `signs` has its sign bit set, and `positive` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = ir.VectorType(ir.IntType(signs.dtype.bitwidth), LANES)
        below = builder.icmp_signed("<", builder.bitcast(args[0], whole), whole(None))
        return builder.select(below, _spread(builder, args[2]), _spread(builder, args[1]))

    return signs(signs, signs.dtype, signs.dtype), generate


@intrinsic
def above(typing: Any, left: Any, right: Any) -> Any:
    """A bit for each lane, set where `left > right`. The lanes hold floats or ids."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = builder.fcmp_ordered if isinstance(left.dtype, types.Float) else builder.icmp_signed
        return _bits(builder, compare(">", *args))

    return types.int64(left, left), generate


@intrinsic
def reaches(typing: Any, left: Any, right: Any) -> Any:
    """A bit for each lane, set where `left >= right` or one is NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _bits(builder, builder.fcmp_unordered(">=", *args))

    return types.int64(left, left), generate


@intrinsic
def take_lowest(typing: Any, bits: Any) -> Any:
    """The place of the lowest set bit, or 0 if there is none, and the bits without it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = args[0].type
        place = builder.and_(builder.cttz(args[0], ir.IntType(1)(0)), word(63))
        rest = builder.and_(args[0], builder.sub(args[0], word(1)))
        return context.make_tuple(builder, signature.return_type, [place, rest])

    return types.UniTuple(types.int64, 2)(types.int64), generate


@intrinsic
def ranked(typing: Any, left: Any, right: Any) -> Any:
    """The better and the worse, in each lane, of two pairs (scores, ids). The lower id wins a tie."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (a, a_id), (b, b_id) = ([builder.extract_value(pair, part) for part in range(2)] for pair in args)
        # On AVX2, logic on the comparisons would pack and unpack them, and a select of the scores
        # would become a masked store. Either takes longer than all of this.
        winner = builder.select(builder.icmp_signed("<", a_id, b_id), a_id, b_id)
        winner = builder.select(builder.fcmp_ordered("<", a, b), b_id, winner)
        winner = builder.select(builder.fcmp_ordered(">", a, b), a_id, winner)
        loser = builder.xor(builder.xor(a_id, b_id), winner)
        pairs = [
            context.make_tuple(builder, left, [_call(builder, name, left[0], [a, b], ["nnan", "nsz"]), ids])
            for name, ids in (("maxnum", winner), ("minnum", loser))
        ]
        return context.make_tuple(builder, signature.return_type, pairs)

    return types.UniTuple(left, 2)(left, left), generate
