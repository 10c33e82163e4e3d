"""The lowest non-zero eigenpairs of a Laplacian, by filtered subspace iteration.

A block of vectors is filtered, the null space is projected out, and a Rayleigh-Ritz step in float64
gives values and residuals. A block, unlike one Lanczos vector, cannot miss a repeated eigenvalue.
The filter is a Chebyshev polynomial, whose degree grows with a graph's diameter, so large graphs go to
LOBPCG with multigrid first. Where both would be slow (long chains, tight clusters of eigenvalues), a
sparse factorisation takes over, and at worst a dense solve.
"""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from pcloud.ops.device.laplacian import DeviceLaplacian
from pcloud.ops.hub_laplacian import HubLaplacian
from pcloud.ops.kernels.lanes import LANES
from pcloud.ops.laplacian import Laplacian
from pcloud.ops.lobpcg import lobpcg
from pcloud.ops.multigrid import Multigrid

GROWTH = 9.0  # log of the most that one filter amplifies: float32 must still tell the vectors apart
FLOAT32_NOISE = 2e-7  # the residual that a float32 filter can reach, over the largest eigenvalue
FLOAT64_NOISE = 1e-14
VALUE_ERROR = 1e-4  # the accepted bound on each eigenvalue's relative error, unless the vectors are rough
LARGE = 65536  # nodes, above which multigrid beats the polynomial
LARGE_WITH_HUBS = 4096  # a hub makes each product dearer
THIN = 8  # times the root of the nodes: a bandwidth that surfaces stay under, and random graphs do not
CHAIN = 32  # up to this bandwidth, a factorisation takes linear time
SMOOTH = 1e-3  # the most that hubs may resist a smooth vector, relative to the other links
MOST_CYCLES = 60  # a surface needs about 15


class Ritz(NamedTuple):
    """The best approximations to eigenpairs within a subspace, in ascending order."""

    values: np.ndarray
    vectors: Any  # where the Laplacian is
    residuals: np.ndarray


