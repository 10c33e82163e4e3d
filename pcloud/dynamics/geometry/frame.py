"""One frame of a batch of particle scenes: tokens, their graph, and what each free particle is near."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from pcloud.dynamics.geometry.settings import ParticleSettings
from pcloud.geometry.voxels import OFFSET
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.ops import KnnGraph, device, knn_graph
from pcloud.ops.batch import real_rows
from pcloud.ops.device import neighbours
from pcloud.ops.kernels import kdtree
from pcloud.ops.kernels.threads import spans, thread_map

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
    clusters: Int[Tensor, " slots"]  # numbered over the batch; each kind is apart, and so is the padding
    cluster_count: int


def build_frame(
    positions: Float[Tensor, "batch n 3"],
    kinds: Int[Tensor, "batch n"],
    clusters: Int[Tensor, "batch n"],
    settings: ParticleSettings,
    reach: float,
    multiple: int = 1,
) -> Frame:
    """The Geometry of finite positions near the origin. Each scene needs a free particle.

    Tokens are padded to a `multiple`.
    """
    frame, link = unlinked_frame(positions, kinds, clusters, settings, reach, multiple)
    return frame._replace(graph=link())


def unlinked_frame(
    positions: Tensor,
    kinds: Tensor,
    clusters: Tensor,
    settings: ParticleSettings,
    reach: float,
    multiple: int,
) -> tuple[Frame, Callable[[], KnnGraph]]:
    """`build_frame` with an empty graph, and what finds the real one."""
    batch, count = kinds.shape
    place = positions.device if device.serves(positions) else torch.device("cpu")
    points, kinds, clusters = (part.flatten(0, 1).to(place) for part in (positions.detach(), kinds, clusters))
    # A fourth coordinate sets the scenes far apart, so that one search serves them all.
    points = points.double()
    scenes = torch.arange(batch * count, device=place) // count
    apart = 8 * points.abs().max() + 8 * settings.spacing + 2 * reach
    points = torch.cat([points, (scenes * apart)[:, None]], 1)
    groups = _ranks(scenes * (count + 3) + torch.where(kinds == FREE, 3 + clusters, kinds.clamp(min=0)))
    free, static, driven = ((kinds == kind).nonzero()[:, 0] for kind in (FREE, STATIC, DRIVEN))
    felt = driven, static[:0] if settings.ground else static  # the ground then stands for them
    nearest = torch.stack([_nearest(points, free, others, reach, apart) for others in felt])

    rows = (kinds != PADDING).nonzero()[:, 0]
    tokens = torch.arange(len(rows), device=place)
    centres = points.index_select(0, rows)
    if settings.spacing:
        rows, tokens, centres = _pool(centres, kinds, groups, rows, settings.spacing, apart)
    padded, mask, lengths = _by_scene(centres, apart, batch, multiple)
    places = mask.flatten().nonzero()[:, 0]
    link = partial(knn_graph, padded.to(positions), settings.k, settings.backend, lengths=lengths)
    empty = positions.new_empty(*mask.shape, 0)
    graph = KnnGraph(empty.long(), empty, empty, lengths)

    slots = places[tokens]
    order = (kinds[rows] != FREE).byte().argsort(stable=True)
    owned = _ranks(places.new_zeros(mask.numel()).scatter_(0, slots, 1 + groups[rows]))
    rows, slots, nearest, mask, owned = (
        part.to(positions.device) for part in (rows[order], slots[order], nearest, mask, owned)
    )
    return Frame(rows, len(free), slots, nearest, mask, graph, owned, int(owned.max()) + 1), link


def _ranks(numbers: Tensor) -> Tensor:
    """Small whole numbers without their gaps."""
    return (numbers.bincount() > 0).cumsum(0)[numbers] - 1


def _search(points: Tensor, queries: Tensor, reach: float, apart: Tensor) -> Tensor:
    """The nearest point to each query, or `len(points)` if none is within reach."""
    if points.is_cpu:
        return torch.from_numpy(_search_on_host(points.numpy(), queries.numpy(), reach, float(apart)))
    # Brute force takes each scene alone.
    batch = int((torch.cat([points, queries])[:, 3].max() / apart).round()) + 1
    (theirs, real, _), (ours, asked, _) = (_by_scene(part, apart, batch) for part in (points, queries))
    ids, squares = (part[..., 0] for part in neighbours.nearest(ours, theirs, real, 1))
    sizes = real.sum(1, True)
    return (ids + sizes.cumsum(0) - sizes).masked_fill(squares >= reach**2, len(points))[asked]


def _search_on_host(points: np.ndarray, queries: np.ndarray, reach: float, apart: float) -> np.ndarray:
    """Both are in the order of their scenes."""
    found = np.full(len(queries), len(points))
    scenes = [np.rint(part[:, 3] / apart) for part in (points, queries)]

    def search(scene: float) -> None:
        theirs, ours = (slice(*own.searchsorted([scene, scene + 1])) for own in scenes)
        tree = kdtree.build(np.ascontiguousarray(points[theirs, :3]))
        own = found[ours]
        thread_map(
            lambda span: kdtree.closest(tree, queries[ours][span], reach, own[span]), spans(len(own), 4096)
        )
        own[:] = np.where(own < 0, len(points), own + theirs.start)

    thread_map(search, np.unique(scenes[0]).tolist())
    return found


def _by_scene(
    points: Tensor, apart: Tensor, batch: int, multiple: int = 1
) -> tuple[Tensor, Tensor, list[int]]:
    """Points in the order of their scenes as a padded (batch, n, 3), its mask, and the lengths."""
    lengths = (points[:, 3] / apart).round().long().bincount(minlength=batch).tolist()
    mask = real_rows(lengths, -(-max(1, *lengths) // multiple) * multiple, points.device)
    return points.new_zeros(*mask.shape, 3).masked_scatter_(mask[..., None], points[:, :3]), mask, lengths


def _nearest(points: Tensor, rows: Tensor, others: Tensor, reach: float, apart: Tensor) -> Tensor:
    if len(others) == 0:
        return rows
    found = _search(points.index_select(0, others), points.index_select(0, rows), reach, apart)
    return torch.where(found < len(others), others[found % len(others)], rows)


def _pool(
    own: Tensor, kinds: Tensor, groups: Tensor, rows: Tensor, spacing: float, apart: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The rows that take part, their voxels, and the voxels' centres in the order of the scenes."""
    keys = groups[rows]
    for axis in range(3):
        cells = (own[:, axis] / spacing + (OFFSET[axis] + 2 ** (AXIS_BITS - 1))).clamp(0, 2**AXIS_BITS - 1)
        keys = (keys << AXIS_BITS) + cells.long()
    _, voxels, sizes = keys.unique(return_inverse=True, return_counts=True)
    centres = torch.stack(
        [own.new_zeros(len(sizes)).index_add_(0, voxels, axis) / sizes for axis in own.T], 1
    )
    kept = torch.zeros_like(sizes, dtype=torch.bool).scatter_(0, voxels, kinds[rows] == FREE)
    kept = kept.masked_scatter(
        ~kept, _search(centres[kept], centres[~kept], REACH * spacing, apart) < kept.sum()
    )
    members = kept[voxels]
    return rows[members], (kept.cumsum(0) - 1)[voxels[members]], centres[kept]
