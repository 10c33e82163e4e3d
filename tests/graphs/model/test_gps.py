import pytest
import torch

from pcloud import InputError, ops
from pcloud.geometry import Topology
from pcloud.graphs.model import GpsNetwork, GpsSettings
from pcloud.nn.attention import ATTENTIONS
from tests.support import blob

SMALL = {"width": 24, "depth": 2, "heads": 2, "key_width": 6, "top_k": 4}


def ring(count):
    nodes = torch.arange(count)
    pairs = torch.stack([nodes, nodes.roll(1)])
    return torch.cat([pairs, pairs.flip(0)], 1)


@pytest.mark.parametrize("attention", [*ATTENTIONS, "none"])
@pytest.mark.parametrize("level", ["node", "graph"])
def test_each_cloud_of_a_batch_gets_the_answer_that_it_gets_alone(attention, level):
    clouds = [torch.tensor(blob(count, count)).float() for count in (63, 1, 5, 30)]
    batch = torch.repeat_interleave(torch.tensor([len(cloud) for cloud in clouds]))
    network = GpsNetwork(3, 5, GpsSettings(attention=attention, **SMALL), edge_channels=4, level=level)
    together = network.eval()(torch.cat(clouds), Topology.from_points(torch.cat(clouds), 6, batch=batch))
    alone = torch.cat([network(cloud, Topology.from_points(cloud, 6)) for cloud in clouds])
    assert together.shape == (99 if level == "node" else 4, 5)
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=1e-4)
    together.square().sum().backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in network.parameters())


def test_edge_lists_may_be_batched_weighted_and_have_isolated_nodes():
    edges, features, nodes = [ring(7), ring(4)], torch.randn(22, 2), torch.randn(13, 3)
    weights, batch = torch.rand(22), torch.tensor([0] * 7 + [1] * 6)
    network = GpsNetwork(3, 2, GpsSettings(**SMALL), edge_channels=2)
    topology = Topology.from_edges(torch.cat([edges[0], edges[1] + 7], 1), 13, features, weights, batch=batch)
    second = network(nodes[7:], Topology.from_edges(edges[1], 6, features[14:], weights[14:]))
    torch.testing.assert_close(network(nodes, topology)[7:], second, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("attention", ["grf", "relu"])
def test_only_grf_draws_walks_and_only_training_draws_new_ones(attention):
    network = GpsNetwork(3, 2, GpsSettings(attention=attention, **SMALL))
    inputs = torch.randn(20, 3), Topology.from_edges(ring(20), 20)
    state = torch.get_rng_state()
    first, second = network(*inputs), network(*inputs)
    assert torch.equal(first, second) == torch.equal(state, torch.get_rng_state()) == (attention != "grf")
    torch.set_rng_state(state)
    assert torch.equal(network(*inputs), first)
    assert torch.equal(network.eval()(*inputs), network(*inputs))


def test_a_graph_without_edges_gets_an_answer():
    topology = Topology.from_edges(torch.zeros(2, 0, dtype=torch.long), 3)
    assert GpsNetwork(1, 2, level="graph")(torch.ones(3, 1), topology).isfinite().all()


def test_only_global_attention_reaches_beyond_as_many_hops_as_layers():
    topology, reached = Topology.from_edges(ring(20), 20), {}
    for attention in ("none", "kmip"):
        nodes = torch.randn(20, 3, requires_grad=True)
        GpsNetwork(3, 1, GpsSettings(attention=attention, **SMALL))(nodes, topology)[0].backward()
        reached[attention] = set(nodes.grad.any(1).nonzero()[:, 0].tolist())
    assert reached["none"] == {18, 19, 0, 1, 2} < reached["kmip"]


def test_it_learns_what_only_a_distant_node_knows():
    """Every node must name the colour of its ring's one marked node, up to six hops away."""
    topology = Topology.from_edges(
        torch.cat([ring(12) + 12 * graph for graph in range(32)], 1), 384, batch=torch.arange(384) // 12
    )
    network = GpsNetwork(3, 3, GpsSettings(**SMALL | {"depth": 1}))
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(80):
        colours, nodes = torch.randint(3, (32,)), torch.zeros(32, 12, 3)
        nodes[torch.arange(32), torch.randint(12, (32,)), colours] = 3
        logits, truth = network(nodes.flatten(0, 1), topology), colours.repeat_interleave(12)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, truth).backward()
        optimiser.step()
    assert (logits.argmax(1) == truth).float().mean() > 0.9  # message passing alone can reach 0.5


