import pytest
import torch

from pcloud import InputError, ops
from pcloud.ops import reference
from pcloud.ops.grf import attend_by_gathering

F = 0.6 ** torch.arange(5.0)


def gathered(q, k, v, walks, f):
    return attend_by_gathering(q, k, v, *walks.coefficients(f), walks)


METHODS = pytest.mark.parametrize("attend", [ops.grf_attention, gathered])


def walks_of(count, **settings):
    return ops.sample_walks(ops.knn_graph(torch.rand(count, 3), 5), **settings)


def inputs(*shape, dtype=torch.float32):
    return [*torch.randn(2, *shape, 6, dtype=dtype).relu(), torch.randn(*shape, 12, dtype=dtype)]


def results(attend, parts, walks, f, probe):
    """The output, and the gradients of q, k, v and f."""
    leaves = [part.detach().requires_grad_() for part in (*parts, f)]
    out = attend(*leaves[:3], walks, leaves[3])
    return out.detach(), *torch.autograd.grad(out, leaves, probe)


@METHODS
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("shape", [(5,), (3, 5)])
@pytest.mark.parametrize("walkers", [3, 200])
def test_values_and_gradients_equal_the_twin(attend, symmetric, shape, walkers):
    parts, walks = inputs(1, 3, 63, dtype=torch.float64), walks_of(63, walkers=walkers, symmetric=symmetric)
    rest = walks, torch.rand(shape).double(), torch.randn_like(parts[2])
    torch.testing.assert_close(results(attend, parts, *rest), results(reference.grf_attention, parts, *rest))


def hubs(nodes):
    """A path, with one node joined to all of it and another to half."""
    path = torch.arange(2, nodes)
    ends = [(path[1:], path[:-1]), (0 * path, path), (0 * path[::2] + 1, path[::2])]
    return ops.Graph.from_edges(torch.cat([torch.stack(pair) for pair in ends], 1), nodes)


@METHODS
@pytest.mark.parametrize("shape", [(5,), (2, 5)])
def test_crowded_hubs_change_no_value_and_no_gradient(attend, shape):
    parts, walks = inputs(1, 2, 400, dtype=torch.float64), ops.sample_walks(hubs(400))
    assert len(walks.pattern.crowds[0].starts) == 3
    parts[0][:, :, 7] = 0
    rest = walks, torch.rand(shape).double(), torch.randn_like(parts[2])
    torch.testing.assert_close(results(attend, parts, *rest), results(reference.grf_attention, parts, *rest))


def test_the_mask_at_a_hub_has_as_many_entries_a_row_whatever_its_size():
    for nodes in (1000, 10_000):
        walks = ops.sample_walks(hubs(nodes))
        assert len(walks.pattern.columns) == len(walks.product(walks.device).pairs.columns) < 30 * nodes


def test_it_applies_the_sparse_mask_to_inputs_of_any_strides():
    (q, k, v), walks = (part.transpose(1, 2) for part in inputs(1, 50, 2)), walks_of(50)
    shares = torch.from_numpy(walks.mask(F).toarray()).float() * (q @ k.mT)
    expected = (shares @ v / shares.sum(-1, keepdim=True)).nan_to_num()
    torch.testing.assert_close(ops.grf_attention(q, k, v, walks, F.tolist()), expected)


@pytest.mark.parametrize("shape", [(5,), (2, 5)])
def test_one_graph_serves_a_whole_batch(shape):
    parts = inputs(3, 2, 20, dtype=torch.float64)
    rest = parts, walks_of(20), torch.rand(shape).double(), torch.randn_like(parts[2])
    torch.testing.assert_close(results(ops.grf_attention, *rest), results(reference.grf_attention, *rest))


