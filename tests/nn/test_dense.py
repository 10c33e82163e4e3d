import pytest
import torch
from torch import nn

from pcloud import ops
from pcloud.nn import Block, Context, dense


def norm(width):
    layer = nn.LayerNorm(width)
    for weight in layer.parameters():
        nn.init.normal_(weight)
    return layer


@pytest.mark.parametrize("rows", [1, 13, 4100])
@pytest.mark.parametrize(
    "layers",
    [
        lambda: [nn.Linear(37, 7)],
        lambda: [norm(37), nn.Linear(37, 64, bias=False)],
        lambda: [norm(37), nn.Linear(37, 40), nn.ReLU(), nn.Linear(40, 96)],
    ],
)
def test_the_kernel_gives_what_its_twin_gives(layers, rows):
    layers, inputs = layers(), 3 * torch.randn(rows, 37) + 5
    parts = inputs.split([30, 7], 1)
    wanted = dense.plain(layers, *parts).detach()
    torch.testing.assert_close(dense.fused(layers, *parts), wanted, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(dense.fused(layers, inputs, residual=wanted), 2 * wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("widths", [[16, 16, 64], [32, 7], [5, 9]])
def test_the_kernel_splits_its_outputs(widths):
    layers, inputs = [norm(24), nn.Linear(24, sum(widths))], torch.randn(50, 24) + 30
    wanted = dense.plain(layers, inputs).detach().split(widths, 1)
    torch.testing.assert_close(dense.fused_parts(layers, widths, inputs), wanted, atol=2e-4, rtol=1e-4)


def test_a_value_that_is_not_finite_stays_so_and_spoils_no_other_row():
    inputs = torch.randn(8, 4).index_fill(0, torch.tensor(2), torch.nan)
    found = dense.fused([nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)], inputs)
    assert found.isnan().all(1).tolist() == found.isnan().any(1).tolist() == [row == 2 for row in range(8)]


@pytest.mark.parametrize(("attention", "heads"), [("grf", 1), ("favor", 2)])
def test_a_block_predicts_as_it_trains_and_the_kernel_never_takes_a_gradient(monkeypatch, attention, heads):
    monkeypatch.setattr(dense, "WIDE_VECTORS", True)
    monkeypatch.setattr(dense, "FEWEST_ROWS", 1)
    block, tokens = Block(32, heads, "none", attention), torch.randn(2, 50, 32, requires_grad=True)
    context = Context(walks=ops.sample_walks(ops.knn_graph(torch.randn(2, 50, 3), 4)))
    trained = block(tokens, context)
    assert trained.requires_grad and not block._fuses(tokens)
    with torch.no_grad():
        assert block._fuses(tokens)
        torch.testing.assert_close(block(tokens, context), trained, atol=1e-4, rtol=1e-4)
