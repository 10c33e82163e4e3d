"""Split a scene's particles into clusters that lie apart or differ in colour: most often, its objects."""

import numpy as np
import torch
from jaxtyping import Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import pad

from pcloud.dynamics.geometry.features import State
from pcloud.geometry.voxels import OFFSET
from pcloud.io.episodes import FREE
from pcloud.ops import device
from pcloud.ops.device.lists import connected_pieces
from pcloud.ops.device.neighbours import pairs_within

SHADES = 2.0  # to a unit of `State.colors`: colours an eighth of their range apart are different objects


def find_clusters(state: State, reach: float) -> Int[Tensor, "batch n"]:
    """Number each scene's clusters from 0. Free particles are joined where they lie within about `reach`.

    Those with an id in `state.instances` are joined by that instead. Other particles get 0.
    Clusters are found once for a rollout, so objects stay apart when they meet.
    """
    place = state.kinds.device if device.serves(state.kinds) else torch.device("cpu")
    places = torch.cat([state.history[:, -1].detach() / reach, state.colors[..., 1:] * SHADES], 2).to(place)
    clusters = torch.zeros(state.kinds.shape, dtype=torch.long, device=place)
    for scene, free in enumerate(state.kinds.to(place) == FREE):
        named = 0
        if state.instances is not None:
            ids = state.instances[scene].to(place)
            known = free & (ids >= 0)
            distinct, clusters[scene, known] = ids[known].unique(return_inverse=True)
            named, free = len(distinct), free & ~known
        if not free.any():
            continue
        clusters[scene, free] = named + _join(places[scene, free])
    return clusters


def clusters_of(points: np.ndarray, reach: float) -> np.ndarray:
    """The same of (N, 2 or 3) points, by their distances alone."""
    return _join(pad(torch.from_numpy((points - points[:1]) / reach), (0, 6 - points.shape[1]))).numpy()


def _join(places: Tensor) -> Tensor:
    """Places have three coordinates and three colours, and are joined within a distance of 1."""
    own = places.double()
    # One particle stands for each small cell, so that the pairs do not grow with the density.
    cells = (3 * places + own.new_tensor(np.tile(OFFSET, 2))).floor().float()
    return (_join_on_host if own.is_cpu else _join_on_device)(own, cells)


def _join_on_host(places: Tensor, cells: Tensor) -> Tensor:
    _, first, owners = np.unique(cells.numpy().view("V24")[:, 0], return_index=True, return_inverse=True)
    pairs = KDTree(places.numpy()[first]).query_pairs(1.0, output_type="ndarray")
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (len(first),) * 2)
    return torch.from_numpy(connected_components(links, directed=False)[1][owners]).long()


def _join_on_device(places: Tensor, cells: Tensor) -> Tensor:
    """Cells are sorted by their bytes here too, so that clusters get the same numbers."""
    distinct, owners = cells.view(torch.uint8).unique(dim=0, return_inverse=True)
    rows = torch.arange(len(owners), device=owners.device)
    first = rows.new_full((len(distinct),), len(rows)).scatter_reduce(0, owners, rows, "amin")
    sources, targets = pairs_within(places[first], 1.0)
    return connected_pieces(sources, targets, len(first))[owners]
