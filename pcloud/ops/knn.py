"""Exact k nearest neighbours, with weights that fade out at the rim of each neighbourhood."""

from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.errors import InputError, check_choice, check_count
from pcloud.ops import faiss_search
from pcloud.ops.batch import Clouds, Lengths, split_clouds
from pcloud.ops.graph import WEIGHT_FLOOR, KnnGraph
from pcloud.ops.kernels import kdtree
from pcloud.ops.kernels.threads import spans, thread_map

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
    none carries a gradient.

    Raises:
        InputError: a coordinate is not finite.
    """
    clouds = split_clouds(points, lengths)
    found = _neighbours(clouds, None, k, backend, weighting)
    return KnnGraph(*found, counts=[len(cloud) for cloud in clouds.points])


def nearest_neighbours(
    points: Float[Tensor, "*batch n 3"],
    centres: Int[Tensor, "*batch centres"],
    k: int,
    backend: Backend = "auto",
    *,
    lengths: Lengths = None,
) -> Neighbours:
    """The rows `centres` of `knn_graph(points, k)`, without the cost of the other rows."""
    clouds = split_clouds(points, lengths)
    if centres.shape[:-1] != points.shape[:-2] or centres.is_floating_point():
        raise InputError(f"centres must be one list of indices per cloud, not {tuple(centres.shape)}")
    rows = np.ascontiguousarray(np.atleast_2d(centres.cpu().numpy()), np.int64)
    if ((rows < 0) | (rows >= [[len(cloud)] for cloud in clouds.points])).any():
        raise InputError("a centre's index lies outside its cloud")
    return _neighbours(clouds, rows, k, backend, "fading")


def _neighbours(
    clouds: Clouds, centres: np.ndarray | None, k: int, backend: Backend, weighting: Weighting
) -> Neighbours:
    check_count("k", k)
    check_choice("backend", backend, get_args(Backend))
    check_choice("weighting", weighting, get_args(Weighting))
    if backend == "auto":
        on_card = clouds.device.type == "cuda" and faiss_search.has_gpu_index()
        backend = "faiss" if on_card else "kdtree"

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
        wanted = min(k + (weighting == "fading"), len(points) - 1)
        if wanted == 0:
            return
        if backend == "faiss":
            ids, squares = _with_faiss(points, rows, wanted, clouds.device.index or 0)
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
    ids, squares = np.empty((len(slots), wanted), np.int64), np.empty((len(slots), wanted))
    thread_map(
        lambda span: kdtree.search(tree, points, queries[span], slots[span], ids, squares),
        spans(len(slots), 512),
    )
    return ids, squares


def _with_faiss(
    points: np.ndarray, rows: np.ndarray | None, wanted: int, card: int
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(points)) if rows is None else rows
    ids, squares, unproven = faiss_search.search(points, rows, wanted, card)
    if unproven.any():
        ids[unproven], squares[unproven] = _with_tree(points, rows[unproven], wanted)
    return ids, squares