def test_a_large_cloud_takes_much_the_same_spectrum_from_a_coarser_graph():
    points = torch.rand(4000, 3) * torch.tensor([8.0, 1.0, 0.1])
    exact, coarse = (Topology.from_points(points, spectral_nodes=most).spectrum[:, 0] for most in (4000, 300))
    assert len(coarse.unique()) <= 300 and abs(torch.corrcoef(torch.stack([exact, coarse]))[0, 1]) > 0.98


def test_map_coordinates_give_the_same_topology():
    points = torch.tensor(blob(200))
    near, far = (Topology.from_points(cloud) for cloud in (points, points + torch.tensor([5e5, 6e6, 100])))
    torch.testing.assert_close(near, far, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Topology.from_edges(ring(4), 4, batch=torch.tensor([0, 0, 1, 1])), "to graph 0"),
        (lambda: Topology.from_edges(ring(4), 4, batch=torch.tensor([1, 1, 0, 0])), "ascending"),
        (lambda: Topology.from_edges(ring(4), 4).edges.graph([2, 2]).adjacency(1), "joins graph 1"),
        (lambda: Topology.from_edges(ring(4), 4).edges.graph([3]), "of 4 nodes"),
        (lambda: Topology.from_points(torch.zeros(2, 5, 3)), "batch="),
        (lambda: GpsNetwork(3, 1)(torch.zeros(5, 3), Topology.from_edges(ring(4), 4)), r"\(4, 3\)"),
        (lambda: GpsNetwork(3, 1)(torch.zeros(9, 3), Topology.from_points(torch.rand(9, 3))), "4 features"),
        (lambda: GpsNetwork(3, 1, level="edge"), "node, graph"),
    ],
)
def test_input_that_does_not_fit_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_encoder_reads_the_true_eigenvalues_and_starts_to_learn_from_zero_frequencies():
    edges = torch.cat([torch.randint(12, (2, 30)), 12 + torch.randint(9, (2, 20))], 1)
    edges, batch = torch.cat([edges, edges.flip(0)], 1).unique(dim=1), (torch.arange(21) >= 12).long()
    topology = Topology.from_edges(edges, 21, batch=batch)
    values = ops.spectral_coordinates(ops.Graph.from_edges(edges, 21, batch=batch), 8).values
    torch.testing.assert_close(topology.eigenvalues(), values, rtol=1e-4, atol=1e-5)

    settings = GpsSettings(16, 1, 2, "relu", wire_scale=0, wire_encoder=True, message_passing=False)
    network, features = GpsNetwork(3, 2, settings), torch.randn(21, 3)
    optimiser = torch.optim.SGD(network.parameters(), 0.1)
    for _ in range(2):
        optimiser.zero_grad()
        network(features, topology).square().sum().backward()
        optimiser.step()
    assert network.encoder.first.weight.grad.any() and network.blocks[0].local is None
    alone = Topology.from_edges(edges[:, edges[0] < 12], 12)
    torch.testing.assert_close(network(features, topology)[:12], network(features[:12], alone))


def test_counts_tell_a_ring_from_a_longer_one_which_a_mean_and_a_maximum_cannot():
    topology = Topology.from_edges(
        torch.cat([ring(5), ring(9) + 5], 1), 14, batch=(torch.arange(14) > 4).long()
    )
    for readout in (0, 16):
        settings = GpsSettings(attention="none", readout=readout, **SMALL)
        short, long = GpsNetwork(1, 3, settings, level="graph").eval()(torch.ones(14, 1), topology)
        assert torch.allclose(short, long, atol=1e-5) == (readout == 0)


def test_counts_train_on_a_single_graph_and_predict_for_each_graph_alone():
    network = GpsNetwork(3, 2, GpsSettings(readout=16, readout_dropout=0.2, **SMALL), level="graph")
    nodes, alone = torch.randn(14, 3), Topology.from_edges(ring(5), 5)
    both = Topology.from_edges(torch.cat([ring(5), ring(9) + 5], 1), 14, batch=(torch.arange(14) > 4).long())
    network(nodes[:5], alone).sum().backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in network.head.parameters())
    network(nodes, both)
    assert network.head.norm.running_mean.any()
    torch.testing.assert_close(
        network.eval()(nodes, both)[:1], network(nodes[:5], alone), atol=1e-5, rtol=1e-4
    )
