import importlib
import sys

import pytest
import torch
from einops import rearrange
from hypothesis import given
from hypothesis import strategies as st

from pcloud import InputError, ops
from pcloud.ops import reference
from pcloud.ops.kernels import sieve
from pcloud.ops.kmip import attend_by_gathering
from pcloud.ops.top_keys import check_search, search_on_device


def attend_in_torch(q, k, v, top_k, *, lengths=None, mask=None, scale=None):
    """The route of other devices, run on the CPU."""
    real = check_search(q, k, top_k, lengths, mask)
    return attend_by_gathering(q, k, v, top_k, real, scale or q.shape[-1] ** -0.5)


def search_in_torch(q, k, top_k, *, lengths=None, mask=None):
    indices, scores = search_on_device(q, k, top_k, check_search(q, k, top_k, lengths, mask))
    return ops.TopKeys(indices.long(), scores)


attentions = pytest.mark.parametrize("attend", [ops.kmip_attention, attend_in_torch])
searches = pytest.mark.parametrize("search", [ops.top_keys, search_in_torch])

SCENES = {
    "gaussian": lambda q, k: (q, k),
    "equal norms": lambda q, k: (q, k / k.norm(dim=-1, keepdim=True)),
    "very different norms": lambda q, k: tuple(x * (8 * torch.randn_like(x[..., :1])).exp() for x in (q, k)),
    "negative scores": lambda q, k: (-q.abs(), k.abs() + 1),
    "zero queries": lambda q, k: (q * (q[..., :1] > 0), k),
    "zero keys": lambda q, k: (-q.abs(), k.abs() * (k[..., :1] > 1)),
    "duplicates": lambda q, k: (q, k[:, :, torch.arange(k.shape[2]) % 7]),
    "near duplicates": lambda q, k: (q, k[:, :, torch.arange(k.shape[2]) % 7] + 1e-6 * k),
    "common offset": lambda q, k: (q + 30, k + 1000),
    "a curve": lambda q, k: tuple((x[..., :1] * torch.arange(1, 1 + x.shape[3])).sin() for x in (q, k)),
    "one direction": lambda q, k: (q[..., :1] * q[:, :, :1], k),
    "tiny": lambda q, k: (q * 1e-22, k * 1e-22),
    "huge keys": lambda q, k: (q * 1e-10, k * 1e30),
    "huge queries": lambda q, k: (q * 1e30, k * 1e-10),
}


def heads(queries=63, keys=101, width=10, channels=5, batch=2, dtype=torch.float64):
    shapes = [(queries, width), (keys, width), (keys, channels)]
    return [torch.randn(batch, 2, *shape, dtype=dtype, requires_grad=True) for shape in shapes]


def with_gradients(out, inputs):
    probe = torch.arange(out.numel(), dtype=out.dtype).view(out.shape).sin()
    return out, *torch.autograd.grad(out, inputs, probe)


@attentions
@given(
    queries=st.sampled_from([1, 15, 17, 63]),
    keys=st.sampled_from([1, 3, 64, 65, 257, 700]),
    width=st.sampled_from([1, 3, 10, 16, 33]),
    channels=st.sampled_from([1, 14, 32, 40]),
    top_k=st.sampled_from([1, 2, 10, 70, 1000]),
    scale=st.sampled_from([None, 0.7]),
)
def test_values_and_gradients_equal_the_twin(attend, queries, keys, width, channels, top_k, scale):
    inputs = heads(queries, keys, width, channels)
    torch.testing.assert_close(
        with_gradients(attend(*inputs, top_k, scale=scale), inputs),
        with_gradients(reference.kmip_attention(*inputs, top_k, scale=scale), inputs),
    )


