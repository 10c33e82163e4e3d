"""Every attention kind, and the networks, under torch's compiler, its exporter and `torch.func`."""

import io

import numpy as np
import pytest
import torch
from torch.export import AdditionalInputs, export
from torch.func import functional_call, grad, vmap

import pcloud
from pcloud import InputError, ops
from pcloud.geometry import Topology
from pcloud.graphs import GpsNetwork, GpsSettings
from pcloud.nn import Block, Context
from pcloud.nn.attention import ATTENTIONS
from pcloud.ops.grf import attend_by_gathering


def padded_clouds(count):
    """Tokens, and a context with all that any kind reads."""
    points, lengths = torch.rand(2, count, 3), [count, count - 9]
    graph = ops.knn_graph(points, 5, lengths=lengths)
    parts = {"mask": graph.real(), "graph": graph, "walks": ops.sample_walks(graph)}
    return torch.randn(2, count, 16), Context(spectrum=torch.randn(2, count, 10), **parts)


def with_gradients(module, network, *inputs):
    out = module(*inputs)
    return out, torch.autograd.grad(out.square().sum(), list(network.parameters()))


def assert_compiles(network, *inputs, backend="aot_eager"):
    torch.compiler.reset()
    compiled = torch.compile(network, fullgraph=True, backend=backend)
    found, expected = (with_gradients(module, network, *inputs) for module in (compiled, network))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def exported(network, first, second):
    sizes = AdditionalInputs()
    sizes.add(first)
    sizes.add(second)
    return export(network, first, dynamic_shapes=sizes)


def assert_exports(network, inputs):
    program = exported(network, inputs(40), inputs(50))
    for count in (31, 77):
        other = inputs(count)
        torch.testing.assert_close(program.module()(*other), network(*other), rtol=1e-4, atol=1e-5)
    return program


@pytest.mark.parametrize("kind", ATTENTIONS)
def test_a_block_compiles_and_exports(kind):
    block = Block(16, 2, "wire", kind)
    has_kernel = kind in ("kmip", "grf", "window")  # only those bring a backward pass of their own
    assert_compiles(block, *padded_clouds(40), backend="aot_eager" if has_kernel else "eager")
    assert_exports(block, padded_clouds)


@pytest.mark.parametrize("kind", ATTENTIONS)
def test_per_sample_gradients_equal_a_loop(kind):
    block, (_, context), samples = Block(16, 2, "wire", kind), padded_clouds(30), torch.randn(3, 2, 30, 16)

    def loss(weights, tokens):
        return functional_call(block, weights, (tokens, context)).square().sum()

    found = vmap(grad(loss), in_dims=(None, 0))(dict(block.named_parameters()), samples)
    for number, tokens in enumerate(samples):
        out, expected = with_gradients(block, block, tokens, context)
        torch.testing.assert_close(
            tuple(part[number] for part in found.values()), expected, rtol=1e-4, atol=1e-4
        )
    torch.testing.assert_close(vmap(block, in_dims=(0, None))(samples, context)[-1], out)


def two_clouds(count):
    points = torch.randn(count, 3)
    return points, Topology.from_points(points, 5, batch=(torch.arange(count) > count // 3).long())


@pytest.mark.parametrize("kind", ["grf", "window"])
def test_a_gps_network_finds_its_walks_and_windows_inside_the_graph(kind):
    settings = GpsSettings(16, 1, 2, kind, top_k=4)
    network = GpsNetwork(3, 2, settings, edge_channels=4, level="graph").eval()
    assert_compiles(network, *two_clouds(40), backend="eager")
    assert_exports(network, two_clouds)
    points, topology = two_clouds(40)
    found = grad(lambda points: network(points, topology).sum())(points)
    torch.testing.assert_close(
        found, torch.autograd.grad(network(points.requires_grad_(), topology).sum(), points)[0]
    )


def test_a_shape_network_compiles_and_exports():
    model = pcloud.load("modelnet40-invariant")
    del model.network.blocks[1:]

    def inputs(count):
        return (model.inputs(np.random.default_rng(count).normal(size=(2 + count % 3, 10 * count, 3))),)

    assert_compiles(model.network.requires_grad_(), *inputs(40), backend="eager")
    assert_exports(model.network, inputs)


def test_an_exported_block_is_saved_and_loaded():
    block, file = Block(16, 2, "wire", "grf"), io.BytesIO()
    torch.export.save(exported(block, padded_clouds(40), padded_clouds(50)), file)
    inputs = padded_clouds(33)
    torch.testing.assert_close(torch.export.load(file).module()(*inputs), block(*inputs))


def test_the_route_of_other_devices_compiles():
    leaves = torch.arange(1, 200)
    walks = ops.sample_walks(ops.Graph.from_edges(torch.stack([0 * leaves, leaves]), 200))
    inputs = *torch.rand(3, 1, 2, 200, 4), *walks.coefficients(torch.rand(5)), walks
    compiled = torch.compile(attend_by_gathering, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(*inputs), attend_by_gathering(*inputs))


def test_a_traced_kernel_still_refuses_what_would_take_it_out_of_bounds():
    q = torch.rand(2, 1, 1, 9, 4)
    with pytest.raises(InputError, match="without any key"):
        vmap(lambda q: ops.kmip_attention(q, q, q, 3, mask=torch.zeros(1, 9, dtype=torch.bool)))(q)


def test_the_compiler_leaves_a_kernel_alone_when_it_gives_up_on_its_caller():
    q, walks = torch.rand(1, 1, 30, 4), ops.sample_walks(ops.knn_graph(torch.rand(30, 3), 4))
    by_q = grad(lambda q: ops.grf_attention(q, q, q, walks, [1.0] * 5).square().sum())
    torch.testing.assert_close(torch.compile(by_q, backend="aot_eager")(q), by_q(q))


def test_a_second_derivative_is_refused():
    q = torch.rand(1, 1, 9, 4)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        grad(lambda q: grad(lambda q: ops.kmip_attention(q, q, q, 3).square().sum())(q).sum())(q)


def test_walks_from_inference_mode_serve_training():
    with torch.inference_mode():
        _, context = padded_clouds(30)
    for kind in ("grf", "window"):
        Block(16, 2, "none", kind)(
            torch.randn(2, 30, 16), Context(walks=context.walks, graph=context.graph)
        ).sum().backward()
