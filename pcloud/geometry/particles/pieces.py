"""Split a scene's particles into pieces that lie apart or differ in colour: most often, its things."""

import numpy as np
import torch
from jaxtyping import Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from torch import Tensor

from pcloud.geometry.particles.features import State
from pcloud.geometry.voxels import OFFSET
from pcloud.io.episodes import FREE

SHADES = 2.0  # to a unit of `State.colors`: colours an eighth of their range apart are different things


def find_pieces(state: State, reach: float) -> Int[Tensor, "batch n"]:
    """Number each scene's pieces from 0. Free particles are joined where they lie within about `reach`.

    Other particles get 0. Pieces are found once for a rollout, so things stay apart when they meet.
    """
    positions, colors = state.history[:, -1].detach().cpu().numpy(), state.colors.cpu().numpy()
    pieces = np.zeros(state.kinds.shape, np.int64)
    for scene, free in enumerate((state.kinds == FREE).cpu().numpy()):
        places = np.hstack([positions[scene, free] / reach, colors[scene, free, 1:] * SHADES])
        # One particle stands for each small cell, so that the pairs do not grow with the density.
        cells = np.floor(3 * places + np.tile(OFFSET, 2)).astype(np.float32)
        _, first, owners = np.unique(cells.view("V24")[:, 0], return_index=True, return_inverse=True)
        pairs = KDTree(places[first]).query_pairs(1.0, output_type="ndarray")
        links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (len(first),) * 2)
        pieces[scene, free] = connected_components(links, directed=False)[1][owners]
    return torch.from_numpy(pieces)
