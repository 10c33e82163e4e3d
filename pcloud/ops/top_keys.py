"""Exact maximum inner product search: the keys that score highest with each query."""

import math
from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from pcloud.errors import InputError, check_count
from pcloud.ops.batch import Lengths, checked_lengths, real_rows
from pcloud.ops.kernels import cones, gpu, key_tree, sieve
from pcloud.ops.kernels import top_keys as kernel
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.operators import is_traced, operator

ROWS, BLOCKS = 4096, 32  # fewer rows to sort or mix, or blocks to search, are not worth another thread
TRIALS = 8  # blocks of queries by which the route is chosen
SIEVE_COST = 0.45  # of a key that the sieve dismisses, in keys that the tree scores
CHUNK = 2**26  # scores held at once on a device other than the CPU


class TopKeys(NamedTuple):
    """Each query's best keys, best first."""

    indices: Int[Tensor, "batch heads queries top_k"]
    scores: Float[Tensor, "batch heads queries top_k"]


def top_keys(
    q: Float[Tensor, "batch heads queries width"],
    k: Float[Tensor, "batch heads keys width"],
    top_k: int,
    *,
    lengths: Lengths = None,
    mask: Bool[Tensor, "batch keys"] | None = None,
) -> TopKeys:
    """The `top_k` keys with the largest `q . k` for each query; ties go to the lower index.

    Scores are float32, or float64 if an input is, and carry no gradient. The result is that of ranking
    every score in that precision, at any number of threads.

    `lengths`, or a `mask` that is False on padding, says which keys are real. `top_k` is cut to the
    number of keys, and the slots that a short cloud cannot fill hold index -1 and score -inf. A query
    that is not finite gets NaN scores, as does every query of a head with a real key that is not finite.

    Raises:
        InputError: the shapes do not fit, or a cloud has no real key.
    """
    real = check_search(q, k, top_k, lengths, mask)
    precision = working_precision(q, k)
    indices, scores = search(q.to(precision), k.to(precision), top_k, real)
    return TopKeys(indices.long(), scores)


def search(q: Tensor, k: Tensor, top_k: int, real: Tensor) -> TopKeys:
    """`top_keys` of checked tensors in the working precision, with int32 indices."""
    find = _top_keys if q.is_cpu or is_traced() else search_on_device
    return TopKeys(*find(q.detach(), k.detach(), int(top_k), real))


def empty_top_keys(q: Tensor, k: Tensor, top_k: int, *_: Tensor) -> tuple[Tensor, Tensor]:
    """Room for the indices and the scores."""
    shape = (*q.shape[:3], torch.sym_min(top_k, k.shape[2]))
    return q.new_empty(shape, dtype=torch.int32), q.new_empty(shape)


@operator(empty_top_keys, anywhere=True)
def _top_keys(q: Tensor, k: Tensor, top_k: int, real: Tensor) -> tuple[Tensor, Tensor]:
    return (search_on_cpu if q.is_cpu else search_on_device)(q, k, top_k, real)


def working_precision(*parts: Tensor) -> torch.dtype:
    """Half precision would tie scores that differ, and lose the small terms of sums."""
    return torch.float64 if any(part.dtype == torch.float64 for part in parts) else torch.float32


def check_heads(name: str, heads: Tensor) -> None:
    """Refuse anything but a (B, H, N, d) tensor of floats."""
    if not isinstance(heads, Tensor):
        raise InputError(f"{name} must be a torch tensor, not {type(heads).__name__}")
    if heads.ndim != 4 or not heads.is_floating_point():
        raise InputError(f"{name} must be (B, H, N, d) floats, not {tuple(heads.shape)} of {heads.dtype}")


def check_search(q: Tensor, k: Tensor, top_k: int, lengths: Lengths, mask: Tensor | None) -> Tensor:
    """Check the arguments of a search, and return the (B, N) mask of the real keys."""
    check_heads("q", q)
    check_heads("k", k)
    check_count("top_k", top_k)
    if q.shape[:2] != k.shape[:2] or q.shape[3] != k.shape[3]:
        raise InputError(f"q {tuple(q.shape)} and k {tuple(k.shape)} must agree in batch, heads and width")
    if q.device != k.device:
        raise InputError(f"q is on {q.device} but k is on {k.device}")
    if k.numel() == 0:
        raise InputError(f"there are no keys: their shape is {tuple(k.shape)}")
    batch, _, rows, _ = k.shape
    if mask is not None:
        if lengths is not None:
            raise InputError("give lengths or mask, not both")
        if not isinstance(mask, Tensor) or mask.dtype != torch.bool or mask.shape != (batch, rows):
            raise InputError(f"mask must be a boolean tensor of shape {(batch, rows)}, False on padding")
        if not is_traced():
            _check_mask(mask)
        return mask.to(k.device)
    if lengths is None:
        return torch.ones(batch, rows, dtype=torch.bool, device=k.device)
    if is_traced():
        return torch.arange(rows, device=k.device) < torch.as_tensor(lengths, device=k.device).view(batch, 1)
    return real_rows(checked_lengths(lengths, batch, rows), rows, k.device)


