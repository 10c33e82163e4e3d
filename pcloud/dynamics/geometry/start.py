"""What is worked out once, from the frames that a rollout starts with."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.dynamics.geometry.features import State
from pcloud.dynamics.geometry.frame import PADDING
from pcloud.geometry.voxels import OFFSET
from pcloud.io.episodes import FREE, STATIC
from pcloud.ops import rigid_steps

LOWEST = 0.01  # the share of the free particles that noise puts under the ground
CROWDED = 0.2  # of the fullest layer's particles


def ground_level(state: State, axis: int, tolerance: float) -> Float[Tensor, " batch"]:
    """Each scene's: that of the static particles which are not above the lowest free ones, or else theirs.

    Of those static ones, the highest crowded layer counts, and so neither a table's legs nor the floor.
    """
    levels = []
    for heights, kinds in zip(state.history[:, -1, :, axis].detach(), state.kinds, strict=True):
        free = heights[kinds == FREE]
        lowest = free.kthvalue(1 + int(LOWEST * len(free))).values
        below = heights[(kinds == STATIC) & (heights < lowest + tolerance)].sort().values
        if len(below):
            ends = torch.searchsorted(below, below + tolerance)
            counts = ends - torch.arange(len(below), device=ends.device)
            highest = below[counts >= CROWDED * counts.max()][-1]
            first = int((counts * (below >= highest - 2 * tolerance)).argmax())
            lowest = below[first : max(int(ends[first]), first + 1)].median()
        levels.append(lowest)
    return torch.stack(levels)


def without_floor(state: State, axis: int, tolerance: float) -> State:
    """The ground stands for the static particles on and under it, however they are spread."""
    assert state.ground is not None
    low = state.history[:, -1, :, axis] < state.ground[:, None] + tolerance
    return state._replace(kinds=state.kinds.masked_fill(low & (state.kinds == STATIC), PADDING))


def smoothed_history(
    state: State, clusters: Int[Tensor, "batch n"], size: float
) -> Float[Tensor, "batch frames n 3"]:
    """The history without most of a tracker's noise. The last frame and the driven particles are kept.

    Static particles stand still, and the free ones of a cluster in a voxel of that size move rigidly.
    """
    history = state.history
    now = history[:, -1]
    scenes, rows = (state.kinds == FREE).nonzero().T
    here = now[scenes, rows] / size
    cells = (here.detach() + here.new_tensor(OFFSET)).floor().long()
    keys = scenes * (int(clusters.max()) + 1) + clusters.to(scenes)[scenes, rows]
    for axis in cells.T:
        keys = (keys * 2**24 + axis.clamp(-(2**22), 2**22)).unique(return_inverse=True)[1]
    frames = []
    for frame in history[:, :-1].unbind(1):
        back = rigid_steps(here, frame[scenes, rows] / size - here, keys, int(keys.max()) + 1)
        kept = torch.where(state.kinds[..., None] == STATIC, now, frame)
        frames.append(kept.index_put((scenes, rows), now[scenes, rows] + back * size))
    return torch.stack([*frames, now], 1)
