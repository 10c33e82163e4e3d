import pytest
import torch

from pcloud.ops.grid import HostGrid, PlainGrid


def field(kind, places, values, scenes):
    grid = kind(places, scenes)
    nodes = grid.scatter(values).tanh()
    return grid.gather(nodes, headings=values[:, 0]) + grid.interpolate(nodes)[:, None]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float64, 1e-10)])
@pytest.mark.parametrize("span", [50, 4096])
def test_the_kernels_give_the_values_and_gradients_of_their_twin(monkeypatch, span, dtype, tolerance):
    monkeypatch.setattr("pcloud.ops.grid.SPAN", span)
    places = (2 * torch.randn(300, 3, dtype=dtype)).index_fill(0, torch.tensor([0, 1]), 1e9).requires_grad_()
    values, pull = torch.randn(300, 8, dtype=dtype).requires_grad_(), torch.randn(300, 4, 8, dtype=dtype)
    found = []
    for kind in (HostGrid, PlainGrid):
        out = field(kind, places, values, torch.arange(300) // 200)
        found.append((out, *torch.autograd.grad(out, (places, values), pull)))
    torch.testing.assert_close(*found, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("kind", [HostGrid, PlainGrid])
def test_a_linear_field_comes_back_with_its_slopes(kind):
    places = torch.cartesian_prod(*[torch.arange(-4, 4, 0.5)] * 3) + 0.13
    slopes = torch.randn(3, 7)
    grid = kind(places, torch.zeros(len(places), dtype=torch.long))
    sums = grid.scatter(torch.cat([torch.ones(len(places), 1), places @ slopes], 1))
    inner = places.abs().amax(1) < 1
    found = grid.gather(sums / 8, torch.zeros(len(places)))[inner]
    torch.testing.assert_close(found[:, 0, 0], torch.ones(len(found)))
    torch.testing.assert_close(found[:, 0, 1:], places[inner] @ slopes, atol=0.02, rtol=0)
    torch.testing.assert_close(found[:, 1:, 1:], slopes.expand(len(found), 3, 7), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", [HostGrid, PlainGrid])
def test_scenes_in_one_place_keep_apart(kind):
    places, values, scenes = torch.randn(60, 3), torch.randn(60, 8), torch.arange(60) // 40
    alone = field(kind, places[40:], values[40:], scenes[:20])
    torch.testing.assert_close(field(kind, places, values, scenes)[40:], alone)
