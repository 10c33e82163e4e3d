"""From the network's last outputs to each free particle's step. Outputs of zero keep its velocity."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from pcloud import ops
from pcloud.dynamics.geometry import Frame, Motion
from pcloud.dynamics.geometry.features import Features
from pcloud.dynamics.geometry.fields import turned

Steps = Float[Tensor, "free 3"]
Column = Float[Tensor, "free 1"]


def moving(logits: Tensor) -> Column:
    """The share of its step that a particle takes, from the first logit."""
    return (3 * logits[:, :1] + 1).sigmoid()


def accelerated_steps(outputs: Tensor, found: Features, motion: Motion) -> tuple[Steps, Tensor]:
    """From an acceleration, and shares of the robot's step and of past ones. Two logits are left over."""
    change, follow, keep, logits = outputs.tensor_split([3, 4, -2], 1)
    slip = (found.pushes - found.velocities) * min(1.0, motion.acceleration / motion.speed)
    steps = found.velocities + motion.acceleration * change + follow * slip
    return steps + (keep.tanh()[..., None] * found.changes).sum(1), logits


def cluster_steps(
    steps: Steps, logits: Tensor, here: Tensor, frame: Frame, motion: Motion, resting: bool
) -> tuple[Steps, Column]:
    """The steps as rigid as the second logit makes each cluster, and that rigidity."""
    clusters = _clusters(frame)
    shared = ops.mean_over_groups(logits, clusters, frame.cluster_count).index_select(0, clusters)
    rigidity = (3 * shared[:, 1:]).sigmoid()
    steps = steps * moving(logits.lerp(shared, rigidity)) if resting else steps
    rigid = ops.rigid_steps(here / motion.gap, steps / motion.gap, clusters, frame.cluster_count) * motion.gap
    return steps.lerp(rigid, rigidity), rigidity


def steered_steps(outputs: Tensor, found: Features, motion: Motion) -> tuple[Steps, Tensor]:
    """From a change in each particle's own frame, and shares of its velocity and of the robot's step.

    The first output, and any after those, are left over as logits.
    """
    assert found.headings is not None
    logit, change, keep, follow, more = outputs.T.contiguous().tensor_split([1, 4, 5, 6])
    steps = (1 + keep / 2) * found.velocities.T + follow / 2 * found.pushes.T + motion.speed / 4 * change
    return turned(steps, -found.headings).T, torch.cat([logit + 2 / 3, more]).T


def fall_share(logits: Column, rigidity: Column | None, frame: Frame) -> Column:
    """A fall is many typical accelerations, which a linear output would reach only slowly."""
    return (3 * _shared(logits, ops.mean_over_groups, rigidity, frame) - 7).sigmoid()


def landed(
    steps: Steps, fall: Column, heights: Column, up: int, rigidity: Column | None, frame: Frame
) -> Steps:
    """The steps with a fall, which the ground stops. A rigid cluster stops as one."""
    sunk = (fall - steps[:, up, None] - heights.clamp(min=0)).clamp(min=0)
    return steps + pad(_shared(sunk, ops.max_over_groups, rigidity, frame) - fall, (up, 2 - up))


def _clusters(frame: Frame) -> Tensor:
    return frame.clusters[frame.slots[: frame.free]]


def _shared(
    values: Column, pool: Callable[[Tensor, Tensor, int], Tensor], rigidity: Column | None, frame: Frame
) -> Column:
    if rigidity is None:
        return values
    clusters = _clusters(frame)
    return values.lerp(pool(values, clusters, frame.cluster_count).index_select(0, clusters), rigidity)
