"""Choose the walkers and the halting probability for a wanted error and sparsity of the GRF mask."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcloud.errors import InputError
from pcloud.ops.graph import Graph
from pcloud.ops.walks import sample_walks

HALTING = (0.5, 0.3, 0.1, 0.7)  # above these, long walks are too rare for a trial to show their error
MOST_WALKERS = 4096
ROWS = 2048  # of masks, behind each measurement
MARGIN = 0.95  # of both limits, for the noise in a measurement


class WalkBudget(NamedTuple):
    """Settings for `sample_walks`, and what trials measured with them."""

    walkers: int
    p_halt: float
    error: float  # `|estimate - M| / |M|` in the Frobenius norm, as a root mean square over seeds
    entries: float  # in a row of the mask, on average


def suggest_walks(
    graph: Graph,
    f: Tensor | Sequence[float],
    error: float,
    entries: float = math.inf,
    *,
    symmetric: bool = True,
) -> WalkBudget:
    """The sparsest walks found whose mask is within a relative `error`, with at most `entries` a row.

    It runs trials on `graph`, with a `max_length` of `len(f) - 1`. Neither figure depends on the number
    of nodes, so a small graph of the same kind gives the same answer sooner.

    Raises:
        InputError: a limit is not positive, `f` is all zero, or no setting meets both limits.
    """
    if not (error > 0 and entries >= 1):
        raise InputError(f"error must be above 0 and entries at least 1, not {error} and {entries}")
    f = torch.as_tensor(f, dtype=torch.float64)
    if f.ndim != 1 or not f.any() or not f.isfinite().all():
        raise InputError(f"f must be one list of finite numbers that are not all zero, not {f.tolist()}")
    best = None
    most = max(1, MARGIN * entries)
    for p_halt in HALTING:
        found = _fewest_walkers(cache(partial(_trial, graph, f, symmetric, p_halt)), MARGIN * error, most)
        if found is not None and (best is None or found.entries < best.entries):
            best = found
            most = found.entries
    if best is None:
        raise InputError(
            f"no walks reach an error of {error} within {entries} entries a row and {MOST_WALKERS} walkers; "
            "allow more error or more entries, or let f fall faster"
        )
    return best


def _fewest_walkers(trial: Callable[[int], WalkBudget], error: float, entries: float) -> WalkBudget | None:
    """Double the walkers until the error is met, then bisect to within a tenth."""
    few = 0
    enough = 1
    while trial(enough).error > error:
        if trial(enough).entries > entries or enough >= MOST_WALKERS:
            return None
        few = enough
        enough = 2 * enough
    while enough - few > max(1, few // 10):
        middle = (few + enough) // 2
        few, enough = (few, middle) if trial(middle).error <= error else (middle, enough)
    return trial(enough) if trial(enough).entries <= entries else None


def _trial(graph: Graph, f: Tensor, symmetric: bool, p_halt: float, walkers: int) -> WalkBudget:
    """M is not needed: independent estimates differ by twice their variance, and multiply to `|M|^2`."""
    sample = partial(sample_walks, graph, walkers, p_halt, len(f) - 1, symmetric=symmetric)
    walks = sample(seed=0)
    rows = np.concatenate([item * walks.shape[-1] + np.arange(own) for item, own in enumerate(walks.counts)])
    rows = np.random.default_rng(0).permutation(rows)[:ROWS]
    repeats = 1 + min(math.ceil(ROWS / len(rows)), 32)
    masks = []
    for seed in range(repeats):
        first, second = (sample(seed=seed) if seed else walks).factors(f)
        masks.append(first[rows] @ second.T)
    summed = sum(masks[1:], masks[0])
    own = sum(np.square(mask.data).sum() for mask in masks)
    exact = (np.square(summed.data).sum() - own) / (repeats * (repeats - 1))
    error = math.sqrt(max(0, own / repeats / exact - 1)) if exact > 0 else math.inf
    return WalkBudget(walkers, p_halt, error, sum(mask.nnz for mask in masks) / (repeats * len(rows)))
