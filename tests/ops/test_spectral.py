import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import laplacian

from pcloud import ops
from pcloud.ops import eigensolver, reference
from pcloud.ops.hub_laplacian import HubLaplacian, laplacian_of
from tests.support import blob, clouds, lattice, moved_and_shuffled


def path(count):
    return ops.Graph.from_edges(torch.stack([torch.arange(count - 1), torch.arange(1, count)]), count)


def assert_solved(graph, m, normalised=False):
    """Values equal a dense solve's, and the vectors are orthogonal eigenvectors with the right signs."""
    values, vectors = (part.double() for part in ops.spectral_coordinates(graph, m, normalised=normalised))
    expected = reference.spectral_coordinates(graph, m, normalised=normalised).values.double()
    torch.testing.assert_close(values, expected, rtol=2e-4, atol=1e-11)
    gram = vectors.T @ vectors / len(vectors)
    torch.testing.assert_close(gram, (expected > 0).double().diag(), rtol=0, atol=1e-4)
    misfit = laplacian(graph.adjacency(), normed=normalised) @ vectors.numpy() - (vectors * values).numpy()
    assert np.sqrt(np.mean(misfit**2)) < 1e-3
    assert (vectors.pow(3).mean(0) > -1e-5).all()


@given(clouds(), st.sampled_from([1, 3, 8, 20]), st.sampled_from([1, 10, 13, 30]), st.booleans())
def test_solves_any_cloud(points, k, m, normalised):
    assert_solved(ops.knn_graph(points, k), m, normalised)


@pytest.mark.parametrize(
    ("points", "k"),
    [
        (lattice(700, 1, 1), 4),
        (lattice(26, 26, 1), 8),
        (lattice(9, 9, 9), 20),
        (lattice(8, 8, 8), 3),  # ties leave the inner points without edges
        (np.vstack([blob(30) + 100 * piece for piece in range(25)]), 6),  # each value 25 times over
        (np.ones((400, 3)), 20),
    ],
    ids=["line", "plane", "cube", "isolated", "equal pieces", "one place"],
)
def test_solves_degenerate_clouds_the_same_way_every_time(points, k):
    graph = ops.knn_graph(torch.from_numpy(points), k)
    assert_solved(graph, 10)
    assert torch.equal(
        ops.spectral_coordinates(graph, 10).vectors, ops.spectral_coordinates(graph, 10).vectors
    )


def test_solves_pieces_that_barely_touch():
    edges = torch.cat([torch.randint(200, (2, 1500)) + 200 * piece for piece in range(3)], 1)
    edges = torch.cat([edges, torch.tensor([[0, 200], [200, 400]])], 1)
    weights = torch.cat([torch.ones(4500), torch.tensor([1e-5, 1e-7])]).double()
    graph = ops.Graph.from_edges(edges, 600, weights)
    assert ops.spectral_coordinates(graph, 10).values[0] < 1e-8
    assert_solved(graph, 10)


@pytest.mark.parametrize("signs", ["cubes", "soft"])
def test_vectors_equal_the_twins(signs):
    graph = ops.knn_graph(torch.from_numpy(blob(500)), 20)
    fast, plain = (home.spectral_coordinates(graph, 10, signs=signs).vectors for home in (ops, reference))
    torch.testing.assert_close(fast, plain, rtol=0, atol=1e-3)


