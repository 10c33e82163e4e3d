"""Where the robot touches each token and each cluster. A voxel's mean would blur a grasp's millimetres."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.linalg import cross

from pcloud.dynamics.geometry.fields import turned
from pcloud.dynamics.geometry.frame import Frame
from pcloud.dynamics.geometry.settings import Motion
from pcloud.ops import max_over_groups, mean_over_groups

CONTACT_CHANNELS = 42
TOUCH = 0.2  # in gaps between tokens: the distance at which a contact counts half


def cluster_headings(
    offsets: Float[Tensor, "3 free"],
    felt: Bool[Tensor, "1 free"],
    pushes: Float[Tensor, "3 free"],
    steps: Float[Tensor, "3 members"],
    frame: Frame,
    motion: Motion,
    steady: bool,
) -> Float[Tensor, " slots"]:
    """Each token's: where the robot near a free cluster heads, and where a driven token itself does.

    `offsets` lead to the nearest driven particles, in gaps. With `steady`, the headings have no gradient.
    """
    with torch.set_grad_enabled(torch.is_grad_enabled() and not steady):
        pulls = felt * pushes[:2] / (TOUCH**2 + offsets.square().sum(0))
        clusters = frame.clusters[frame.slots[: frame.free]]
        ways = mean_over_groups(pulls.T, clusters, frame.cluster_count).index_select(0, frame.clusters)
        ways = ways + mean_over_groups(steps[:2, frame.free :].T, frame.slots[frame.free :], len(ways))
        return torch.atan2(ways[:, 1], ways[:, 0] + 1e-4 * motion.speed)


def contact_features(
    here: Float[Tensor, "3 free"],
    offsets: Float[Tensor, "2 3 free"],
    felt: Bool[Tensor, "1 free"],
    relative: Float[Tensor, "3 free"],
    headings: Float[Tensor, " free"],
    frame: Frame,
    motion: Motion,
) -> Float[Tensor, "slots 42"]:
    """For a token and then for its cluster: the closest contact, and means over the contacts.

    `offsets` lead to the nearest driven and static particles, and `relative` is the former's coming step
    against the particle's own. Both are in the frames of the `headings`.
    """
    slots = frame.slots[: frame.free]
    clusters = frame.clusters[slots]
    middles = mean_over_groups(here.T, clusters, frame.cluster_count).index_select(0, clusters)
    arms = turned(here - middles.T, headings) / motion.gap
    towards, drop = offsets / motion.gap
    gaps = torch.stack([towards, towards + relative / motion.gap]).square().sum(1) / TOUCH**2
    nearness = felt * (1 + gaps).rsqrt()
    normals = towards / (towards.square().sum(0) + 0.01 * TOUCH**2).sqrt()
    slips = (relative / motion.speed).tanh()
    # The least height tells what lies on the ground, and the extents whether it is tall or long.
    extremes = torch.cat([2 * nearness, 2 * (4 * drop[2:]).tanh(), arms.abs().tanh()]).T
    weights = nearness.square().square().sum(0, keepdim=True) + 1e-4
    pressed = (normals * slips).sum(0, keepdim=True)
    means = weights * torch.cat(
        [
            torch.ones_like(pressed),
            normals,
            slips,
            pressed,
            arms.tanh(),
            cross(arms, slips, dim=0).tanh(),
            normals[2:].abs(),
        ]
    )
    found = []
    for groups, count in ((slots, len(frame.clusters)), (clusters, frame.cluster_count)):
        total, sums = mean_over_groups(means.T, groups, count).split([1, len(means) - 1], 1)
        most = max_over_groups(extremes, groups, count).nan_to_num(neginf=0)
        found.append(torch.cat([most, 2 * sums / (total + 1e-3), (total + 1e-4).log() / 4 + 1], 1))
    return torch.cat([found[0], found[1].index_select(0, frame.clusters)], 1)
