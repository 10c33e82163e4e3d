"""Farthest-point sampling whose start and tie-breaks depend on neither pose nor point order."""

import numpy as np
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.errors import InputError, check_count
from pcloud.ops.batch import Lengths, split_clouds
from pcloud.ops.kernels.farthest import sample
from pcloud.ops.kernels.threads import thread_map

TIE = 1e-5  # squared distances this close, relatively, differ by float32 rounding only


def farthest_points(
    points: Float[Tensor, "*batch n 3"],
    count: int,
    *,
    lengths: Lengths = None,
    priority: Float[Tensor, "*batch n"] | None = None,
) -> Int[Tensor, "*batch count"]:
    """Indices of `count` points, each the farthest from all those picked before it.

    The point of highest `priority` goes first and wins every tie. By default that is the distance
    from the centroid; pass random numbers for a random start. `count` is clamped to N. In a batch,
    a cloud that is shorter still repeats its picks from the start.

    Raises:
        InputError: a coordinate is not finite.
    """
    check_count("count", count)
    clouds = split_clouds(points, lengths)
    if priority is not None and priority.shape != points.shape[:-1]:
        raise InputError(f"priority must be {tuple(points.shape[:-1])}, not {tuple(priority.shape)}")
    ranks = None if priority is None else np.atleast_2d(priority.detach().cpu().double().numpy())
    picks = np.empty((len(clouds.points), min(count, clouds.rows)), np.int64)

    def pick(number: int) -> None:
        cloud = clouds.points[number]
        if ranks is None:
            rank = np.square(cloud - cloud.mean(axis=0)).sum(axis=1)
        else:
            rank = np.ascontiguousarray(ranks[number, : len(cloud)])
        sample(cloud, rank, TIE, picks[number])

    thread_map(pick, range(len(picks)))
    return clouds.tensor(picks)
