import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcloud import InputError, ops
from pcloud.ops import reference
from tests.support import blob, clouds, moved_and_shuffled


@given(clouds(), st.integers(1, 70))
def test_equals_its_twin_and_never_repeats(points, count):
    priority = torch.rand(len(points), dtype=torch.float64)
    picks = ops.farthest_points(points, count, priority=priority)
    assert torch.equal(picks, reference.farthest_points(points, count, priority=priority))
    assert len(picks.unique()) == len(picks) == min(count, len(points))


def test_starts_farthest_from_the_centroid():
    points = torch.tensor([[4.0, 0, 0], [0, 0, 0], [10, 0, 0], [1, 0, 0]])
    assert ops.farthest_points(points, 3).tolist() == [2, 1, 0]
    assert reference.farthest_points(points, 3).tolist() == [2, 1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_picks_depend_on_neither_pose_nor_order_even_on_a_voxel_grid(seed):
    points = np.unique(np.round(blob(400, seed) * 3), axis=0)
    moved, rows = moved_and_shuffled(points, seed)
    before, after = (ops.farthest_points(torch.tensor(p).float(), 60).numpy() for p in (points, moved))
    assert np.array_equal(rows[after], before)


def test_a_short_cloud_in_a_batch_repeats_its_own_picks():
    points = torch.randn(2, 30, 3)
    picks = ops.farthest_points(points, 8, lengths=[30, 3])
    assert torch.equal(picks[0], ops.farthest_points(points[0], 8))
    assert torch.equal(picks[1], ops.farthest_points(points[1, :3], 8).repeat(3)[:8])


def test_nan_is_refused():
    with pytest.raises(InputError, match="not finite"):
        ops.farthest_points(torch.full((4, 3), torch.nan), 2)
