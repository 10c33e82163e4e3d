"""The Triton kernels against the plain twins: on a card if there is one, and else in Triton's interpreter."""

import os
import subprocess
import sys

import pytest
import torch

from pcloud import ops
from pcloud.ops import grf, kmip, reference, window
from pcloud.ops.device.neighbours import nearest_others
from pcloud.ops.kernels import gpu
from pcloud.ops.top_keys import _search_in_chunks, check_search, search_on_device

pytest.importorskip("triton")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from pcloud.ops.kernels.gpu import pairs, top_keys

def build(kernel, pointers, **constants):
    kinds = [*pointers, *["i32"] * (len(kernel.arg_names) - len(pointers) - len(constants))]
    signature = dict(zip(kernel.arg_names, kinds + ["constexpr"] * len(constants)))
    source = triton.compiler.ASTSource(kernel, signature, constants)
    print(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"][1:4].decode())

for kernel in (pairs.dots_kernel, pairs.gather_kernel, pairs.scatter_kernel):
    for number, lanes in (("*fp32", 16), ("*fp64", 1)):
        build(kernel, 3 * [number] + 2 * ["*i64"], BLOCK=pairs.TILE // max(lanes, 16), WIDTH=lanes)
sizes = {"QUERIES": top_keys.QUERIES, "KEYS": top_keys.KEYS, "WIDTH": 16, "SLOTS": 16}
build(top_keys.search_kernel, ["*i32", *3 * ["*fp32"], "*i8"], **sizes)
"""


@pytest.fixture(autouse=True)
def _kernels(monkeypatch):
    monkeypatch.setattr(gpu, "serves", lambda tensor: True)
    monkeypatch.delattr("pcloud.ops.pairs.embedding_bag")
    monkeypatch.setattr(sys.modules["pcloud.ops.top_keys"], "_search_in_chunks", None)


def heads(*shape, widths=(10, 10, 19), dtype=torch.float32):
    return [torch.randn(*shape, width, dtype=dtype, requires_grad=True) for width in widths]


def moved(*parts):
    return [part.to(DEVICE) for part in parts]


def assert_same_with_gradients(found, expected, inputs):
    direction = torch.randn_like(expected)
    ours, theirs = (
        [out, *torch.autograd.grad(out, inputs, direction, retain_graph=True)]
        for out in (found.cpu(), expected)
    )
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("top_k", [1, 10])
def test_the_search_is_exact_and_gives_ties_to_the_first_key(top_k):
    q, k = (torch.randint(-2, 3, (1, 2, count, 5)).float() for count in (70, 150))
    q[0, 0, 3], k[0, 1] = 0, -k[0, 1].abs()
    found = search_on_device(*moved(q, k), top_k, *moved(torch.ones(1, 150, dtype=torch.bool)))
    indices, scores = reference.top_keys(q, k, top_k)
    assert found.indices.tolist() == indices.tolist() and found.scores.tolist() == scores.tolist()


@pytest.mark.filterwarnings("ignore:invalid value")
def test_padding_and_broken_queries_give_what_the_cpu_gives():
    q, k = torch.randint(-9, 9, (2, 2, 1, 70, 3)).float()
    k[1, :, 4:], q[0, 0, 5, 1] = torch.nan, torch.inf
    found = search_on_device(*moved(q, k), 6, *moved(check_search(q, k, 6, [70, 4], None)))
    expected = ops.top_keys(q, k, 6, lengths=[70, 4])
    torch.testing.assert_close(found.scores.cpu(), expected.scores, equal_nan=True)
    assert found.indices[1].tolist() == expected.indices[1].tolist()


def test_neighbours_are_exact_where_float32_cannot_tell_them_apart(monkeypatch):
    monkeypatch.setattr(sys.modules["pcloud.ops.top_keys"], "_search_in_chunks", _search_in_chunks)
    points = torch.randn(1, 60, 3, dtype=torch.float64)
    points[:, 30:] = 5 + 1e-6 * points[:, 30:]
    ids, _ = nearest_others(*moved(points, torch.ones(1, 60, dtype=torch.bool), torch.arange(60)[None]), 4)
    assert ids.tolist() == ops.knn_graph(points, 4).indices.tolist()


def test_kmip_attention():
    inputs = heads(2, 2, 40)
    found = kmip.attend_by_gathering(*moved(*inputs), 5, *moved(torch.ones(2, 40, dtype=torch.bool)), 0.4)
    assert_same_with_gradients(found, reference.kmip_attention(*inputs, 5, scale=0.4), inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_window_attention(dtype):
    graph, inputs = ops.Graph.from_edges(torch.randint(60, (2, 70)), 70), heads(2, 70, dtype=dtype)
    found = window.attend_by_gathering(*moved(*inputs), ops.hop_windows(graph, 2))
    assert_same_with_gradients(found, reference.window_attention(*inputs, graph, 2, scale=1), inputs)


def test_grf_attention():
    walks = ops.sample_walks(ops.knn_graph(torch.rand(50, 3), 4), max_length=2)
    (q, k, v), f = heads(1, 2, 50), torch.tensor([1, 0.5, 0.2], requires_grad=True)
    found = grf.attend_by_gathering(*moved(q.exp(), k.exp(), v, *walks.coefficients(f)), walks)
    assert_same_with_gradients(found, reference.grf_attention(q.exp(), k.exp(), v, walks, f), [q, k, v, f])


def test_the_kernels_compile_for_an_h100(tmp_path):
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", COMPILE], env=env, capture_output=True, text=True)
    assert done.stdout.split() == 7 * ["ELF"], done.stderr
