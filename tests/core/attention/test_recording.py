import pytest
import torch
from torch.testing import assert_close

from pcloud import ops
from pcloud.core.attention import mass_by_hop, record_attention
from pcloud.nn import Block, Context
from pcloud.nn.attention import ATTENTIONS

TOKENS, ROWS = 21, torch.arange(3, 17)


def context(**parts):
    graph = ops.knn_graph(torch.randn(2, TOKENS, 3), 3)
    return Context(spectrum=torch.randn(2, TOKENS, 10), walks=ops.sample_walks(graph), graph=graph, **parts)


@pytest.mark.parametrize("kind", ATTENTIONS)
@torch.no_grad()
def test_the_weights_reproduce_the_output_of_every_kind(kind):
    block, tokens, given, seen = Block(24, 2, attention=kind), torch.randn(2, TOKENS, 24), context(), []
    block.attention.register_forward_hook(lambda _, arguments, mixed: seen.extend([arguments[2], mixed]))
    with record_attention(block) as whole, record_attention(block, ROWS) as some:
        recorded = block(tokens, given)
    (weights,), (values, mixed) = whole, seen
    assert_close(weights @ values, mixed)
    assert_close(some[0], weights[:, :, ROWS])
    assert weights.min() >= 0 or kind == "sgformer"
    assert recorded.equal(block(tokens, given)) and len(whole) == 1


@torch.no_grad()
def test_the_weights_of_a_block_with_relations_give_its_output():
    block, tokens = Block(16, 2, pair_channels=3), torch.randn(2, TOKENS, 16)
    pairs = torch.randn(2, TOKENS, TOKENS, 3)
    with record_attention(block) as layers, record_attention(block, ROWS) as some:
        output = block(tokens, context(pairs=pairs))
    (weights,) = layers
    values = block.project_in(block.attention_norm(tokens))[..., 32:].unflatten(2, (2, 8))
    mixed = torch.einsum("bhqk,bkhd->bqhd", weights, values).flatten(2)
    tokens = tokens + block.project_out(mixed) + block.relations(weights, pairs)
    assert_close(tokens + block.mlp(block.mlp_norm(tokens)), output)
    assert some[0].equal(weights[:, :, ROWS])


@torch.inference_mode()
def test_a_window_has_no_mass_beyond_its_hops():
    graph, block = ops.knn_graph(torch.randn(40, 3), 4), Block(16, 2, "none", "window", hops=2)
    with record_attention(block) as layers:
        block(torch.randn(1, 40, 16), Context(graph=graph))
    mass, uniform = mass_by_hop(layers[0], graph, 2)
    assert min(mass[:3]) > 0.05 and mass[3] == 0 and uniform[3] > 0.3
