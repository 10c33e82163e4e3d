"""The keys with the largest inner products, where no bound rules many out: a blocked product of all pairs.

What makes it fast: the product is taken in 16-bit integers, two to a lane, and its sums never leave their
registers. They are only compared with each query's running k-th score, less a proven bound on the rounding.
The few keys that pass are scored and ranked just as the tree's are, so both routes give the same bits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.cones import TAME
from pcloud.ops.kernels.key_tree import Trees
from pcloud.ops.kernels.lanes import LANES, _spread
from pcloud.ops.kernels.top_keys import WORD, load_block, offer, store_block

FULL = 30_000  # the length of an integer query, and of the longest key
KEYS = 8 if get_host_cpu_features().get("avx512f") else 4  # whose sums fit in the registers
GROUP = 8  # blocks of queries that share a word of keys while it is cached
LOWEST, HIGHEST = -(2**31), 2**31 - 1


@intrinsic
def _passing(typing: Any, queries: Any, keys: Any, first: Any, bars: Any) -> Any:
    """A bit for each of `KEYS` keys from `first` on, set if its product with a query reaches that bar.

    `queries` is (pairs, 16) and `keys` (N, pairs), with two 16-bit channels in each 32-bit number.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word, long = ir.IntType(32), ir.IntType(64)
        lanes, halves, wide = (
            ir.VectorType(kind, size)
            for kind, size in ((word, LANES), (ir.IntType(16), 2 * LANES), (word, 2 * LANES))
        )
        block, table, floors = (
            context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 1, 3)
        )
        pairs = builder.extract_value(table.shape, 1)
        rows = [
            builder.gep(table.data, [builder.mul(builder.add(args[2], long(key)), pairs)])
            for key in range(KEYS)
        ]
        sums = [cgutils.alloca_once_value(builder, lanes(None)) for _ in rows]
        with cgutils.for_range(builder, pairs) as loop:
            ours = builder.load(
                builder.gep(builder.bitcast(block.data, halves.as_pointer()), [loop.index]), align=4
            )
            for row, total in zip(rows, sums, strict=True):
                theirs = builder.bitcast(
                    _spread(builder, builder.load(builder.gep(row, [loop.index]))), halves
                )
                # LLVM knows this pattern as one instruction: pmaddwd, or with the sum vpdpwssd.
                products = builder.mul(builder.sext(ours, wide), builder.sext(theirs, wide))
                even, odd = (
                    builder.shuffle_vector(products, products, lanes(list(range(start, 2 * LANES, 2))))
                    for start in (0, 1)
                )
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        bar = builder.load(builder.bitcast(floors.data, lanes.as_pointer()), align=4)
        bits = long(0)
        for key, total in enumerate(sums):
            reached = builder.bitcast(builder.icmp_signed(">=", builder.load(total), bar), ir.IntType(LANES))
            passes = builder.zext(builder.icmp_unsigned("!=", reached, reached.type(0)), long)
            bits = builder.or_(bits, builder.shl(passes, long(key)))
        return bits

    return types.int64(queries, keys, types.int64, bars), generate


@njit(cache=True, nogil=True)
def _length(vector: np.ndarray) -> float:
    square = 0.0
    for value in vector:
        square += np.float64(value) ** 2
    return np.sqrt(square)


@njit(cache=True, nogil=True, error_model="numpy")
def prepare(
    keys: np.ndarray, real: np.ndarray, copies: tuple[np.ndarray, ...], start: int, stop: int
) -> None:
    """For a range of heads, fill in the real keys, their rows, their integers and their unit."""
    exact, ids, whole, units = copies
    for head in range(start, stop):
        rows = np.flatnonzero(real[head])
        longest = 0.0
        for row in rows:
            longest = max(longest, _length(keys[head, row]))
        units[head] = longest / FULL if 1 / TAME < longest < TAME else np.nan
        factor = FULL / longest if units[head] > 0 else 0.0
        for place, row in enumerate(rows):
            ids[head, place] = row
            for channel in range(keys.shape[2]):
                exact[head, place, channel] = keys[head, row, channel]
                whole[head, place, channel] = np.rint(keys[head, row, channel] * factor) if factor else 0


