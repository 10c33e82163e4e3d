"""Split a scene's particles into clusters that lie apart or differ in colour: most often, its objects."""

import numpy as np
import torch
from jaxtyping import Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch import Tensor

from pcloud.dynamics.geometry.features import State
from pcloud.geometry.voxels import OFFSET
from pcloud.io.episodes import FREE
from pcloud.ops import device
from pcloud.ops.device.lists import connected_pieces
from pcloud.ops.device.neighbours import pairs_within

SHADES = 2.0  # to a unit of `State.colors`: colours an eighth of their range apart are different objects


def find_clusters(state: State, reach: float) -> Int[Tensor, "batch n"]:
    """Number each scene's clusters from 0. Free particles are joined where they lie within about `reach`.

    Other particles get 0. Clusters are found once for a rollout, so objects stay apart when they meet.
    """
    place = state.kinds.device if device.serves(state.kinds) else torch.device("cpu")
    places = torch.cat([state.history[:, -1].detach() / reach, state.colors[..., 1:] * SHADES], 2).to(place)
    clusters = torch.zeros(state.kinds.shape, dtype=torch.long, device=place)
    for scene, free in enumerate(state.kinds.to(place) == FREE):
        own = places[scene, free].double()
        # One particle stands for each small cell, so that the pairs do not grow with the density.
        cells = (3 * places[scene, free] + own.new_tensor(np.tile(OFFSET, 2))).floor().float()
        clusters[scene, free] = (_join_on_host if own.is_cpu else _join_on_device)(own, cells)
    return clusters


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
