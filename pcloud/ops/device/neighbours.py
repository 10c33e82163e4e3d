"""Exact nearest neighbours by brute force: the k-MIP search proposes, and float64 differences decide."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from pcloud.ops.kernels import gpu
from pcloud.ops.top_keys import CHUNK, search_on_device

SPARE = 8
FUSED = 64  # candidates that the Triton search holds
ROUNDING = 32  # in epsilons: bounds the error of a score between points of the unit ball


def nearest(
    queries: Float[Tensor, "batch queries axes"],
    points: Float[Tensor, "batch n axes"],
    real: Bool[Tensor, "batch n"],
    wanted: int,
    fused: bool = True,
) -> tuple[Int[Tensor, "batch queries wanted"], Float[Tensor, "batch queries wanted"]]:
    """The nearest real points and their squared distances, in float64. Ties go to the lower index.

    Where there are too few, the rest are infinitely far. Padding must be finite.
    """
    count = min(wanted + SPARE, points.shape[1])
    origin = points[:, :1]
    theirs = (points - origin) * real[..., None]
    ours = queries - origin
    squared_radius = torch.cat([theirs, ours], 1).square().sum(2).amax(1).clamp(min=1e-300)[:, None]
    theirs, ours = (part * squared_radius.rsqrt()[..., None] for part in (theirs, ours))
    # A plain product of float32 may be taken in TF32, for which the bound does not hold.
    fused = fused and gpu.serves(points) and count <= FUSED
    precision = torch.float32 if fused else torch.float64
    q = pad(ours, (0, 1), value=1.0)
    k = torch.cat([2 * theirs, -theirs.square().sum(2, True)], 2)
    proposed = search_on_device(q[:, None].to(precision), k[:, None].to(precision), count, real)
    found, scores = (part[:, 0] for part in proposed)

    items = torch.arange(len(points), device=points.device)[:, None, None]
    ids = found.long().sort().values
    squares = _squares(points[items, ids], queries[:, :, None]).masked_fill(ids < 0, torch.inf)
    squares, order = (part[..., :wanted] for part in squares.sort(stable=True))
    ids = ids.gather(2, order)

    # A row is proven if its last neighbour is nearer than the last candidate by more than the rounding.
    beyond = ours.square().sum(2) - scores[..., -1] - ROUNDING * torch.finfo(precision).eps
    unproven = (squares[..., -1] / squared_radius >= beyond) & (real.sum(1, True) > count)
    if fused:  # beside a far stray, float32 proves little; float64 then leaves only ties
        for cloud in unproven.any(1).nonzero().flatten().tolist():
            rows = unproven[cloud]
            own = slice(cloud, cloud + 1)
            ids[own, rows], squares[own, rows] = nearest(
                queries[own, rows], points[own], real[own], wanted, False
            )
        return ids, squares
    for chunk in unproven.nonzero().split(max(1, CHUNK // points[0].numel())):
        item, row = chunk.unbind(1)
        every = _squares(points[item], queries[item, row, None]).masked_fill(~real[item], torch.inf)
        squares[item, row], ids[item, row] = (part[:, :wanted] for part in every.sort(stable=True))
    return ids, squares


def nearest_others(points: Tensor, real: Tensor, rows: Tensor, wanted: int) -> tuple[Tensor, Tensor]:
    """The same for the (batch, queries) `rows` of the points themselves, each of which is left out."""
    ids, squares = nearest(points.take_along_dim(rows[..., None], 1), points, real, wanted + 1)
    others = (ids == rows[..., None]).byte().argsort(stable=True)[..., :wanted]
    return ids.gather(2, others), squares.gather(2, others)


def pairs_within(points: Float[Tensor, "n axes"], reach: float) -> Int[Tensor, "2 pairs"]:
    """All pairs of points that are no farther apart than `reach`, in both directions."""
    step = max(1, CHUNK // max(1, points.numel()))
    found = [points.new_empty(0, 2, dtype=torch.long)]
    for first in range(0, len(points), step):
        found.append((_squares(points[first : first + step, None], points) <= reach**2).nonzero())
        found[-1][:, 0] += first
    return torch.cat(found).T


def _squares(first: Tensor, second: Tensor) -> Tensor:
    """Summed axis by axis, as on the CPU, so that the same distances tie."""
    total, *rest = (first - second).square().unbind(-1)
    return sum(rest, total)
