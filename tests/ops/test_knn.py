import subprocess
import sys

import faiss
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from pcloud import InputError, ops
from pcloud.ops import reference
from tests.support import blob, clouds, lattice, moved_and_shuffled

backends = pytest.mark.parametrize("backend", ["auto", "faiss"])


def assert_same(graph, twin):
    assert torch.equal(graph.indices, twin.indices)
    torch.testing.assert_close(graph.distances, twin.distances)
    torch.testing.assert_close(graph.weights, twin.weights)


@backends
@given(clouds(), st.sampled_from([1, 2, 7, 20, 63, 500]), st.sampled_from(["fading", "binary"]))
def test_equals_its_twin(backend, points, k, weighting):
    graph = ops.knn_graph(points, k, backend, weighting=weighting)
    assert_same(graph, reference.knn_graph(points, k, weighting=weighting))
    assert graph.indices.shape == (len(points), min(k, len(points) - 1))
    assert (graph.indices != torch.arange(len(points))[:, None]).all()


def test_weights_fade_towards_the_first_neighbour_left_out():
    graph = ops.knn_graph(torch.tensor([[0.0, 0, 0], [1, 0, 0], [2, 0, 0], [4, 0, 0]]), 2)
    assert graph.indices[0].tolist() == [1, 2]
    assert graph.weights[0].tolist() == [1 - 1 / 16, 1 - 4 / 16]
    assert graph.weights[2].tolist() == [1 - 1 / 4, 0]  # points 0 and 3 tie for the last place


@backends
def test_a_large_cloud_agrees_with_scipy_also_at_map_coordinates(backend):
    points = blob(5000)
    expected = cKDTree(points).query(points, 17)[1][:, 1:]
    for offset in ([0, 0, 0], [5e5, 6e6, 100]):
        assert np.array_equal(ops.knn_graph(torch.from_numpy(points + offset), 16, backend).indices, expected)


@backends
def test_two_small_clusters_far_apart(backend):
    points = torch.from_numpy(np.vstack([blob(200) * 1e-3, blob(200, 1) * 1e-3 + 1e3]))
    assert_same(ops.knn_graph(points, 8, backend), reference.knn_graph(points, 8))


def test_many_equal_points():
    graph = ops.knn_graph(torch.ones(100_000, 3), 4)
    assert graph.indices[0].tolist() == [1, 2, 3, 4]
    assert (graph.indices[4:] == torch.arange(4)).all()
    assert (graph.weights == 1).all() and (graph.distances == 0).all()


def test_ties_on_a_lattice_do_not_change_the_adjacency():
    points = lattice(7, 6, 5)
    moved, rows = moved_and_shuffled(points)
    before, after = (
        ops.knn_graph(torch.tensor(p).float(), 10).adjacency().toarray() for p in (points, moved)
    )
    assert before.max() > 0.4
    np.testing.assert_allclose(after, before[rows][:, rows], atol=1e-5)


@backends
def test_each_cloud_of_a_batch_equals_itself_alone(backend):
    points, lengths = torch.randn(4, 63, 3), [63, 20, 4, 1]
    for cloud, length in zip(points, lengths, strict=True):
        cloud[length:] = torch.nan
    batch = ops.knn_graph(points, 8, backend, lengths=torch.tensor(lengths))
    for item, length in enumerate(lengths):
        alone = ops.knn_graph(points[item, :length], 8)
        filled = torch.zeros(63, 8, dtype=torch.bool)
        filled[:length, : length - 1] = True
        assert torch.equal(batch.indices[item][filled], alone.indices.flatten())
        assert torch.equal(batch.weights[item][filled], alone.weights.flatten())
        assert torch.equal(batch.indices[item][~filled], (~filled).nonzero()[:, 0])
        assert not batch.weights[item][~filled].any()


@backends
def test_neighbours_of_chosen_centres_are_rows_of_the_graph(backend):
    points, centres = torch.randn(500, 3), torch.tensor([499, 3, 3, 77])
    near, graph = ops.nearest_neighbours(points, centres, 9, backend), ops.knn_graph(points, 9)
    assert torch.equal(near.indices, graph.indices[centres])
    assert torch.equal(near.weights, graph.weights[centres])
    with pytest.raises(InputError, match="outside"):
        ops.nearest_neighbours(points, torch.tensor([500]), 9)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int64])
def test_other_types_and_two_dimensions(dtype):
    points = (torch.randn(50, 2) * 20).to(dtype)
    assert_same(ops.knn_graph(points, 5), reference.knn_graph(points.float(), 5))


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (torch.tensor([[0, 0, 0], [0, torch.nan, 0]]), {}, "point 1 is not finite"),
        (torch.full((2, 5, 3), torch.inf), {}, "point 0 of cloud 0"),
        (torch.zeros(0, 3), {}, "empty"),
        (torch.zeros(3, 9), {}, r"\(N, 3\)"),
        (np.zeros((5, 3)), {}, "torch tensor"),
        (torch.zeros(5, 3), {"k": 0}, "k must be"),
        (torch.zeros(5, 3), {"backend": "annoy"}, "choose one of auto"),
        (torch.zeros(2, 5, 3), {"lengths": [5, 6]}, "lengths"),
    ],
)
def test_bad_input_is_refused(points, options, message):
    with pytest.raises(InputError, match=message):
        ops.knn_graph(points, **{"k": 2, **options})


def test_faiss_moves_its_index_to_a_card_if_it_has_one(monkeypatch):
    moved = []

    def to_card(resources, card, index):
        moved.append(faiss.IndexFlatL2(index.d))
        return moved[-1]

    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "index_cpu_to_gpu", to_card, raising=False)
    monkeypatch.setattr("pcloud.ops.faiss_search._gpu_resources", object)
    points = torch.randn(100, 3)
    assert_same(ops.knn_graph(points, 5, "faiss"), reference.knn_graph(points, 5))
    assert [index.ntotal for index in moved] == [100]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
def test_workers_forked_after_a_parallel_search_neither_hang_nor_crash():
    script = """
import torch
from pcloud import ops
torch.set_num_threads(2)
points = torch.randn(2, 2500, 3)
def work(_):
    graph = ops.knn_graph(points, 8)
    assert torch.equal(graph.indices, ops.knn_graph(points, 8, "faiss").indices)
    return ops.spectral_coordinates(graph, 3).values
expected = work(None)
loader = torch.utils.data.DataLoader(
    range(2), num_workers=2, collate_fn=work, multiprocessing_context="fork", timeout=60
)
assert [torch.allclose(values, expected) for values in loader] == [True, True]
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=180)
