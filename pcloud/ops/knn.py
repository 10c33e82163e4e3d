"""Exact k nearest neighbours, with weights that fade out at the rim of each neighbourhood."""

from typing import Literal, NamedTuple, cast, get_args

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.errors import InputError, check_choice, check_count
from pcloud.ops import device, faiss_search
from pcloud.ops.batch import (
    LARGEST_COORDINATE,
    Clouds,
    Lengths,
    check_points,
    cloud_sizes,
    real_rows,
    split_clouds,
)
from pcloud.ops.device.neighbours import nearest_others
from pcloud.ops.graph import WEIGHT_FLOOR, KnnGraph
from pcloud.ops.kernels import kdtree
from pcloud.ops.kernels.threads import spans, thread_map
from pcloud.ops.operators import is_traced, operator
from pcloud.ops.structures import assemble

Backend = Literal["auto", "kdtree", "faiss"]
Weighting = Literal["fading", "binary"]


class Neighbours(NamedTuple):
    """The k nearest others of some chosen points."""

    indices: Int[Tensor, "*batch centres k"]
    distances: Float[Tensor, "*batch centres k"]
    weights: Float[Tensor, "*batch centres k"]


def knn_graph(
    points: Float[Tensor, "*batch n 3"],
    k: int,
    backend: Backend = "auto",
    *,
    lengths: Lengths = None,
    weighting: Weighting = "fading",
) -> KnnGraph:
    """Link each point to its k nearest others, nearest first; ties go to the lower index.

    A fading weight is `1 - (d / d_next)^2`, where `d_next` is the distance to the first neighbour
    left out, so the graph is a continuous function of the points. It is 1 if that distance is zero
    or there is no such neighbour, and 0 below 1e-5. Binary weights are all 1.

    A cloud of k points or fewer links each point to all the others. Coincident points are
    neighbours at distance 0. In a batch, padding rows and the slots that a short cloud cannot fill
    hold the row's own index with weight and distance 0. Every back end gives the same result, and
    none carries a gradient. "auto" is a k-d tree on a CPU, and brute force on an accelerator; the
    other two take the points through the host.

    Raises:
        InputError: a coordinate is not finite.
    """
    if not is_traced():
        counts = cloud_sizes(points, lengths)
        return KnnGraph(*_neighbours(points, counts, None, k, backend, weighting), counts=counts)
    check_points(points)
    if lengths is None:
        lengths = torch.full(points.shape[:-2], points.shape[-2])
    lengths = torch.as_tensor(lengths, device="cpu").reshape(-1)
    indices, distances, weights = _knn(points.detach(), lengths, k, backend, weighting)
    extent = torch.empty(*points.shape[:-1], 0)
    return assemble(
        KnnGraph, indices=indices, distances=distances, weights=weights, lengths=lengths, extent=extent
    )


def _fake_neighbours(points: Tensor, lengths: Tensor, k: int, *_: str) -> tuple[Tensor, ...]:
    shape = *points.shape[:-1], torch.sym_min(k, points.shape[-2] - 1)
    precision = torch.promote_types(points.dtype, torch.float32)
    return tuple(points.new_empty(shape, dtype=dtype) for dtype in (torch.int64, precision, precision))


@operator(_fake_neighbours, anywhere=True)
def _knn(
    points: Tensor, lengths: Tensor, k: int, backend: str, weighting: str
) -> tuple[Tensor, Tensor, Tensor]:
    counts = cloud_sizes(points, lengths)
    return _neighbours(points, counts, None, k, cast(Backend, backend), cast(Weighting, weighting))


def nearest_neighbours(
    points: Float[Tensor, "*batch n 3"],
    centres: Int[Tensor, "*batch centres"],
    k: int,
    backend: Backend = "auto",
    *,
    lengths: Lengths = None,
) -> Neighbours:
    """The rows `centres` of `knn_graph(points, k)`, without the cost of the other rows."""
    counts = cloud_sizes(points, lengths)
    if centres.shape[:-1] != points.shape[:-2] or centres.is_floating_point():
        raise InputError(f"centres must be one list of indices per cloud, not {tuple(centres.shape)}")
    rows = torch.atleast_2d(centres).long()
    if ((rows < 0) | (rows >= rows.new_tensor(counts)[:, None])).any():
        raise InputError("a centre's index lies outside its cloud")
    return _neighbours(points, counts, rows, k, backend, "fading")


