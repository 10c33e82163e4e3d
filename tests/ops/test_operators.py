"""Each operator's schema, fake kernel and gradient, as torch checks them."""

import pytest
import torch

from pcloud import ops


def leaves(*shapes):
    return [torch.rand(shape, requires_grad=True) for shape in shapes]


def samples():
    points = torch.rand(20, 3)
    graph = ops.knn_graph(points, 4)
    walks, windows = ops.sample_walks(graph), ops.hop_windows(graph, 2)
    edges = ops.Edges.from_knn(graph, torch.rand(20, 4, 2))
    heads = leaves((1, 2, 20, 5), (1, 2, 20, 5), (1, 2, 20, 7))
    real = torch.ones(1, 20, dtype=torch.bool)
    return {
        "knn": (points, graph.lengths, 4, "auto", "fading"),
        "sample_walks": (graph.operands(), torch.tensor(3), 8, 0.5, [4, 4]),
        "hop_windows": (graph.operands(), 2),
        "grf_product": (walks.operands(),),
        "top_keys": (heads[0].detach(), heads[1].detach(), 3, real),
        "kmip_attention": (*heads, 3, real, 0.5),
        "grf_attention": (*heads, *leaves((1, 5), (1, 5)), walks.operands()),
        "window_attention": (*leaves(*[(2, 20, 16)] * 3), windows.starts, windows.members),
        "gated_mean": (*leaves((20, 3, 16), (2, 2, 16)), list(edges)),
        "pooled_mlp": (*leaves((16, 3), (16, 16)), torch.rand(5, 4, 3)),
        "max_over_groups": (*leaves((20, 3)), torch.arange(20) % 4, 4),
    }


@pytest.mark.parametrize("name", samples())
def test_opcheck(name):
    torch.library.opcheck(getattr(torch.ops.pcloud, name).default, samples()[name])


@pytest.mark.parametrize("name", ["kmip_attention", "grf_attention", "window_attention"])
def test_autocast_raises_an_operators_inputs_to_float32(name):
    inputs = samples()[name]
    half = [part.bfloat16() for part in inputs[:3]]
    operator = getattr(torch.ops.pcloud, name)
    with torch.autocast("cpu"):
        found = operator(*half, *inputs[3:])
    torch.testing.assert_close(found, operator(*(part.float() for part in half), *inputs[3:]))
