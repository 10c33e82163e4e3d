import numpy as np
import pytest
import torch

from pcloud import InputError, ops
from pcloud.ops import reference
from tests.support import blob, lattice


@pytest.mark.parametrize(
    "points",
    [blob(300), blob(300) + 6e6, blob(3), blob(1), lattice(9, 9, 1), lattice(30, 1, 1), np.ones((9, 3))],
)
def test_planes_equal_their_twin_alone_and_in_a_padded_batch(points):
    points = torch.from_numpy(points)
    graph = ops.knn_graph(points, 10)
    expected = reference.tangent_planes(points, graph)
    torch.testing.assert_close(ops.tangent_planes(points, graph), expected)

    batch = torch.randn(2, 320, 3, dtype=torch.float64)
    batch[1, : len(points)] = points
    planes = ops.tangent_planes(batch, ops.knn_graph(batch, 10, lengths=torch.tensor([320, len(points)])))
    torch.testing.assert_close(planes[1, : len(points)], expected)
    assert not planes[1, len(points) :].any()


def test_a_graph_of_other_points_is_refused():
    with pytest.raises(InputError, match="the graph is of"):
        ops.tangent_planes(torch.randn(5, 3), ops.knn_graph(torch.randn(50, 3), 4))


def test_the_unit_of_length_changes_nothing():
    points = torch.rand(200, 3, dtype=torch.float64) * torch.tensor([1, 1, 0.05])
    graph = ops.knn_graph(points, 8)
    for scale in (1e-30, 1e-4, 1e30):
        torch.testing.assert_close(
            ops.tangent_planes(scale * points, graph), ops.tangent_planes(points, graph)
        )
