import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcloud import InputError, ops
from pcloud.ops import reference


def problem(count, edges, channels, width, seed, dtype=torch.float32, size=1.0):
    generator = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(shape, generator=generator, dtype=dtype)

    index = torch.randint(count, (2, edges), generator=generator)
    links = ops.Edges.from_list(index, count, normal(edges, channels), normal(edges).abs())
    return (
        (size * normal(count, 3, width)).requires_grad_(),
        links,
        normal(2, channels, width).requires_grad_(),
    )


def assert_same(function, twin, arguments, leaves, tolerance=1e-4):
    results = [method(*arguments) for method in (function, twin)]
    outer = torch.randn(results[0].shape, generator=torch.Generator().manual_seed(0))
    found, wanted = ([result, *torch.autograd.grad((result * outer).sum(), leaves)] for result in results)
    torch.testing.assert_close(found, wanted, atol=tolerance, rtol=tolerance)


@given(
    st.integers(1, 63),
    st.integers(0, 300),
    st.integers(0, 5),
    st.sampled_from([7, 16, 48]),
    st.integers(0, 99),
    st.sampled_from([torch.float32, torch.float64]),
)
def test_values_and_gradients_match_the_twin(count, edges, channels, width, seed, dtype):
    nodes, links, weights = problem(count, edges, channels, width, seed, dtype)
    assert_same(ops.gated_mean, reference.gated_mean, (nodes, links, weights), (nodes, weights))


def test_a_graph_large_enough_for_several_threads_matches_the_twin():
    nodes, links, weights = problem(2100, 6000, 4, 32, 0)
    assert_same(ops.gated_mean, reference.gated_mean, (nodes, links, weights), (nodes, weights), 1e-3)


def test_gates_far_open_or_shut_are_finite_and_right():
    nodes, links, weights = problem(20, 90, 2, 16, 1, size=300.0)
    torch.testing.assert_close(
        ops.gated_mean(nodes, links, weights),
        reference.gated_mean(nodes, links, weights),
        atol=0.02,
        rtol=1e-3,
    )


def test_edge_features_get_a_gradient_when_they_need_one():
    nodes, links, weights = problem(20, 90, 3, 16, 2)
    assert_same(
        ops.gated_mean, reference.gated_mean, (nodes, links, weights), [links.features.requires_grad_()]
    )


def test_nan_reaches_the_output():
    nodes, links, weights = problem(5, 40, 1, 16, 3)
    nodes.data[:, 0] = torch.nan
    assert ops.gated_mean(nodes, links, weights).isnan().all()


def test_messages_go_from_the_first_row_of_the_list_to_the_second():
    nodes = torch.zeros(3, 3, 16)
    nodes[:, 2] = torch.tensor([5.0, 7.0, 9.0])[:, None]
    heard = ops.gated_mean(nodes, ops.Edges.from_list(torch.tensor([[0], [2]]), 3), torch.zeros(2, 0, 16))
    assert heard[:, 0].tolist() == pytest.approx([0, 0, 5], abs=0.02)


def test_joined_graphs_do_not_hear_each_other():
    (first, left, weights), (second, right, _) = problem(9, 30, 2, 16, 4), problem(4, 11, 2, 16, 5)
    together = ops.gated_mean(torch.cat([first, second]), ops.Edges.join([left, right]), weights)
    apart = [ops.gated_mean(first, left, weights), ops.gated_mean(second, right, weights)]
    assert torch.equal(together, torch.cat(apart))


def test_shapes_that_do_not_fit_are_refused():
    nodes, links, weights = problem(9, 30, 2, 16, 4)
    with pytest.raises(InputError, match="of 9 nodes"):
        ops.gated_mean(nodes[:5], links, weights)
    with pytest.raises(InputError, match="2 features"):
        ops.gated_mean(nodes, links, weights[:, :1])
    with pytest.raises(InputError, match="outside 0 to 1"):
        ops.Edges.from_list(torch.tensor([[0], [2]]), 2)
    with pytest.raises(InputError, match=r"must be \(1, channels\)"):
        ops.Edges.from_list(torch.tensor([[0], [1]]), 2, torch.zeros(2, 3))


@given(st.integers(1, 20), st.integers(0, 63), st.integers(1, 40), st.integers(0, 99))
def test_the_maximum_over_groups_matches_its_twin(count, more, width, seed):
    generator = torch.Generator().manual_seed(seed)
    groups = torch.cat([torch.randint(count, (more,), generator=generator), torch.arange(count)])
    features = torch.randn(len(groups), width, generator=generator, requires_grad=True)
    assert_same(ops.max_over_groups, reference.max_over_groups, (features, groups, count), [features], 0)


def test_a_group_out_of_range_is_refused():
    with pytest.raises(InputError, match="outside 0 to 1"):
        ops.max_over_groups(torch.zeros(2, 3), torch.tensor([0, 2]), 2)
