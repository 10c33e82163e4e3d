import pytest
import torch

import pcloud
from pcloud import InputError, ops
from pcloud.core.model_file import ModelFile
from pcloud.geometry import Topology
from pcloud.graphs.model import GpsNetwork, GpsSettings
from pcloud.nn import Block, Context, set_hops
from pcloud.shapes.geometry import GeometrySettings
from pcloud.shapes.model.pct import PctClassifier, PctSettings
from tests.support import blob

SMALL = {"width": 24, "depth": 1, "heads": 2, "key_width": 6}
PATH = torch.stack([torch.arange(8), torch.arange(1, 9)])


def test_a_layer_reaches_its_window_and_no_farther():
    settings = GpsSettings(attention="window", hops=3, **SMALL)
    network, topology = GpsNetwork(3, 1, settings), Topology.from_edges(PATH, 10)

    def reached():
        nodes = torch.randn(10, 3, requires_grad=True)
        network(nodes, topology)[0].backward()
        return nodes.grad.any(1).nonzero()[:, 0].tolist()

    assert reached() == [0, 1, 2, 3]
    set_hops(network, 100)
    assert reached() == list(range(9))  # node 9 has no edge
    assert (network.settings.hops, settings.hops) == (100, 3)


def test_at_the_diameter_it_is_softmax_attention():
    window, full = (
        GpsNetwork(3, 2, GpsSettings(attention=kind, hops=8, **SMALL)) for kind in ("window", "softmax")
    )
    full.load_state_dict(window.state_dict())
    topology = Topology.from_edges(torch.cat([PATH, PATH[:, :3] + 9], 1), 13, batch=torch.arange(13) // 9)
    nodes = torch.randn(13, 3)
    torch.testing.assert_close(window(nodes, topology), full(nodes, topology))
    set_hops(window, 7)
    assert not torch.allclose(window(nodes, topology), full(nodes, topology))


def test_a_loaded_model_takes_another_window_and_is_saved_with_it(tmp_path):
    network = PctClassifier(PctSettings(attention="window", hops=1, **SMALL), GeometrySettings(), 3)
    ModelFile(network, dict(enumerate("abc")), {}).save(tmp_path / "narrow")
    model = pcloud.load(tmp_path / "narrow")
    narrow = model.predict(blob(200)).scores
    set_hops(model, 4)
    ModelFile(model.network, model.names, {}).save(tmp_path / "wide")
    wide = pcloud.load(tmp_path / "wide").predict(blob(200)).scores
    assert (wide == model.predict(blob(200)).scores).all() and (wide != narrow).any()


def test_a_window_that_cannot_be_set_is_refused():
    with pytest.raises(InputError, match='attention "window"'):
        set_hops(GpsNetwork(3, 1), 2)
    with pytest.raises(InputError, match="hops must be"):
        set_hops(GpsNetwork(3, 1, GpsSettings(attention="window")), -1)
    with pytest.raises(InputError, match="hops must be"):
        GpsNetwork(3, 1, GpsSettings(attention="window", hops=-1))


def test_a_mask_may_hide_only_tokens_without_edges():
    graph = ops.Graph.from_edges(torch.tensor([[0, 1], [1, 2]]), 4)
    block, tokens = Block(16, 2, "none", "window", hops=1), torch.randn(2, 4, 16)
    masked = block(tokens, Context(graph=graph, mask=(torch.arange(4) < 3).expand(2, 4)))
    assert torch.equal(masked, block(tokens, Context(graph=graph)))
    with pytest.raises(InputError, match="hides a token that has edges"):
        block(tokens, Context(graph=graph, mask=torch.arange(4) < torch.tensor([[3], [2]])))