def _check_mask(mask: Tensor) -> None:
    if not mask.any(1).all():
        raise InputError("mask leaves a cloud without any key")


def search_on_cpu(q: Tensor, k: Tensor, top_k: int, real: Tensor) -> TopKeys:
    """`search` by the kernels."""
    _check_mask(real)
    queries, keys, marks = map(flat_heads, (q, k, real[:, None].expand(k.shape[:3])))
    trees = key_tree.empty_trees(keys)
    order = np.empty(queries.shape[:2], np.int32)
    found = TopKeys(*empty_top_keys(q, k, top_k))
    jobs = [partial(key_tree.build, keys, marks, trees, *span) for span in head_ranges(keys)]
    jobs += [partial(cones.group, queries, order, *span) for span in head_ranges(queries)]
    if q.shape[:3].numel() + marks.size < ROWS:
        for job in jobs:
            job()
    else:
        thread_map(call, jobs)
    results = tuple(map(flat_heads, found))
    find: Callable[..., object] = partial(kernel.search, trees, queries, order, *results)
    blocks = len(queries) * -(-q.shape[2] // LANES)
    if _prunes_little(find, blocks, trees.counts.mean(), top_k):
        find = partial(sieve.search, trees, _sieved(keys, marks), queries, *results)
    thread_map(lambda span: find(span.start, span.stop), spans(blocks, BLOCKS))
    return found


def _prunes_little(walk: Callable[..., Any], blocks: int, keys: float, top_k: int) -> bool:
    """Whether a few blocks take more work in the trees than they would in the sieve."""
    if blocks < 4 * TRIALS:
        return False
    trials = [(2 * trial + 1) * blocks // (2 * TRIALS) for trial in range(TRIALS)]
    entering = LANES * top_k * (1 + math.log(max(1, keys / (LANES * top_k))))
    return sum(walk(block, block + 1) for block in trials) / TRIALS > SIEVE_COST * keys + entering


def _sieved(keys: np.ndarray, real: np.ndarray) -> tuple[np.ndarray, ...]:
    heads, rows, width = keys.shape
    rows += -rows % kernel.WORD
    copies = (
        np.zeros((heads, rows, width), keys.dtype),
        np.empty((heads, rows), np.int32),
        np.zeros((heads, rows, width + width % 2), np.int16),
        np.empty(heads),
    )
    thread_map(lambda span: sieve.prepare(keys, real, copies, *span), head_ranges(keys))
    return copies


def flat_heads(part: Tensor) -> np.ndarray:
    """A (B, H, ...) tensor as the contiguous (B * H, ...) array that the kernels take."""
    return part.detach().contiguous().flatten(0, 1).numpy()


def head_ranges(heads: np.ndarray) -> list[tuple[int, int]]:
    """Share whole heads among the threads."""
    return [(span.start, span.stop) for span in spans(len(heads), 1 + ROWS // (1 + heads.shape[1]))]


def search_on_device(q: Tensor, k: Tensor, top_k: int, real: Tensor) -> TopKeys:
    """The same on any device, by brute force."""
    top_k = min(top_k, k.shape[2])
    find = _search_in_chunks
    if gpu.serves(q):
        from pcloud.ops.kernels.gpu import top_keys as on_gpu

        find = on_gpu.search if on_gpu.fits(q, top_k) else find
    indices, scores = find(q, k, top_k, real)
    indices, order = indices.sort()
    scores, order = scores.gather(-1, order).sort(descending=True, stable=True)
    real = real[:, None, None, :]
    broken = ~q.isfinite().all(-1, True) | (real & ~k.isfinite().all(-1)[:, :, None]).any(-1, True)
    empty = torch.arange(top_k, device=k.device) >= real.sum(-1, keepdim=True)
    scores.masked_fill_(broken, torch.nan).masked_fill_(empty, -torch.inf)
    return TopKeys(indices.gather(-1, order).masked_fill_(empty, -1), scores)


def _search_in_chunks(q: Tensor, k: Tensor, top_k: int, real: Tensor) -> tuple[Tensor, Tensor]:
    """The best keys in no order, from all the scores of a few queries at a time."""
    rows = k.shape[2]
    real = real[:, None, None, :]
    earliness = torch.arange(rows, 0, -1, dtype=torch.int32, device=k.device) * real
    indices, scores = q.new_empty(*q.shape[:3], top_k, dtype=torch.int32), q.new_empty(*q.shape[:3], top_k)
    step = max(1, CHUNK // k.shape[:3].numel())
    for chunk in (slice(start, start + step) for start in range(0, q.shape[2], step)):
        with torch.autocast(q.device.type, enabled=False):
            every = (q[:, :, chunk] @ k.mT).nan_to_num_().masked_fill_(~real, -torch.inf)
        # topk breaks ties as it likes, so it only finds the last score; the earliest keys with it get in.
        last = every.topk(top_k).values[..., -1:]
        chosen = (earliness * (every == last)).masked_fill_(every > last, rows + 1).topk(top_k).indices
        indices[:, :, chunk] = chosen
        scores[:, :, chunk] = every.gather(-1, chosen)
    return indices, scores
