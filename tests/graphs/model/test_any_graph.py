"""Edge lists as they come: weighted, with isolated nodes, loops, one-way edges, or none at all."""

import runpy
from pathlib import Path

import pytest
import torch

from pcloud import ops
from pcloud.geometry import Topology
from pcloud.graphs.geometry import Graphs
from pcloud.graphs.model import GpsNetwork, GpsSettings
from pcloud.ops import reference

SMALL = {"width": 24, "depth": 2, "heads": 2, "key_width": 6, "top_k": 4}
STAR = [[0] * 6, [1, 2, 3, 4, 5, 6]]


def awkward(weighted):
    links = [
        (torch.randint(70, (2, 200)), 75),  # too large for the dense solve
        ([[], []], 4),
        ([[0], [0]], 1),
        (STAR, 9),  # one eigenvalue five times
        ([[0, 1, 1, 2, 2, 3, 4, 0], [1, 0, 1, 3, 3, 4, 2, 0]], 6),  # loops, a repeat, two pieces
        ([[], []], 1),
    ]
    return [
        Graphs.from_arrays(
            edges,
            count,
            torch.randn(count, 3),
            torch.randn(len(edges[0]), 2),
            torch.randn(len(edges[0])).relu() if weighted else None,
            None,
        )
        for edges, count in links
    ]


@pytest.mark.parametrize("attention", ["kmip", "grf", "grf-favor", "softmax"])
@pytest.mark.parametrize(("level", "weighted"), [("node", False), ("graph", True)])
def test_each_graph_of_a_batch_gets_the_answer_that_it_gets_alone(attention, level, weighted):
    network = GpsNetwork(3, 5, GpsSettings(attention=attention, **SMALL), edge_channels=2, level=level).eval()

    def answer(graphs):
        return network(graphs.nodes, graphs.topology(8, features=graphs.edges))

    graphs = awkward(weighted)
    together = answer(Graphs.join(graphs))
    torch.testing.assert_close(together, torch.cat([*map(answer, graphs)]), atol=1e-5, rtol=1e-4)
    together.square().sum().backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in network.parameters())
    assert answer(Graphs.join([graphs[1], graphs[-1]])).isfinite().all()


def test_messages_go_one_way_but_the_spectrum_and_the_walks_go_both():
    one_way = torch.tensor(STAR)
    forward, both = (
        Topology.from_edges(edges, 7) for edges in (one_way, torch.cat([one_way, one_way.flip(0)], 1))
    )
    assert torch.equal(forward.spectrum, both.spectrum)
    reached = {}
    for attention in ("none", "grf"):
        nodes = torch.randn(7, 3, requires_grad=True)
        GpsNetwork(3, 1, GpsSettings(attention=attention, **SMALL))(nodes, forward)[0].backward()
        reached[attention] = int(nodes.grad.any(1).sum())
    assert reached["none"] == 1 < reached["grf"]


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize("count", [2, 9, 64, 65])
def test_small_graphs_have_the_spectrum_of_the_twin(count, normalised):
    graph = ops.Graph.from_edges(torch.randint(count, (2, 3 * count)), count + 1, torch.rand(3 * count) + 0.1)
    found, twin = (kind.spectral_coordinates(graph, 5, normalised=normalised) for kind in (ops, reference))
    torch.testing.assert_close(found.values, twin.values, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(found.vectors.abs(), twin.vectors.abs(), atol=5e-3, rtol=0)


def test_the_example_adds_wire_in_under_ten_lines_and_gains_by_it(capsys):
    example = Path(__file__).parents[3] / "examples" / "wire_transformer.py"
    runpy.run_path(example)
    with_wire, without = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert with_wire > without + 0.1
    assert example.read_text().count("# WIRE") < 10
