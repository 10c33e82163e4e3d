"""Exact maximum inner product search that never writes a score matrix."""

import torch
import triton
import triton.language as tl
from torch import Tensor

QUERIES, KEYS = 64, 64  # in one tile of scores
MOST_SLOTS, WIDEST = 64, 128  # more would not fit in registers
LARGEST = tl.constexpr(torch.finfo(torch.float32).max)


@triton.jit
def search_kernel(
    indices: tl.tensor, scores: tl.tensor, q: tl.tensor, k: tl.tensor, real: tl.tensor,
    queries: int, keys: int, width: int, top_k: int,
    QUERIES: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr, SLOTS: tl.constexpr,
) -> None:  # fmt: skip
    tiles = tl.cdiv(queries, QUERIES)
    head = (tl.program_id(0) // tiles).to(tl.int64)
    row = tl.program_id(0) % tiles * QUERIES + tl.arange(0, QUERIES)[:, None]
    lanes = tl.arange(0, WIDTH)
    slots = tl.arange(0, SLOTS)[None, :]
    places = tl.arange(0, KEYS)[None, :]
    inside = (row < queries) & (lanes[None, :] < width)
    ours = tl.load(q + (head * queries + row) * width + lanes[None, :], inside, 0.0)

    # Empty slots have distinct negative indices, and spare ones a score that nothing displaces.
    chosen = tl.zeros((QUERIES, SLOTS), tl.int32) - 1 - slots
    best = tl.where(chosen >= -top_k, -float("inf"), float("inf"))
    worst = tl.min(best, 1)
    first = 0
    while first < keys:
        key = first + places
        inside_keys = (key < keys) & (lanes[:, None] < width)
        theirs = tl.load(k + (head * keys + key) * width + lanes[:, None], inside_keys, 0.0)
        tile = tl.dot(ours, theirs, input_precision="ieee")
        tile = tl.where(tile == tile, tl.minimum(tl.maximum(tile, -LARGEST), LARGEST), 0.0)
        tile = tl.where(tl.load(real + head * keys + key, key < keys, 0) != 0, tile, -float("inf"))
        peak = tl.max(tile, 1)
        while tl.max((peak > worst).to(tl.int32), 0) > 0:
            # Of equal scores the earliest enters and the latest leaves.
            place = tl.min(tl.where(tile == peak[:, None], places, KEYS), 1)[:, None]
            leaving = tl.max(tl.where(best == worst[:, None], chosen, -SLOTS), 1)[:, None]
            swap = (chosen == leaving) & (peak > worst)[:, None]
            chosen = tl.where(swap, first + place, chosen)
            best = tl.where(swap, peak[:, None], best)
            tile = tl.where(places == place, -float("inf"), tile)
            peak, worst = tl.max(tile, 1), tl.min(best, 1)
        first += KEYS
    out = (head * queries + row) * top_k + slots
    kept = (row < queries) & (slots < top_k)
    tl.store(indices + out, chosen, kept)
    tl.store(scores + out, best, kept)


def fits(q: Tensor, top_k: int) -> bool:
    """Whether `search` takes such queries."""
    return q.dtype == torch.float32 and q.numel() > 0 and q.shape[3] <= WIDEST and top_k <= MOST_SLOTS


def search(q: Tensor, k: Tensor, top_k: int, real: Tensor) -> tuple[Tensor, Tensor]:
    """The indices and scores of each query's best keys, in no order. An empty slot's score is -inf."""
    batch, heads, queries, width = q.shape
    keys = k.shape[2]
    indices = q.new_empty(batch, heads, queries, top_k, dtype=torch.int32)
    scores = q.new_empty(indices.shape)
    marks = real[:, None].expand(batch, heads, keys).to(torch.int8)
    with torch.cuda.device_of(q):
        search_kernel[(batch * heads * triton.cdiv(queries, QUERIES),)](
            *(indices, scores, q.contiguous(), k.contiguous(), marks.contiguous()),
            *(queries, keys, width, top_k),
            QUERIES=QUERIES,
            KEYS=KEYS,
            WIDTH=max(16, triton.next_power_of_2(width)),
            SLOTS=triton.next_power_of_2(top_k),
        )
    return indices, scores
