"""One frame of a batch of particle scenes: tokens, their graph, and what each free particle is near."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree
from torch import Tensor

from pcloud.geometry.particles.settings import ParticleSettings
from pcloud.geometry.voxels import OFFSET
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.ops import KnnGraph, knn_graph

PADDING = -1  # the kind of the rows that fill up a batch
REACH = 2.0  # in voxels: what is not free, and is farther than this from all that is, gets no token
AXIS_BITS = 13  # of a voxel's key; the outermost voxels take all that lies beyond


class Frame(NamedTuple):
    """Rows number the particles of the flattened batch, and slots its tokens."""

    rows: Int[Tensor, " members"]  # the particles that take part, the free ones first
    free: int  # how many are free
    slots: Int[Tensor, " members"]  # each one's token
    nearest: Int[Tensor, "2 free"]  # the nearest driven and static rows; its own if none is in reach
    mask: Bool[Tensor, "batch tokens"]
    graph: KnnGraph
    pieces: Int[Tensor, " slots"]  # numbered over the batch; each kind is apart, and so is the padding
    piece_count: int


def build_frame(
    positions: Float[Tensor, "batch n 3"],
    kinds: Int[Tensor, "batch n"],
    pieces: Int[Tensor, "batch n"],
    settings: ParticleSettings,
    reach: float,
) -> Frame:
    """The Geometry of finite positions near the origin. Each scene needs a free particle."""
    batch, count = kinds.shape
    flat_kinds = kinds.flatten().cpu().numpy()
    # A fourth coordinate sets the scenes far apart, so that one search serves them all.
    points = np.empty((batch * count, 4))
    points[:, :3] = positions.detach().flatten(0, 1).cpu().numpy()
    scenes = np.arange(batch * count) // count
    apart = 8 * np.abs(points[:, :3]).max() + 8 * settings.spacing + 2 * reach
    groups = _ranks(
        scenes * (count + 3)
        + np.where(flat_kinds == FREE, 3 + pieces.numpy().ravel(), flat_kinds + (flat_kinds < 0))
    )
    points[:, 3] = scenes * apart
    free, static, driven = (np.flatnonzero(flat_kinds == kind) for kind in (FREE, STATIC, DRIVEN))
    nearest = np.stack([_nearest(points, free, others, reach) for others in (driven, static)])

    rows = np.flatnonzero(flat_kinds != PADDING)
    tokens, centres = np.arange(len(rows)), points[rows]
    if settings.spacing:
        rows, tokens, centres = _pool(points, flat_kinds, groups, rows, settings.spacing)
    owners = np.rint(centres[:, 3] / apart).astype(np.int64)
    lengths = np.bincount(owners, minlength=batch)
    places = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners] + owners * lengths.max()
    padded = np.zeros((batch, lengths.max(), 3))
    padded.reshape(-1, 3)[places] = centres[:, :3]

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(positions.device)

    graph = knn_graph(
        tensor(padded).to(positions.dtype), settings.k, settings.backend, lengths=lengths.tolist()
    )
    order = np.argsort(flat_kinds[rows] != FREE, kind="stable")
    mask = np.arange(lengths.max()) < lengths[:, None]
    owned = np.zeros(mask.size, np.int64)
    owned[places[tokens]] = 1 + groups[rows]
    owned = _ranks(owned)
    slots = tensor(places[tokens[order]])
    return Frame(
        tensor(rows[order]),
        len(free),
        slots,
        tensor(nearest),
        tensor(mask),
        graph,
        tensor(owned),
        int(owned.max()) + 1,
    )


def _ranks(numbers: np.ndarray) -> np.ndarray:
    """Small whole numbers without their gaps."""
    return (np.bincount(numbers) > 0).cumsum()[numbers] - 1


def _search(points: np.ndarray, queries: np.ndarray, reach: float) -> np.ndarray:
    """The nearest point to each query, or `len(points)` if none is within reach."""
    tree = KDTree(points, balanced_tree=False)
    threads = torch.get_num_threads() if len(queries) > 4096 else 1
    return tree.query(queries, distance_upper_bound=reach, workers=threads)[1]


def _nearest(points: np.ndarray, rows: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    if len(others) == 0:
        return rows
    found = _search(points[others], points[rows], reach)
    return np.where(found < len(others), others[found % len(others)], rows)


def _pool(
    points: np.ndarray, kinds: np.ndarray, groups: np.ndarray, rows: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that take part, their voxels, and the voxels' centres in the order of the scenes."""
    own, keys = points[rows].T, groups[rows]
    for axis in range(3):
        cells = (own[axis] / spacing + (OFFSET[axis] + 2 ** (AXIS_BITS - 1))).clip(0, 2**AXIS_BITS - 1)
        keys = (keys << AXIS_BITS) + cells.astype(np.int64)
    _, voxels, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    centres = np.stack([np.bincount(voxels, axis) / sizes for axis in own], 1)
    kept = np.zeros(len(sizes), bool)
    kept[voxels] = kinds[rows] == FREE
    kept[~kept] = _search(centres[kept], centres[~kept], REACH * spacing) < kept.sum()
    members = kept[voxels]
    return rows[members], (kept.cumsum() - 1)[voxels[members]], centres[kept]
