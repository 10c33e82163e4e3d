from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from pcloud.shapes import FAMILY
from pcloud.shapes.geometry import GeometrySettings
from pcloud.shapes.geometry.surface import gather
from pcloud.shapes.model.pct import PctClassifier, PctSettings
from tests.support import blob, geometry_of, lattice

CONFIGS = [
    path
    for path in sorted((Path(__file__).parents[2] / "configs").glob("*.yaml"))
    if yaml.safe_load(path.read_bytes())["data"]["name"] in FAMILY.datasets
]
AWKWARD = [blob(300), blob(7), blob(1), np.ones((50, 3)), lattice(40, 1, 1), blob(200) * [1, 1, 0]]


@pytest.fixture(params=CONFIGS, ids=lambda path: path.stem)
def network(request):
    config = yaml.safe_load(request.param.read_text())
    return PctClassifier(
        PctSettings(**config["model"]["network"]), GeometrySettings(**config["data"]["geometry"]), 5
    )


def test_awkward_clouds_give_a_finite_loss_and_every_weight_a_gradient(network):
    network(geometry_of(AWKWARD, network.geometry)).logsumexp(1).sum().backward()
    for name, parameter in network.named_parameters():
        assert parameter.grad.isfinite().all() and parameter.grad.any(), name


@torch.no_grad()
def test_each_cloud_of_a_batch_equals_itself_alone(network):
    together = network.eval()(geometry_of(AWKWARD, network.geometry))
    alone = torch.cat([network(geometry_of([cloud], network.geometry)) for cloud in AWKWARD])
    torch.testing.assert_close(together, alone, rtol=0, atol=1e-4)


def test_wire_is_under_one_percent_of_the_weights(network):
    if network.settings.encoding == "none":
        pytest.skip("this config has no WIRE")
    wire = sum(block.encoding.frequencies.numel() for block in network.blocks)
    assert 0 < wire < 0.01 * sum(parameter.numel() for parameter in network.parameters())


@torch.no_grad()
def test_a_member_without_weight_does_not_matter(network):
    geometry = geometry_of([blob(600)], network.geometry)
    for stage in geometry.stages:
        stage.weights[..., -1] = 0
    before = network.eval()(geometry)
    for stage in geometry.stages:
        stage.members[..., -1] = 0
    assert torch.equal(network(geometry), before)


@torch.no_grad()
def test_a_later_stage_sees_member_minus_centre_and_centre():
    geometry = GeometrySettings(centres=[20, 6], neighbours=[5, 4])
    group = PctClassifier(PctSettings(embedding=[[8, 8], [12, 16]]), geometry, 2).eval().tokeniser.groups[0]
    patches, features = geometry_of([blob(100)], geometry).stages[1], torch.randn(1, 20, 72)
    centres = gather(features, patches.centres)[:, :, None]
    hidden = group.first(gather(features, patches.members) - centres) + group.centre(centres)
    expected = (group.second(hidden.relu()).relu() * patches.weights[..., None]).amax(2)
    torch.testing.assert_close(group(features, patches), group.norm(expected))


def test_a_batch_of_one_trains():
    network = PctClassifier(PctSettings(), GeometrySettings(), 3)
    network(geometry_of([blob(100)], network.geometry)).sum().backward()
    assert network.head[-1].weight.grad.any()