@pytest.mark.parametrize("count", [20, 300, 20_000])
def test_a_path_has_the_known_values_and_a_monotone_first_coordinate(count):
    values, vectors = ops.spectral_coordinates(path(count), 5)
    np.testing.assert_allclose(values, 2 - 2 * np.cos(np.pi * np.arange(1, 6) / count), rtol=1e-4)
    assert vectors[:: count // 20, 0].diff().sign().unique().numel() == 1


@pytest.mark.parametrize("voxels", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_coordinates_survive_a_rigid_motion_and_a_shuffle(seed, voxels):
    points = np.unique(np.round(blob(900, seed) * 4), axis=0) if voxels else blob(900, seed)
    moved, rows = moved_and_shuffled(points, seed)
    before, after = (
        ops.spectral_coordinates(ops.knn_graph(torch.tensor(p).float(), 20), 10) for p in (points, moved)
    )
    torch.testing.assert_close(after.vectors, before.vectors[rows], rtol=0, atol=2e-3)


def test_soft_signs_remove_what_symmetry_leaves_ambiguous():
    points = lattice(12, 12, 3)
    moved, rows = moved_and_shuffled(points)

    def change(signs):
        graphs = (ops.knn_graph(torch.from_numpy(p), 20) for p in (points, moved))
        before, after = (ops.spectral_coordinates(graph, 10, signs=signs).vectors for graph in graphs)
        return (after - before[rows]).abs().max()

    assert change("soft") < 1e-3 and change("cubes") > 0.5


def test_each_cloud_of_a_batch_equals_itself_alone():
    points, lengths = torch.randn(4, 200, 3), [200, 90, 4, 1]
    batch = ops.spectral_coordinates(ops.knn_graph(points, 8, lengths=lengths), 6)
    for item, length in enumerate(lengths):
        alone = ops.spectral_coordinates(ops.knn_graph(points[item, :length], 8), 6)
        torch.testing.assert_close(batch.values[item], alone.values)
        torch.testing.assert_close(batch.vectors[item, :length], alone.vectors)
        assert not batch.vectors[item, length:].any()
    assert (batch.values[2] > 0).tolist() == [True] * 3 + [False] * 3


def test_real_shapes_agree_with_a_dense_solve(real_data):
    with h5py.File(real_data / "modelnet40" / "ply_data_train0.h5") as shard:
        graph = ops.knn_graph(torch.from_numpy(shard["data"][:12]), 20)
    for item, values in enumerate(ops.spectral_coordinates(graph, 10).values):
        exact = np.linalg.eigvalsh(laplacian(graph.adjacency(item)).toarray())
        np.testing.assert_allclose(values, exact[exact > 1e-11][:10], rtol=2e-4)


def with_hubs(graph, *shares):
    """Each hub is joined to that share of the nodes."""
    sources, targets, weights = graph.links()
    count = graph.counts[0]
    edges = [torch.stack([sources, targets])]
    for number, share in enumerate(shares):
        joined = torch.randperm(count)[: int(share * count)]
        edges.append(torch.stack([0 * joined + count + number, joined]))
    edges = torch.cat(edges, 1)
    return ops.Graph.from_edges(
        edges, count + len(shares), torch.cat([weights, torch.ones(edges.shape[1] - len(weights))])
    )


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("shares", [(1,), (0.5,), (1, 1, 0.4)])
@pytest.mark.parametrize("kind", ["none", "path", "surface", "random", "pieces"])
def test_solves_graphs_with_hubs(kind, shares, normalised):
    graph = {
        "none": ops.Graph.from_edges(torch.zeros(2, 0), 500),
        "path": path(500),
        "surface": ops.knn_graph(torch.from_numpy(blob(500)), 6),
        "random": ops.Graph.from_edges(torch.randint(500, (2, 800)), 500),
        "pieces": ops.knn_graph(torch.rand(500, 3) + 9 * (torch.arange(500) % 3)[:, None], 6),
    }[kind]
    graph = with_hubs(graph, *shares)
    assert isinstance(laplacian_of(graph.adjacency(), normalised), HubLaplacian)
    assert_solved(graph, 10, normalised)


def test_finds_the_low_modes_between_stars_that_are_joined():
    leaves = torch.arange(3, 900)
    edges = torch.cat([torch.stack([leaves % 3, leaves]), torch.tensor([[3, 4], [4, 5]])], 1)
    assert_solved(ops.Graph.from_edges(edges, 900), 6)


@pytest.fixture
def multigrid_results(monkeypatch):
    """Small graphs take the route of large ones, and this lists what it gave."""
    results = []
    solve = eigensolver._by_multigrid
    for name in ("LARGE", "LARGE_WITH_HUBS", "CHAIN"):
        monkeypatch.setattr(eigensolver, name, 0)
    monkeypatch.setattr("pcloud.ops.multigrid.COARSEST", 20)
    monkeypatch.setattr("pcloud.ops.lobpcg.ROWS", 256)
    monkeypatch.setattr(
        eigensolver, "_by_multigrid", lambda *args: results.append(solve(*args)) or results[-1]
    )
    return results


def sheet(count=700):
    return torch.rand(count, 2)


LARGE_KINDS = {
    "surface": lambda: ops.knn_graph(sheet(), 10),
    "repeated values": lambda: ops.knn_graph(torch.from_numpy(lattice(26, 26, 1)), 8),
    "pieces": lambda: ops.knn_graph(sheet() + 9 * (torch.arange(700) % 3)[:, None], 8),
    "virtual node": lambda: with_hubs(ops.knn_graph(sheet(), 10), 1),
    "random, in pieces": lambda: with_hubs(ops.Graph.from_edges(torch.randint(700, (2, 1200)), 700), 1),
}


@pytest.mark.parametrize(
    ("kind", "m", "normalised"),
    [*((kind, 10, False) for kind in LARGE_KINDS), ("surface", 10, True), ("surface", 20, False)],
)
def test_multigrid_equals_a_dense_solve(multigrid_results, monkeypatch, kind, m, normalised):
    monkeypatch.setattr(eigensolver, "MOST_CYCLES", 25)
    assert_solved(LARGE_KINDS[kind](), m, normalised)
    assert multigrid_results[0] is not None


def test_what_multigrid_leaves_unsolved_is_solved_otherwise(multigrid_results, monkeypatch):
    assert_solved(with_hubs(ops.knn_graph(sheet(), 10), 0.5), 10)
    monkeypatch.setattr(eigensolver, "MOST_CYCLES", 2)
    assert_solved(ops.knn_graph(sheet(), 10), 10)
    assert multigrid_results == [None, None]


@pytest.mark.usefixtures("multigrid_results")
@pytest.mark.parametrize("link", [1e-3, 1e-7])
def test_multigrid_misses_no_mode_between_pieces_that_barely_touch(link):
    sources, targets, weights = ops.knn_graph(torch.cat([sheet(350), sheet(350) + 9]), 10).links()
    edges = torch.cat([torch.stack([sources, targets]), torch.tensor([[0], [699]])], 1)
    assert_solved(ops.Graph.from_edges(edges, 700, torch.cat([weights, torch.tensor([link])])), 10)


def test_a_hub_does_not_scatter_neighbours():
    order = torch.randperm(500)
    chain = ops.Graph.from_edges(torch.stack([order[1:], order[:-1]]), 500)
    assert laplacian_of(with_hubs(chain, 1).adjacency(), False).bandwidth() <= 2
