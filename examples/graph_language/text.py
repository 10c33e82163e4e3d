"""A node's two-hop neighbourhood as text, and the hop-window mask over its tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from pcloud import ops
from pcloud.core.attention import token_hops

NO_NODE = -1


class Text(NamedTuple):
    """One neighbourhood, ready for a language model."""

    ids: Int[Tensor, " tokens"]
    nodes: Int[Tensor, " tokens"]  # the node that each token belongs to, or `NO_NODE`
    hops: Int[Tensor, "tokens tokens"]  # between their nodes; -1 where there is no path


def serialise(graph: ops.Graph, words: Sequence[str], centre: int = 0) -> list[tuple[str, int]]:
    """Pieces of text with their nodes: each neighbour followed by its own and a comma, then the centre.

    A causal model looks only backwards. So the centre comes last, and the comma belongs to the
    neighbour: under a window of one hop, it is the token that can pass the second hop on to the centre.
    """
    adjacency = graph.adjacency()

    def neighbours(node: int) -> list[int]:
        row = adjacency.indices[adjacency.indptr[node] : adjacency.indptr[node + 1]]
        return sorted(set(row.tolist()) - {centre})

    pieces = [("Links:", NO_NODE)]
    for near in neighbours(centre):
        far = [(f" {words[node]}", node) for node in neighbours(near)]
        pieces += [(f" {words[near]}", near), *far, (",", near)]
    return [*pieces, (f" {words[centre]}", centre)]


def tokenise(
    tokenizer: PreTrainedTokenizerBase, graph: ops.Graph, words: Sequence[str], centre: int = 0
) -> Text:
    """Tokenise the text piece by piece, so that no token spans two nodes."""
    pieces, owners = zip(*serialise(graph, words, centre), strict=True)
    ids = tokenizer(list(pieces), add_special_tokens=False)["input_ids"]
    nodes = torch.tensor([node for node, own in zip(owners, ids, strict=True) for _ in own])
    return Text(torch.tensor([token for own in ids for token in own]), nodes, token_hops(graph, nodes))


def window(text: Text, hops: int) -> Bool[Tensor, "tokens tokens"]:
    """A token sees itself and, among earlier tokens, those within `hops` and those of no node."""
    return ((text.hops >= 0) & (text.hops <= hops) | (text.nodes == NO_NODE)).tril()


def window_mask(
    texts: Sequence[Text], hops: int, dtype: torch.dtype
) -> Float[Tensor, "batch 1 tokens tokens"]:
    """The `attention_mask` of texts padded at their ends. Transformers adds a 4-D mask to the scores."""
    seen = torch.eye(max(len(text.ids) for text in texts), dtype=torch.bool).repeat(len(texts), 1, 1, 1)
    for own, text in zip(seen, texts, strict=True):
        own[0, : len(text.ids), : len(text.ids)] = window(text, hops)
    return torch.zeros_like(seen, dtype=dtype).masked_fill(~seen, torch.finfo(dtype).min)
