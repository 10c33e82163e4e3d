import numpy as np
import pytest

from pcloud.dynamics.baselines import interpolation, touch_rule
from tests.support import lattice

BLOCK = 0.005 * (lattice(5, 5, 5) - 2)
LEFT, RIGHT = [-0.013, 0, 0], [0.013, 0, 0]


@pytest.mark.parametrize(
    ("fingers", "step", "expected"),
    [
        ([LEFT, RIGHT], [1, 0, 2], [1, 0, 2]),  # gripped
        ([LEFT], [1, 1, 2], [1, 1, 0]),  # pushed
        ([LEFT], [-1, 0, 0], [0, 0, 0]),  # left behind
        ([[-0.02, 0, 0]], [1, 0, 0], [0, 0, 0]),  # not touched yet
        (np.zeros((0, 3)), [1, 0, 0], [0, 0, 0]),
    ],
)
@pytest.mark.parametrize("order", [[0, 1, 2], [0, 2, 1]])
def test_a_touched_block_moves_and_another_stays(fingers, step, expected, order):
    free = np.vstack([BLOCK, BLOCK + np.array([0, 0.04, 0])])[:, order]
    driven = np.stack([fingers, fingers + 0.001 * np.array(step)])[..., order]
    (after,) = touch_rule(free, driven, 0.006, up=order.index(2))
    shifts = np.repeat([expected, [0, 0, 0]], len(BLOCK), 0)[:, order]
    np.testing.assert_allclose(1000 * (after - free), shifts, atol=1e-9)


def test_a_straight_rope_follows_its_ends_linearly():
    along = np.linspace(0.1, 0.9, 9)
    ends = np.array([[[0.0, 0], [1, 0]], [[0, 0], [1, 0.5]]])
    (after,) = interpolation(np.column_stack([along, 0 * along]), ends)
    np.testing.assert_allclose(after, np.column_stack([along, 0.5 * along]))