def lowest_modes(
    laplacian: Laplacian | DeviceLaplacian, count: int, tolerance: float
) -> tuple[np.ndarray, Any] | None:
    """Up to `count` values and unit vectors. `tolerance` is about the error left in a vector.

    None if it takes a factorisation, which only the host has.
    """
    count = min(count, laplacian.rank)
    width = LANES * -(-(count + 2 + count // 4) // LANES)
    if 4 * width >= laplacian.rank:
        return laplacian.dense_modes(count)
    if isinstance(laplacian, DeviceLaplacian):
        if not (ritz := _by_polynomial(laplacian, count, width, tolerance)):
            return None
    elif not (ritz := _on_host(laplacian, count, width, tolerance)):
        return laplacian.dense_modes(count)
    return ritz.values[:count], ritz.vectors[:, :count]


def _on_host(laplacian: Laplacian, count: int, width: int, tolerance: float) -> Ritz | None:
    """By the fastest method that converges."""
    problem = (laplacian, count, width, tolerance)
    large = laplacian.size > (LARGE_WITH_HUBS if isinstance(laplacian, HubLaplacian) else LARGE)
    lifted = laplacian.floor() > 0
    if large or lifted:
        bandwidth = laplacian.bandwidth()
        thin = bandwidth <= THIN * np.sqrt(laplacian.size)
        if large and bandwidth > CHAIN and (ritz := _by_multigrid(*problem, thin)):
            return ritz
        if lifted and thin:
            return _by_factorisation(*problem)
    return _by_polynomial(*problem) or _by_factorisation(*problem)


def _goal(ritz: Ritz, count: int, tolerance: float, ceiling: float) -> np.ndarray:
    """The residual at which each wanted pair is done.

    With a gap g to the eigenvalues outside the block, a residual r leaves an error of about r / g
    in the vector and r^2 / g in the value. The second matters for pieces that barely touch.
    """
    values = np.abs(ritz.values[:count])
    gaps = np.maximum(ritz.values[-1] - values, 0.01 * values)
    goal = np.minimum(tolerance * gaps, np.sqrt(max(VALUE_ERROR, tolerance**2) * values * gaps))
    return np.maximum(goal, FLOAT64_NOISE * ceiling)


def _is_solved(ritz: Ritz, count: int, tolerance: float, ceiling: float, slack: float = 1) -> bool:
    return bool((ritz.residuals[:count] <= slack * _goal(ritz, count, tolerance, ceiling)).all())


def _floor(laplacian: Laplacian | DeviceLaplacian, ritz: Ritz) -> float:
    """What the wanted eigenvalues are taken to lie just above."""
    if not isinstance(laplacian, HubLaplacian):
        return 0.0
    lowest = ritz.values[0] - ritz.residuals[0] - 0.1 * (ritz.values[-1] - ritz.values[0])
    return float(np.clip(lowest - 1e-9 * laplacian.ceiling, 0, 0.9 * laplacian.ceiling))


def _by_polynomial(
    laplacian: Laplacian | DeviceLaplacian, count: int, width: int, tolerance: float
) -> Ritz | None:
    ceiling = laplacian.ceiling
    budget = 1000 + 20 * np.sqrt(laplacian.size)  # a surface needs about 3 sqrt(N) products
    block: Any = laplacian.start(width)
    above = ceiling * min(0.25, 3 * width / laplacian.size)
    growth = GROWTH
    floor = 0.0
    degree = 0
    dtype: type = np.float32
    while True:
        needed = int(np.ceil(growth / np.arccosh((ceiling + above - 2 * floor) / (ceiling - above))))
        degree = min(needed, 2 * degree) if floor else needed  # a floor is only an estimate
        budget -= degree + 5
        if budget < 0:
            return None
        block = laplacian.damp(block, above, degree, dtype)
        try:
            ritz = Ritz(*laplacian.ritz(block))
        except np.linalg.LinAlgError:  # the vectors have become too alike
            return None
        goal = _goal(ritz, count, tolerance, ceiling)
        excess = (ritz.residuals[:count] / goal).max()
        if excess <= 1:
            return ritz
        last = ritz.values[count - 1]
        floor = _floor(laplacian, ritz)
        # Within a repeated eigenvalue, only the residuals tell how far away the next one is.
        beyond = ritz.residuals[-1] ** 2 / (ritz.values[-1] - ritz.values[0] + FLOAT64_NOISE * ceiling)
        margin = 0.1 * max(last - floor, min(last, beyond))
        above = max(ritz.values[-1], last + margin, floor + FLOAT64_NOISE * ceiling)
        above = min(above, 0.99 * ceiling)
        # The last wanted vector gains only this share of the growth at the floor: do no more than it needs.
        share = np.sqrt(max(1 - (last - floor) / (above - floor), 0.01))
        growth = min(GROWTH, np.log(6 * excess) / share)
        noise = FLOAT32_NOISE * ceiling
        if goal.min() < noise and ritz.residuals[:count].max() < 300 * noise:
            dtype = np.float64
        block = ritz.vectors


def _by_multigrid(laplacian: Laplacian, count: int, width: int, tolerance: float, thin: bool) -> Ritz | None:
    matrix = laplacian.without_hubs() / laplacian.ceiling
    linked = np.diff(matrix.indptr) > 1
    if thin:  # coarse levels only hold smooth modes, and a hub may make others the lowest
        smooth = laplacian.null[:, 0] * linked
        suited = smooth @ (matrix @ smooth) <= SMOOTH * matrix.diagonal() @ smooth**2
    else:  # sweeps only beat the polynomial if the lowest modes lie on nodes that hang from a hub alone
        suited = (matrix.diagonal()[~linked] < FLOAT32_NOISE).sum() > count
    if not suited:
        return None
    cycle = Multigrid(matrix, laplacian.null[:, 0], coarsen=thin)
    try:
        for step in islice(lobpcg(laplacian, cycle, width), MOST_CYCLES):
            if _is_solved(Ritz(*step), count, tolerance, laplacian.ceiling):
                # Afresh, which also turns the vectors of a repeated eigenvalue, and so mixes their residuals.
                ritz = Ritz(*laplacian.ritz(step[1]))
                return ritz if _is_solved(ritz, count, tolerance, laplacian.ceiling, slack=2) else None
    except np.linalg.LinAlgError:  # the vectors have become too alike
        pass
    return None


def _by_factorisation(laplacian: Laplacian, count: int, width: int, tolerance: float) -> Ritz | None:
    shift = laplacian.floor() - 1e-12 * laplacian.ceiling
    solve = laplacian.inverse(shift)
    while 2 * width < laplacian.rank:
        block = laplacian.start(width).astype(np.float64)
        for done in range(1, 41):
            solved = laplacian.deflate(solve(laplacian.deflate(block)))
            ritz = Ritz(*laplacian.ritz(np.linalg.qr(solved)[0]))
            if _is_solved(ritz, count, tolerance, laplacian.ceiling):
                return ritz
            block = ritz.vectors
            # A step gains as much as the wanted values are nearer to the shift than the others are.
            nearer = _floor(laplacian, ritz)
            if done % 4 == 0 and nearer - shift > max(ritz.values[-1] - nearer, 1e-6 * laplacian.ceiling):
                shift = nearer
                solve = laplacian.inverse(shift)
        width *= 2
    return None
