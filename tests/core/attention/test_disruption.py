import numpy as np
import pytest
import torch

from pcloud import InputError, ops
from pcloud.core.attention import GRADES, disrupt, disrupt_edges

N = 40
ONE_WAY = torch.tensor([(node, (node + step) % N) for node in range(N) for step in (1, 3)]).T
EDGES = torch.cat([ONE_WAY, ONE_WAY.flip(0)], 1)


def matrix(edges):
    return ops.Graph.from_edges(edges, N).adjacency().toarray()


@pytest.mark.parametrize("grade", GRADES)
def test_a_grade_is_seeded_and_keeps_the_graph_simple_and_undirected(grade):
    given = torch.cat([EDGES, torch.tensor([[5], [5]])], 1)
    moved = disrupt_edges(given, N, grade, 1)
    assert moved.equal(disrupt_edges(given, N, grade, 1)) and not moved.equal(disrupt_edges(given, N, grade))
    assert moved[:, :80].equal(moved[:, 80:160].flip(0)) and moved[:, -1].tolist() == [5, 5]
    assert matrix(moved).sum() == 160 and given[:, :160].equal(EDGES)


def test_two_nodes_swap_their_lists():
    moved = disrupt_edges(EDGES, N, "swap")
    one, other = EDGES[moved != EDGES].unique().tolist()
    order = np.arange(N)
    order[[one, other]] = other, one
    assert (matrix(moved) == matrix(EDGES)[np.ix_(order, order)]).all()


def test_a_swap_passes_over_nodes_with_the_same_list():
    star = torch.tensor([[0, 0, 0], [1, 2, 3]])
    assert all(disrupt_edges(star, 4, "swap", seed)[0, 0] != 0 for seed in range(10))


def test_an_exchange_moves_half_the_edges_and_keeps_the_degrees():
    moved = matrix(disrupt_edges(EDGES, N, "exchange"))
    assert (moved * matrix(EDGES)).sum() == 80 and (moved.sum(0) == 4).all()


def test_a_shuffle_renames_the_nodes():
    names = torch.stack([EDGES.flatten(), disrupt_edges(EDGES, N, "shuffle").flatten()]).unique(dim=1)
    assert sorted(names[1].tolist()) == list(range(N)) and (names[0] != names[1]).sum() > 30


def test_substitutes_were_no_neighbours():
    moved = disrupt_edges(EDGES, N, "substitute")
    assert not (matrix(moved) * matrix(EDGES)).any() and ((moved == EDGES).sum(0) == 1).all()


@pytest.mark.parametrize("grade", GRADES)
def test_weights_follow_and_graphs_without_room_stay(grade):
    weights = torch.rand(80) + 0.1
    moved = disrupt(ops.Graph.from_edges(ONE_WAY, N, weights), grade, 3).adjacency().toarray()
    assert moved[*disrupt_edges(ONE_WAY, N, grade, 3)] == pytest.approx(weights.numpy())
    for count in (1, 2, 5):
        complete = ops.Graph.from_edges(torch.triu_indices(count, count, 1), count)
        assert (disrupt(complete, grade).adjacency().toarray() == 1 - np.eye(count)).all()


def test_refusals():
    with pytest.raises(InputError, match="choose one of swap"):
        disrupt_edges(EDGES, N, "worst")
    with pytest.raises(InputError, match="one graph at a time"):
        disrupt(ops.knn_graph(torch.rand(2, 9, 3), 3), "swap")
