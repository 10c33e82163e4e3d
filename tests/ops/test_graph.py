import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcloud import InputError, ops
from pcloud.ops import reference


@given(st.integers(1, 30), st.integers(0, 200))
def test_adjacency_equals_its_twin_with_repeats_loops_and_zeros(count, edges):
    graph = ops.Graph.from_edges(torch.randint(count, (2, edges)), count, torch.randn(edges).relu())
    adjacency = graph.adjacency()
    assert np.array_equal(adjacency.toarray(), reference.dense_adjacency(graph))
    assert adjacency.nnz == np.count_nonzero(adjacency.toarray())


@pytest.mark.parametrize(
    ("edges", "weights", "message"),
    [
        ([[0], [3]], None, "outside 0 to 2"),
        ([[0], [-1]], None, "outside 0 to 2"),
        ([[0, 1, 2]], None, r"\(2, edges\)"),
        ([[0.5], [1.0]], None, "whole numbers"),
        ([[0], [1]], [-1.0], "not negative"),
        ([[0], [1]], [1.0, 2.0], "one per edge"),
    ],
)
def test_bad_edges_are_refused(edges, weights, message):
    with pytest.raises(InputError, match=message):
        ops.Graph.from_edges(torch.tensor(edges), 3, weights)
