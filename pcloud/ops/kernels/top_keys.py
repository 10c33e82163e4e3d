"""The keys with the largest inner products, for a block of sixteen queries at a time.

What makes it fast: each query has a lane, and most keys are never scored. The block walks the tree,
best child first, past every node whose box or radius rules it out for all sixteen. In a leaf, the
block's cone sifts 64 keys at once. The rest are scored four at a time in registers, and a key that is
good enough enters all sixteen sorted lists without a branch.

A box is scored by the same steps as a key, and rounding keeps order. So its bound needs no slack and
is met exactly by a node of equal keys, which the lowest id then rules out. The radius and the cone
are rounded differently, and get slack.
"""

import numpy as np

from pcloud.ops.kernels.compiling import njit
from pcloud.ops.kernels.cones import INVERSE, TAME, enclose, needed_height, needed_reach
from pcloud.ops.kernels.key_tree import LEAF, Trees, node_of
from pcloud.ops.kernels.lanes import LANES, Lanes, choose, load, store
from pcloud.ops.kernels.ranking import (
    above,
    by_sign,
    dot,
    filled,
    larger,
    least,
    multiply_add,
    ranked,
    reaches,
    take_lowest,
)

NOBODY = 2**31 - 1  # the id in an empty slot, which loses every tie
WORD = 4 * LANES  # keys that are sifted together, one bit each
DEPTH = 32


@njit(cache=True, nogil=True, inline="always")
def _enters(best: np.ndarray, best_ids: np.ndarray, scores: Lanes, index: int) -> bool:
    """Whether a key with these scores and this id would enter any list."""
    end = len(best) - 1
    level = reaches(scores, load(best, end))
    return level != 0 and (
        above(scores, load(best, end)) != 0
        or level & above(load(best_ids, end), filled(best_ids, index)) != 0
    )


@njit(cache=True, nogil=True, inline="always")
def _sift(axis: np.ndarray, keys: np.ndarray, leaf: int, start: int, floor: Lanes) -> int:
    """A bit for each of a leaf's 64 keys from `start` on, set if it lies as high as `floor` on the axis."""
    a = b = c = d = filled(axis, 0)
    for channel in range(len(axis)):
        at = ((leaf * len(axis) + channel) * LEAF + start) // LANES
        part = axis[channel]
        a = multiply_add(part, load(keys, at), a)
        b = multiply_add(part, load(keys, at + 1), b)
        c, d = multiply_add(part, load(keys, at + 2), c), multiply_add(part, load(keys, at + 3), d)
    return reaches(a, floor) | reaches(b, floor) << 16 | reaches(c, floor) << 32 | reaches(d, floor) << 48


@njit(cache=True, nogil=True, inline="always")
def offer(
    block: np.ndarray,
    keys: np.ndarray,
    ids: np.ndarray,
    leaf: int,
    start: int,
    bits: int,
    best: np.ndarray,
    best_ids: np.ndarray,
) -> int:
    """Score the keys that `bits` marks, put each in the lists where it belongs, and say about how many."""
    scored = 0
    at = np.uint32(leaf)
    base = np.int64(np.uint32(start))
    while bits:
        i, rest = take_lowest(bits)
        j, rest = take_lowest(rest)
        k, rest = take_lowest(rest)
        m, rest = take_lowest(rest)
        a = b = c = d = filled(block, 0)
        for channel in range(len(block)):
            row = load(block, channel)
            a = multiply_add(keys[at, channel, base + i], row, a)
            b = multiply_add(keys[at, channel, base + j], row, b)
            c = multiply_add(keys[at, channel, base + k], row, c)
            d = multiply_add(keys[at, channel, base + m], row, d)
        if reaches(larger(larger(a, b), larger(c, d)), load(best, len(best) - 1)):
            while bits != rest:
                slot, bits = take_lowest(bits)
                index = ids[leaf * LEAF + start + slot]
                if _enters(best, best_ids, a, index):
                    carried = (a, filled(best_ids, index))
                    for place in range(len(best)):
                        held, carried = ranked(carried, (load(best, place), load(best_ids, place)))
                        store(best, place, held[0])
                        store(best_ids, place, held[1])
                a = b
                b = c
                c = d
        bits = rest
        scored += 4
    return scored


