import pytest
import torch

from pcloud import InputError, ops
from pcloud.nn import Block, Context
from pcloud.nn.attention import ATTENTIONS
from pcloud.nn.attention.linear import FavorAttention
from pcloud.nn.encoding import ENCODINGS
from pcloud.nn.relations import Relations


def on_graph(positions, lengths=None):
    graph = ops.knn_graph(positions, 5, lengths=lengths)
    return {"graph": graph, "walks": ops.sample_walks(graph)}


def dense_weights(kind, attention, queries, keys, context):
    """Each kind's N x N weights before they are divided by their sum over the keys."""
    if kind.startswith("grf"):
        mask = torch.from_numpy(context.walks.mask(attention.f).toarray())
        return mask * dense_weights("relu" if kind == "grf" else "favor", attention, queries, keys, None)
    scores = queries @ keys.mT / 8**0.5
    if kind == "sgformer":
        norms = queries.norm(dim=(2, 3), keepdim=True) * keys.norm(dim=(2, 3), keepdim=True)
        return 63 * torch.eye(63) + queries @ keys.mT / norms
    if kind == "bigbird":
        blocks = torch.arange(63) // 3
        drawn = attention.seen_blocks(blocks[None, :, None], torch.tensor([[[20]]]))[0, :, 5:]
        ends = (blocks == 0) | (blocks == 20)
        seen = (
            ((blocks[:, None] - blocks).abs() <= 1)
            | ends
            | ends[:, None]
            | (drawn[..., None] == blocks).any(1)
        )
        assert 0.3 < seen.float().mean() < 0.45
        return scores.exp() * seen
    if kind == "window":
        distances = ops.hop_distances(context.graph)
        return scores.exp() * ((distances >= 0) & (distances <= 2))
    if kind == "favor":
        queries, keys = (x / 8**0.25 for x in (queries, keys))
        queries, keys = (
            (x @ attention.projection.T - x.square().sum(-1, True) / 2).exp() for x in (queries, keys)
        )
    return {
        "softmax": scores.exp(),
        "offset": scores.softmax(-2),
        "relu": queries.relu() @ keys.relu().mT,
        "favor": queries @ keys.mT,
        "kmip": scores.exp() * (scores >= scores.topk(10).values[..., -1:]),
    }[kind]


@pytest.mark.parametrize("kind", ATTENTIONS)
def test_values_and_gradients_equal_the_dense_formula(kind):
    attention = ATTENTIONS[kind](8).double()
    inputs = torch.randn(3, 2, 2, 63, 8, dtype=torch.float64, requires_grad=True)
    context = Context(**on_graph(torch.rand(63, 3)))
    weights = dense_weights(kind, attention, *inputs[:2], context)
    expected = weights @ inputs[2] / weights.sum(-1, keepdim=True).clamp(min=1e-12)
    found, probe = attention(*inputs, context), torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(output, inputs, probe)[0] for output in (found, expected))
    )


@pytest.mark.parametrize("tokens", [63, 300])
@pytest.mark.parametrize("kind", ["softmax", "offset"])
def test_bfloat16_routes_agree_with_float32_under_a_mask(kind, tokens):
    inputs, attention = torch.randn(3, 2, 2, tokens, 8).bfloat16(), ATTENTIONS[kind](8)
    context = Context(mask=torch.arange(tokens) < torch.tensor([[tokens], [20]]))
    found, expected = attention(*inputs, context), attention(*inputs.float(), context)
    torch.testing.assert_close(found[:, :, :20].float(), expected[:, :, :20], rtol=0, atol=0.06)


def test_relations_equal_their_formula():
    relations, pairs, weights = Relations(4, 2, 6), torch.randn(3, 5, 5, 4), torch.rand(3, 2, 5, 5)
    torch.testing.assert_close(relations.bias(pairs), torch.einsum("hc,bijc->bhij", relations.mix, pairs))
    attended = torch.einsum("bhij,bijc->bihc", weights, pairs).flatten(2)
    torch.testing.assert_close(relations(weights, pairs), relations.project(attended))


def test_favor_converges_to_softmax():
    inputs = torch.randn(3, 1, 1, 40, 8) * 0.5
    exact = ATTENTIONS["softmax"](8)(*inputs, Context())
    few, many = ((FavorAttention(8, blocks)(*inputs, Context()) - exact).norm() for blocks in (2, 4000))
    assert many < few / 10


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("kind", ["relu", "favor"])
def test_linear_attention_over_30000_points_in_half_precision(kind, dtype):
    queries, keys = (8 * torch.randn(2, 1, 1, 30_000, 16)).to(dtype)
    queries[..., 0] = 1
    mixed = ATTENTIONS[kind](16)(queries, keys, torch.full_like(keys, 100), Context())
    assert mixed.dtype == dtype and (mixed == 100).all()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("kind", ATTENTIONS)
def test_a_padded_cloud_in_a_block_equals_itself_alone(kind, encoding):
    block, tokens = Block(24, 2, encoding, kind), torch.randn(2, 30, 24)
    positions, spectrum = torch.randn(2, 30, 3), torch.randn(2, 30, 10)
    mask, own = torch.arange(30) < torch.tensor([[30], [11]]), on_graph(positions[1, :11])
    batch = block(tokens, Context(positions, spectrum, mask, **on_graph(positions, [30, 11])))
    torch.testing.assert_close(
        batch[1:, :11], block(tokens[1:, :11], Context(positions[1:, :11], spectrum[1:, :11], **own))
    )
    batch[1, :11].sum().backward()
    assert all(parameter.grad.isfinite().all() and parameter.grad.any() for parameter in block.parameters())


def test_a_block_names_what_it_cannot_do():
    with pytest.raises(InputError, match=r"context\.spectrum"):
        Block(8, 2)(torch.randn(1, 4, 8), Context())
    with pytest.raises(InputError, match=r"context\.walks"):
        Block(8, 2, "none", "grf")(torch.randn(1, 4, 8), Context())
    with pytest.raises(InputError, match=r"context\.graph"):
        Block(8, 2, "none", "window")(torch.randn(1, 4, 8), Context())
    with pytest.raises(InputError, match="among 3 heads"):
        Block(8, 3)
    with pytest.raises(InputError, match="relations"):
        Block(8, 2, attention="relu", pair_channels=8)


@pytest.mark.parametrize("sizes", [None, (10, 10)])
@pytest.mark.parametrize("kind", ["softmax", "offset", "relu", "favor", "kmip", "sgformer", "bigbird"])
def test_padding_may_hold_nan_also_among_several_graphs(kind, sizes):
    block, tokens = Block(18, 2, "none", kind), torch.randn(1, 20, 18)
    mask = torch.arange(20)[None] < 15
    context = Context(mask=mask, sizes=sizes)
    spoiled = tokens.masked_fill(~mask[..., None], torch.nan)
    torch.testing.assert_close(block(spoiled, context)[mask], block(tokens, context)[mask])


@pytest.mark.parametrize("shape", [(2, 20, 18), (1, 25, 18)])
def test_sizes_must_describe_one_row_of_tokens(shape):
    with pytest.raises(InputError, match="a batch of one with 20 tokens"):
        Block(18, 2, "none")(torch.randn(shape), Context(sizes=(10, 10)))