@searches
@given(
    keys=st.integers(1, 3000),
    width=st.integers(1, 6),
    levels=st.sampled_from([1, 2, 5, 100]),
    offset=st.sampled_from([0, 1000]),
    top_k=st.sampled_from([1, 10, 300]),
)
def test_ties_on_a_lattice_go_to_the_lower_index(search, keys, width, levels, offset, top_k):
    q, k = (torch.randint(-levels, levels + 1, (1, 2, count, width)).float() for count in (150, keys))
    found, expected = search(q, k + offset, top_k), reference.top_keys(q, k + offset, top_k)
    torch.testing.assert_close(tuple(found), expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("width", [2, 10])
@pytest.mark.parametrize("scene", SCENES)
def test_pruning_changes_nothing(scene, width, dtype):
    q, k = SCENES[scene](*torch.randn(2, 1, 1, 3001, width, dtype=dtype))
    found = ops.top_keys(q, k, 10)
    # Clouds of ten keys leave nothing to prune, so they give every score as the kernel rounds it.
    lengths = [10] * 300 + [1]
    tens = torch.cat([k, k[:, :, :9]], 2).view(301, 1, 10, width)
    sample = q[:, :, ::8]
    parts = ops.top_keys(sample.expand(301, -1, -1, -1), tens, 10, lengths=lengths)
    slots = parts.indices.masked_fill(parts.indices < 0, 10).argsort()
    every = rearrange(parts.scores.gather(-1, slots), "cloud 1 query key -> 1 1 query (cloud key)")
    scores, indices = every.sort(descending=True, stable=True)
    assert torch.equal(found.indices[:, :, ::8], indices[..., :10])
    assert torch.equal(found.scores[:, :, ::8], scores[..., :10])

    exact, sizes = sample.double() @ k.double().mT, sample.double().abs() @ k.double().abs().mT
    limits = torch.finfo(dtype)
    assert ((every[..., :3001] - exact).abs() <= width * limits.eps * sizes + limits.tiny).all()


@searches
def test_equal_keys_and_zero_queries_give_the_first_keys(search):
    q, k = torch.randn(2, 1, 1, 2000, 10)
    for found in search(torch.zeros_like(q), k, 4), search(q.round(), torch.ones_like(k), 4):
        assert (found.indices == torch.arange(4)).all()


@attentions
@pytest.mark.parametrize("filler", [0.0, 1e30, torch.nan, torch.inf])
@pytest.mark.parametrize("by", ["lengths", "mask"])
def test_a_padded_cloud_equals_itself_alone(attend, by, filler):
    lengths = torch.tensor([600, 300, 4])
    mask = torch.arange(600) < lengths[:, None]
    if by == "mask":
        mask = mask[:, torch.randperm(600)]
    inputs = heads(600, 600, batch=3)
    padded = [part.detach().masked_fill(~mask[:, None, :, None], filler).requires_grad_() for part in inputs]
    out = attend(*padded, 10, **{by: lengths if by == "lengths" else mask})
    for cloud, real in enumerate(mask):
        alone = reference.kmip_attention(*(part[cloud][:, real] for part in inputs), 10)
        torch.testing.assert_close(out[cloud][:, real], alone)
        torch.testing.assert_close(
            torch.autograd.grad(out[cloud][:, real].square().sum(), padded, retain_graph=True),
            torch.autograd.grad(alone.square().sum(), inputs),
        )


@searches
def test_a_short_cloud_leaves_slots_empty(search):
    q, k, _ = (part.detach() for part in heads(keys=6))
    found = search(q, k, 10, lengths=[6, 2])
    assert found.indices.shape == (2, 2, 63, 6) and found.indices.dtype == torch.int64
    assert (found.indices[1, ..., 2:] == -1).all() and (found.scores[1, ..., 2:] == -torch.inf).all()
    assert torch.equal(found.indices[1, ..., :2], reference.top_keys(q[1], k[1, :, :2], 10)[0])


@attentions
@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_what_is_not_finite_shows_where_it_is_used(attend, value):
    q, k, v = (part.detach() for part in heads(300, 700, dtype=torch.float32))
    expected = attend(q, k, v, 10)
    q[0, 0, 5, 3] = k[1, 1, 650, 2] = value
    expected[0, 0, 5] = expected[1, 1] = torch.nan
    out = attend(q.requires_grad_(), k.requires_grad_(), v, 10)
    torch.testing.assert_close(out, expected, equal_nan=True)
    assert all(part[0, 1].isfinite().all() for part in torch.autograd.grad(out.sum(), (q, k)))


@searches
@pytest.mark.parametrize("size", [1e25, 3e38, torch.nan])
def test_scores_that_overflow_still_give_real_keys(search, size):
    q, k = (torch.rand(2, 1, 1, 700, 4) * 2 - 1) * size
    indices = search(q, k, 10, lengths=[600]).indices
    assert indices.min() >= 0 and indices.max() < 600


@attentions
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_summed_in_float32(attend, dtype):
    inputs = [(100 * part.detach()).to(dtype).requires_grad_() for part in heads()]
    with torch.autocast("cpu", dtype):
        out = attend(*inputs, 10, scale=1e-4)
    expected = reference.kmip_attention(*(part.float() for part in inputs), 10, scale=1e-4).to(dtype)
    torch.testing.assert_close(with_gradients(out, inputs), with_gradients(expected, inputs))


@pytest.mark.parametrize("width", [10, 16])
def test_strided_and_expanded_inputs_and_a_result_changed_in_place(width):
    packed = torch.randn(2, 70, 2, 3, width, requires_grad=True)
    q, k = packed.permute(2, 0, 3, 1, 4)
    inputs = q[:, :, ::2], k[:, :1].expand(-1, 3, -1, -1), k
    torch.testing.assert_close(
        with_gradients(ops.kmip_attention(*inputs, 10).mul_(2), packed),
        with_gradients(reference.kmip_attention(*inputs, 10) * 2, packed),
    )


@attentions
def test_no_queries_give_no_rows(attend):
    inputs = heads(queries=0)
    out, _, by_keys, _ = with_gradients(attend(*inputs, 10), inputs)
    assert out.shape == (2, 2, 0, 5) and not by_keys.any()


def test_the_number_of_threads_changes_no_bit():
    inputs = [
        part.detach().round(decimals=1).requires_grad_() for part in heads(5000, 5000, 3, dtype=torch.float32)
    ]
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            results.append(with_gradients(ops.kmip_attention(*inputs, 10), inputs))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_chunks_change_nothing(monkeypatch):
    q, k, _ = (part.detach() for part in heads())
    monkeypatch.setattr(importlib.import_module("pcloud.ops.top_keys"), "CHUNK", 2000)
    torch.testing.assert_close(tuple(search_in_torch(q, k, 10)), reference.top_keys(q, k, 10))


def test_only_indices_and_weights_are_kept_for_the_backward_pass():
    inputs = heads(dtype=torch.float32)
    output = ops.kmip_attention(*inputs, 10)
    *kept, indices, weights = output.grad_fn.saved_tensors
    assert [part.data_ptr() for part in kept] == [part.data_ptr() for part in inputs]
    assert indices.dtype == torch.int32 and indices.shape == weights.shape == (2, 2, 63, 10)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu():
    inputs = heads(500, 700)
    on_card = ops.kmip_attention(*(part.cuda() for part in inputs), 10, lengths=[700, 4]).cpu()
    torch.testing.assert_close(
        with_gradients(on_card, inputs),
        with_gradients(ops.kmip_attention(*inputs, 10, lengths=[700, 4]), inputs),
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": torch.zeros(2, 63, 10)}, r"q must be \(B, H, N, d\)"),
        ({"k": [1.0]}, "k must be a torch tensor"),
        ({"v": torch.zeros(2, 2, 101, 5, dtype=torch.int64)}, "v must be .* floats"),
        ({"q": torch.zeros(2, 2, 63, 9)}, "batch, heads and width"),
        ({"q": torch.zeros(2, 1, 63, 10)}, "batch, heads and width"),
        ({"v": torch.zeros(2, 2, 100, 5)}, "all but their widths"),
        ({"k": torch.zeros(2, 2, 0, 10)}, "no keys"),
        ({"k": torch.zeros(2, 2, 101, 10, device="meta")}, "k is on meta"),
        ({"v": torch.zeros(2, 2, 101, 5, device="meta")}, "v is on meta"),
        ({"top_k": 0}, "top_k"),
        ({"top_k": 2.5}, "top_k"),
        ({"lengths": [101]}, "lengths must be 2"),
        ({"lengths": [102, 5]}, "from 1 to 101"),
        ({"mask": torch.ones(2, 101)}, "boolean"),
        ({"mask": torch.ones(2, 63, dtype=torch.bool)}, "boolean"),
        ({"mask": torch.zeros(2, 101, dtype=torch.bool)}, "without any key"),
        ({"mask": torch.ones(2, 101, dtype=torch.bool), "lengths": [1, 1]}, "not both"),
        ({"scale": -1.0}, "scale"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        ops.kmip_attention(**{**dict(zip("qkv", heads(), strict=True)), "top_k": 10, **change})


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("width", [1, 7, 64])
@pytest.mark.parametrize("kind", ["normed", "ties", "offset", "outlier", "tiny", "broken"])
def test_the_sieve_gives_the_bits_of_the_tree(monkeypatch, kind, width, dtype):
    q, k = torch.randn(2, 2, 150, width, dtype=dtype), torch.randn(2, 2, 700, width, dtype=dtype)
    q[:, :, 3] = 0
    if kind == "normed":
        k = torch.nn.functional.normalize(k, dim=3)
    elif kind == "ties":
        q, k = q.round(), k.round()
    elif kind == "offset":
        k = 1e-4 * k + 1
    elif kind == "outlier":
        k[:, :, 500] *= 1e5
    elif kind == "tiny":
        q[0], k[1] = 1e-25 * q[0], 1e-25 * k[1]
    else:
        q[0, 0, 5, 0], k[0, 1, 9, 0], k[1, :, 7:] = torch.inf, torch.nan, torch.nan
    found = []
    for sieved in (False, True):
        monkeypatch.setattr(sys.modules["pcloud.ops.top_keys"], "_prunes_little", lambda *_, own=sieved: own)
        found.append(tuple(ops.top_keys(q, k, 10, lengths=[700, 7 if kind == "broken" else 333])))
    torch.testing.assert_close(*found, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(("rank", "sieved"), [(2, False), (64, True)])
def test_the_route_follows_how_well_the_keys_prune(monkeypatch, rank, sieved):
    calls, search = [], sieve.search
    monkeypatch.setattr(sieve, "search", lambda *arguments: calls.append(search(*arguments)))
    q, k = torch.randn(2, 1, 1, 4000, rank) @ torch.randn(rank, 64)
    ops.top_keys(q, k, 10)
    assert bool(calls) == sieved
