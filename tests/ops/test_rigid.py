import numpy as np
import torch
from scipy.spatial.transform import Rotation

from pcloud import ops
from tests.support import blob, lattice


def test_any_steps_become_ones_that_keep_each_groups_distances():
    points, groups = torch.tensor(blob(63)), torch.arange(63) % 3
    moved = points + ops.rigid_steps(points, 5 * torch.randn(63, 3).double(), groups, 4)
    for group in range(3):
        torch.testing.assert_close(*(torch.pdist(cloud[groups == group]) for cloud in (points, moved)))


def test_a_rigid_motion_is_found_again():
    points = blob(200)
    steps = Rotation.from_rotvec([0.03, -0.05, 0.04]).apply(points) + np.array([1, 2, 3]) - points
    found = ops.rigid_steps(torch.tensor(points), torch.tensor(steps), torch.zeros(200, dtype=torch.long), 1)
    np.testing.assert_allclose(found, steps, atol=0.01)


def test_gradients_are_right_for_a_cube_a_line_and_a_point():
    points = torch.tensor(np.vstack([lattice(2, 2, 2), lattice(3, 1, 1), [[5, 5, 5]]]))
    groups, steps = torch.tensor([0] * 8 + [1] * 3 + [2]), torch.randn(12, 3).double() / 10
    assert torch.autograd.gradcheck(
        lambda given: ops.rigid_steps(points, given, groups, 3), steps.requires_grad_()
    )