def _neighbours(
    points: Tensor, counts: list[int], centres: Tensor | None, k: int, backend: Backend, weighting: Weighting
) -> Neighbours:
    check_count("k", k)
    check_choice("backend", backend, get_args(Backend))
    check_choice("weighting", weighting, get_args(Weighting))
    if backend == "auto" and device.serves(points):
        real = real_rows(counts, points.shape[-2], points.device)
        clouds = points.detach().double().reshape(*real.shape, -1).masked_fill(~real[..., None], 0)
        if clouds.abs().amax() < LARGEST_COORDINATE:  # otherwise the host names the point
            indices, *sizes = _on_device(clouds, real, centres, k, weighting)
            precision = torch.float64 if points.dtype == torch.float64 else torch.float32
            found = indices, *(part.to(precision) for part in sizes)
            return Neighbours(*(part if points.ndim == 3 else part[0] for part in found))
    rows = None if centres is None else np.ascontiguousarray(centres.cpu().numpy())
    return _on_host(split_clouds(points, counts), rows, k, backend, weighting)


def _on_device(
    clouds: Tensor, real: Tensor, centres: Tensor | None, k: int, weighting: Weighting
) -> Neighbours:
    rows = (
        torch.arange(real.shape[1], device=real.device).expand_as(real)
        if centres is None
        else centres.to(real.device)
    )
    ids, squares = nearest_others(
        clouds, real, rows, min((k + 1 if weighting == "fading" else k), real.shape[1] - 1)
    )
    missing = squares.isinf() | ~real.gather(1, rows)[..., None]
    squares = squares.masked_fill(missing, 0)
    rim = squares[..., k:].sum(2, True)  # the first that is left out, if any
    weights = 1 - squares * torch.where(rim > 0, 1 / rim, 0)
    weights = weights.masked_fill(missing | (weights < WEIGHT_FLOOR), 0)
    found = torch.where(missing, rows[..., None], ids), squares.sqrt(), weights
    return Neighbours(*(part[..., :k].contiguous() for part in found))


def _on_host(
    clouds: Clouds, centres: np.ndarray | None, k: int, backend: Backend, weighting: Weighting
) -> Neighbours:
    own = np.arange(clouds.rows) if centres is None else centres
    shape = (len(clouds.points), own.shape[-1], min(k, clouds.rows - 1))
    indices = np.empty(shape, np.int64)
    if min(map(len, clouds.points)) < clouds.rows:
        indices[:] = own[..., None]
    precision = np.float64 if clouds.dtype == torch.float64 else np.float32
    distances, weights = np.zeros(shape, precision), np.zeros(shape, precision)

    def link(number: int) -> None:
        points = clouds.points[number]
        rows = None if centres is None else centres[number]
        wanted = min((k + 1 if weighting == "fading" else k), len(points) - 1)
        if wanted == 0:
            return
        if backend == "faiss":
            ids, squares = _with_faiss(points, rows, wanted, clouds.device.index)
        else:
            ids, squares = _with_tree(points, rows, wanted)
        kdtree.fade(ids, squares, WEIGHT_FLOOR, indices[number], distances[number], weights[number])

    if backend == "faiss":  # it has threads of its own, and its GPU resources are not shared
        for number in range(shape[0]):
            link(number)
    else:
        thread_map(link, range(shape[0]))
    return Neighbours(clouds.tensor(indices), clouds.tensor(distances), clouds.tensor(weights))


def _with_tree(points: np.ndarray, rows: np.ndarray | None, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    tree = kdtree.build(points)
    # In tree order each query lies beside the last one, whose radius is then a good guess.
    queries, slots = (tree.ids, tree.ids) if rows is None else (rows, np.arange(len(rows)))
    ids = np.empty((len(slots), wanted), np.int64)
    squares = np.empty((len(slots), wanted))
    thread_map(
        lambda span: kdtree.search(tree, points, queries[span], slots[span], ids, squares),
        spans(len(slots), 512),
    )
    return ids, squares


def _with_faiss(
    points: np.ndarray, rows: np.ndarray | None, wanted: int, card: int | None
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(points)) if rows is None else rows
    ids, squares, unproven = faiss_search.search(points, rows, wanted, card)
    if unproven.any():
        ids[unproven], squares[unproven] = _with_tree(points, rows[unproven], wanted)
    return ids, squares