@njit(cache=True, nogil=True, error_model="numpy")
def _round(block: np.ndarray, unit: float, whole: np.ndarray, factors: np.ndarray) -> None:
    """Fill the (pairs, 16, 2) integers of a block, and what turns each query's scores into theirs."""
    for lane in range(LANES):
        length = _length(block[:, lane])
        factor = FULL / length if 1 / TAME < length < TAME else 0.0
        factors[lane] = factor / unit if factor else np.nan if block[:, lane].any() else 0.0
        for channel in range(len(block)):
            whole[channel // 2, lane, channel % 2] = np.rint(block[channel, lane] * factor)


@njit(cache=True, nogil=True)
def _raise_bars(last: np.ndarray, factors: np.ndarray, slack: float, bars: np.ndarray) -> None:
    """A NaN factor lets every key pass. A query of zeros ties with all, and so keeps its first keys."""
    for lane in range(LANES):
        bar = last[lane] * factors[lane] - slack
        bars[lane] = LOWEST if not bar > LOWEST else bar if factors[lane] else HIGHEST


@njit(cache=True, nogil=True)
def search(
    trees: Trees,
    copies: tuple[np.ndarray, ...],
    queries: np.ndarray,
    out_ids: np.ndarray,
    out_scores: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Fill the (heads, queries, top_k) outputs for a range of all the heads' blocks."""
    exact, ids, whole, units = copies
    rows, width = queries.shape[1:]
    top_k = out_ids.shape[2]
    pairs = whole.shape[2] // 2
    # Each side's rounding is at most sqrt(width) / 2 long, and the exact scores are rounded too.
    slack = np.sqrt(width) * FULL + width + 2 * (width + 2) * np.finfo(np.float32).eps * FULL**2
    blocks, best = (
        np.empty((GROUP, width, LANES), queries.dtype),
        np.empty((GROUP, top_k, LANES), queries.dtype),
    )
    best_ids, bars = np.empty((GROUP, top_k, LANES), np.int32), np.empty((GROUP, LANES), np.int32)
    finite, factors = np.empty((GROUP, LANES), np.bool_), np.empty((GROUP, LANES))
    rounded = np.zeros((GROUP, pairs, LANES, 2), np.int16)
    packed = rounded.view(np.int32).reshape(GROUP, pairs, LANES)
    order = np.arange(rows).astype(np.int32)
    per_head = -(-rows // LANES)
    while start < stop:
        head, first = divmod(start, per_head)
        size = min(GROUP, stop - start, per_head - first)
        count = trees.counts[head]
        wanted = min(top_k, count)
        for own in range(size):
            members = order[(first + own) * LANES : (first + own + 1) * LANES]
            load_block(trees, queries, head, members, blocks[own], finite[own], best[own], best_ids[own])
            _round(blocks[own], units[head], rounded[own], factors[own])
        bars[:] = LOWEST
        keys, by_channel, names = (
            whole[head].view(np.int32),
            exact[head : head + 1].transpose(0, 2, 1),
            ids[head],
        )
        for word in range(0, count if trees.finite[head] else 0, WORD):
            for own in range(size):
                bits = 0
                ours, bar = packed[own], bars[own]
                for key in range(0, WORD, KEYS):
                    bits |= _passing(ours, keys, word + key, bar) << key
                if count - word < WORD:
                    bits &= (1 << count - word) - 1
                if bits:
                    offer(
                        blocks[own],
                        by_channel,
                        names,
                        0,
                        word,
                        bits,
                        best[own, :wanted],
                        best_ids[own, :wanted],
                    )
                    _raise_bars(best[own, wanted - 1], factors[own], slack, bar)
        for own in range(size):
            members = order[(first + own) * LANES : (first + own + 1) * LANES]
            store_block(trees, head, members, finite[own], best[own], best_ids[own], out_ids, out_scores)
        start += size
