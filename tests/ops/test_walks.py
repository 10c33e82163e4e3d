import numpy as np
import pytest
import torch

from pcloud import InputError, ops
from pcloud.ops import reference

F = torch.tensor([1.0, 0.8, 0.5, 0.3, 0.1], dtype=torch.float64)
FORMS = pytest.mark.parametrize("symmetric", [True, False])


def sheet(count):
    return ops.knn_graph(torch.rand(count, 3) * torch.tensor([1, 1, 0]), 6)


def awkward():
    """Uneven degrees, two pieces, a self-loop, node 7 with an edge of weight 0, and node 8 with none."""
    edges = torch.tensor([[0, 0, 0, 1, 3, 5, 2, 7], [1, 2, 3, 2, 4, 6, 2, 0]])
    return ops.Graph.from_edges(edges, 9, torch.tensor([1, 0.2, 3, 0.5, 1, 2, 9, 0]))


def error(graph, f=F, **settings):
    exact = reference.exact_mask(graph, f).numpy()
    return np.linalg.norm(ops.sample_walks(graph, **settings).mask(f) - exact) / np.linalg.norm(exact)


@FORMS
@pytest.mark.parametrize("p_halt", [0, 0.4])
def test_many_walkers_give_the_exact_mask(symmetric, p_halt):
    mask = ops.sample_walks(awkward(), 100_000, p_halt, symmetric=symmetric).mask(F).toarray()
    np.testing.assert_allclose(mask, reference.exact_mask(awkward(), F), rtol=0.07)
    assert (mask[7:] == np.eye(9)[7:]).all()


@FORMS
def test_two_walkers_are_unbiased_on_the_diagonal_too(symmetric):
    """One set of walks times itself would double the diagonal."""
    triangle, copies = torch.tensor([[0, 1, 2], [1, 2, 0]]), 20_000
    edges = (triangle[..., None] + 3 * torch.arange(copies)).flatten(1)
    mask = ops.sample_walks(ops.Graph.from_edges(edges, 3 * copies), 2, symmetric=symmetric).mask(F)
    exact = reference.exact_mask(ops.Graph.from_edges(triangle, 3), F).numpy()
    assert mask.diagonal().mean() == pytest.approx(exact[0, 0], rel=0.02)
    assert mask.diagonal(1)[::3].mean() == pytest.approx(exact[0, 1], rel=0.03)


@FORMS
def test_the_error_falls_as_the_root_of_the_walkers(symmetric):
    graph = sheet(300)
    few, many = (error(graph, walkers=walkers, symmetric=symmetric) for walkers in (64, 1024))
    assert 3.5 < few / many < 4.6


@FORMS
def test_entries_per_row_do_not_depend_on_the_nodes(symmetric):
    few, many = (ops.sample_walks(sheet(n), symmetric=symmetric).mask(F).nnz / n for n in (1000, 20_000))
    assert many == pytest.approx(few, rel=0.06) and many < 25


def test_a_seed_fixes_the_walks_whatever_the_rest_of_the_batch():
    points, lengths = torch.rand(3, 40, 3), [40, 1, 23]
    batch = ops.sample_walks(ops.knn_graph(points, 5, lengths=lengths), seed=3)
    for item, length in enumerate(lengths):
        graph = ops.knn_graph(points[item, :length], 5)
        assert (batch.mask(F, item) != ops.sample_walks(graph, seed=3).mask(F)).nnz == 0
    assert (batch.mask(F, 2) != ops.sample_walks(graph, seed=4).mask(F)).nnz > 100


def test_walks_of_no_steps_give_the_identity():
    assert (ops.sample_walks(awkward(), max_length=0).mask([2]).toarray() == 4 * np.eye(9)).all()


@FORMS
def test_a_suggestion_keeps_its_promise_on_a_larger_graph_without_waste(symmetric):
    budget = ops.suggest_walks(sheet(300), F[:3], error=0.25, entries=45, symmetric=symmetric)
    graph, settings = (
        sheet(600),
        {"p_halt": budget.p_halt, "max_length": 2, "seed": 99, "symmetric": symmetric},
    )
    found = error(graph, F[:3], walkers=budget.walkers, **settings)
    entries = ops.sample_walks(graph, budget.walkers, **settings).mask(F[:3]).nnz / 600
    assert found <= 0.25 < error(graph, F[:3], walkers=budget.walkers // 2, **settings) and entries <= 45
    assert (budget.error, budget.entries) == pytest.approx((found, entries), rel=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: ops.sample_walks(torch.rand(5, 3)), "knn_graph"),
        (lambda graph: ops.sample_walks(graph, walkers=0), "walkers"),
        (lambda graph: ops.sample_walks(graph, p_halt=1), "p_halt"),
        (lambda graph: ops.sample_walks(graph, p_halt=float("nan")), "p_halt"),
        (lambda graph: ops.sample_walks(graph, max_length=1.5), "max_length"),
        (lambda graph: ops.sample_walks(graph, seed=None), "seed"),
        (lambda graph: ops.sample_walks(graph).mask(F[:3]), r"\(5,\)"),
        (lambda graph: ops.sample_walks(graph).mask(F, item=1), "item"),
        (lambda graph: ops.suggest_walks(graph, F, error=0), "above 0"),
        (lambda graph: ops.suggest_walks(graph, 0 * F, error=0.1), "all zero"),
        (lambda graph: ops.suggest_walks(graph, F, error=0.01, entries=2), "more entries"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(awkward())