@njit(cache=True, nogil=True, error_model="numpy")
def _walk(
    trees: Trees,
    head: int,
    block: np.ndarray,
    best: np.ndarray,
    best_ids: np.ndarray,
    room: tuple[np.ndarray, ...],
) -> int:
    """Fill the (top_k, 16) lists of a (width, 16) block of queries. Returns the work, in keys scored."""
    work = 0
    axis, cone, stack, bounds = room
    keys, ids, boxes, count = trees.keys[head], trees.ids[head], trees.boxes[head], trees.counts[head]
    radii = trees.radii[head]
    lowest = trees.lowest[head]
    leaves = -(-count // LEAF)
    height, distance = enclose(block, trees.centres[head], axis, cone)
    tame = distance + radii[node_of(0, leaves)] < TAME
    rounding = 4 * (len(block) + 4) * np.finfo(block.dtype).eps if tame else np.nan
    stack[0, 0] = 0
    stack[0, 1] = leaves
    depth = 1
    store(bounds, 0, filled(block, np.inf))
    while depth:
        depth -= 1
        first, last = stack[depth, 0], stack[depth, 1]
        node = node_of(first, last)
        bar = load(best, len(best) - 1)
        slack = rounding * (distance + radii[node] + 1 / TAME)
        reach = needed_reach(cone, bar) - filled(block, slack)
        radius = filled(block, radii[node] + slack)
        bound = choose(radius - reach, filled(block, 0), load(bounds, depth), filled(block, -np.inf))
        if not _enters(best, best_ids, bound, lowest[node]):
            continue
        if last - first == 1:
            heights = choose(bar, bound, filled(block, np.inf), needed_height(cone, reach, radius))
            floor = filled(block, least(heights) + height - slack)
            size = min(LEAF, count - first * LEAF)
            for start in range(0, size, WORD):
                bits = _sift(axis, keys, first, start, floor)
                if size - start < WORD:
                    bits &= (1 << size - start) - 1
                work += WORD // LANES + offer(block, keys, ids, first, start, bits, best, best_ids)
            continue
        middle = (first + last) // 2
        left, right = np.uint32(node_of(first, middle)), np.uint32(node_of(middle, last))
        a = b = filled(block, 0)
        for channel in range(len(block)):
            row = load(block, channel)
            a = multiply_add(by_sign(row, boxes[left, channel, 1], boxes[left, channel, 0]), row, a)
            b = multiply_add(by_sign(row, boxes[right, channel, 1], boxes[right, channel, 0]), row, b)
        swap = np.int64(dot(b - a, larger(load(cone, INVERSE), filled(block, 0))) > 0)
        stack[depth + 1 - swap, 0] = first
        stack[depth + 1 - swap, 1] = middle
        stack[depth + swap, 0] = middle
        stack[depth + swap, 1] = last
        store(bounds, depth + 1 - swap, a)
        store(bounds, depth + swap, b)
        depth += 2
        work += 4
    return work


@njit(cache=True, nogil=True)
def load_block(
    trees: Trees,
    queries: np.ndarray,
    head: int,
    members: np.ndarray,
    block: np.ndarray,
    finite: np.ndarray,
    best: np.ndarray,
    best_ids: np.ndarray,
) -> None:
    """Put up to sixteen queries in their lanes, as zeros if they are not finite, and empty the lists."""
    for lane in range(LANES):
        row = members[min(lane, len(members) - 1)]
        usable = trees.finite[head]
        for channel in range(len(block)):
            block[channel, lane] = queries[head, row, channel]
            usable &= np.isfinite(queries[head, row, channel])
        finite[lane] = usable
        if not usable:
            block[:, lane] = 0
    best[:] = -np.inf
    best_ids[:] = NOBODY


@njit(cache=True, nogil=True)
def store_block(
    trees: Trees,
    head: int,
    members: np.ndarray,
    finite: np.ndarray,
    best: np.ndarray,
    best_ids: np.ndarray,
    out_ids: np.ndarray,
    out_scores: np.ndarray,
) -> None:
    """Write the lists out, with -1 in the slots that no key can fill, and NaN where a score has none."""
    for lane, row in enumerate(members):
        for slot in range(len(best)):
            index, score = best_ids[slot, lane], best[slot, lane]
            if slot >= trees.counts[head]:
                index = -1
            elif not finite[lane] or index == NOBODY:
                index = trees.ids[head, slot]
                score = np.nan
            out_ids[head, row, slot] = index
            out_scores[head, row, slot] = score


@njit(cache=True, nogil=True)
def search(
    trees: Trees,
    queries: np.ndarray,
    order: np.ndarray,
    out_ids: np.ndarray,
    out_scores: np.ndarray,
    start: int,
    stop: int,
) -> int:
    """Fill the (heads, queries, top_k) outputs for a range of all the heads' blocks, which follow `order`.

    Returns the work, in keys scored.
    """
    work = 0
    rows, width = queries.shape[1:]
    top_k = out_ids.shape[2]
    dtype = queries.dtype
    block = np.empty((width, LANES), dtype)
    finite = np.empty(LANES, np.bool_)
    best = np.empty((top_k, LANES), dtype)
    best_ids = np.empty((top_k, LANES), np.int32)
    stack = np.empty((DEPTH, 2), np.int64)
    bounds = np.empty((DEPTH, LANES), dtype)
    room = np.empty(width, dtype), np.empty((4, LANES), dtype), stack, bounds
    for number in range(start, stop):
        head, place = divmod(number, -(-rows // LANES))
        members = order[head, place * LANES : (place + 1) * LANES]
        wanted = min(top_k, trees.counts[head])
        load_block(trees, queries, head, members, block, finite, best, best_ids)
        if trees.finite[head]:
            work += _walk(trees, head, block, best[:wanted], best_ids[:wanted], room)
        store_block(trees, head, members, finite, best, best_ids, out_ids, out_scores)
    return work