@METHODS
def test_a_padded_cloud_equals_itself_alone_whatever_the_padding_holds(attend):
    points, parts, lengths = torch.rand(3, 30, 3), inputs(3, 2, 30, dtype=torch.float64), [30, 1, 11]
    probe, walks = torch.randn_like(parts[2]), ops.sample_walks(ops.knn_graph(points, 5, lengths=lengths))
    for part in parts:
        part[1, :, 1:], part[2, :, 11:] = -1, torch.nan
    *batch, by_f = results(attend, parts, walks, F, probe)
    for item, length in enumerate(lengths):
        own = (slice(item, item + 1), slice(None), slice(length))
        walks = ops.sample_walks(ops.knn_graph(points[item, :length], 5))
        *alone, share = results(attend, [part[own] for part in parts], walks, F, probe[own])
        torch.testing.assert_close([part[own] for part in batch], alone)
        assert not any(part[item, :, length:].any() for part in batch)
        by_f -= share
    assert by_f.abs().max() < 1e-4


@METHODS
def test_the_denominator_is_guarded_but_neither_small_features_nor_nan_are_hidden(attend):
    (q, k, v), walks = inputs(1, 1, 40), walks_of(40)
    q[:, :, 7] = 0
    out, by_q, *rest = results(attend, (q, k, v), walks, F, torch.ones_like(v))
    assert not out[:, :, 7].any() and not by_q[:, :, 7].any()
    assert all(part.isfinite().all() for part in (out, by_q, *rest))
    torch.testing.assert_close(attend(1e-5 * q, 1e-5 * k, v, walks, F), out)
    k[:, :, 3] = torch.nan
    assert attend(q, k, v, walks, F)[:, :, 3].isnan().all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_summed_in_float32_under_autocast_too(dtype):
    parts, walks = [(300 * part).to(dtype) for part in inputs(1, 1, 500)], walks_of(500)
    probe = torch.randn_like(parts[2])
    *expected, by_f = results(ops.grf_attention, [part.float() for part in parts], walks, F, probe.float())
    with torch.autocast("cpu", dtype):
        found = results(ops.grf_attention, parts, walks, F, probe)
    torch.testing.assert_close(found, (*(part.to(dtype) for part in expected), by_f), rtol=0, atol=0)


def test_a_large_graph_gives_the_same_bits_on_any_number_of_threads():
    graph, parts, probe = (
        ops.knn_graph(torch.rand(9000, 3), 5),
        inputs(1, 2, 9000),
        torch.randn(1, 2, 9000, 12),
    )
    threads, found = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            found.append(results(ops.grf_attention, parts, ops.sample_walks(graph), F, probe))
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(*found, rtol=0, atol=0)


def test_the_gradient_of_f_counts_every_part_of_a_large_graph():
    parts, walks, step = (
        inputs(1, 1, 9000, dtype=torch.float64),
        walks_of(9000),
        1e-6 * torch.randn(5).double(),
    )
    by_f = results(ops.grf_attention, parts, walks, F.double(), torch.ones_like(parts[2]))[-1]
    above, below = (ops.grf_attention(*parts, walks, f).sum() for f in (F + step, F - step))
    assert float(by_f @ step) == pytest.approx(float(above - below) / 2, rel=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": torch.ones(9, 6)}, r"\(B, H, N, d\)"),
        ({"k": torch.ones(2, 2, 9, 5)}, "must agree"),
        ({"k": -torch.ones(2, 2, 9, 6)}, r"k\.relu"),
        ({"v": torch.ones(2, 2, 9, 6, device="meta")}, "one device"),
        ({"walks": None}, "sample_walks"),
        ({"walks": (8, 3)}, "does not fit"),
        ({"walks": (3, 9, 3)}, "does not fit"),
        ({"f": F[:4]}, r"\(5,\)"),
        ({"f": -F}, "negative"),
        ({"f": F.expand(3, 5)}, "2 heads"),
    ],
)
def test_bad_input_is_refused(change, message):
    arguments = dict(zip("qkv", inputs(2, 2, 9), strict=True)) | {"walks": (9, 3), "f": F} | change
    if arguments["walks"]:
        arguments["walks"] = ops.sample_walks(ops.knn_graph(torch.rand(arguments["walks"]), 3))
    with pytest.raises(InputError, match=message):
        ops.grf_attention(**arguments)
