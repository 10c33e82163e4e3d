"""BigBird's block-sparse attention (arXiv 2007.14062), over the tokens in their given order."""

import torch
from jaxtyping import Int
from torch import Tensor

from pcloud.errors import check_count
from pcloud.nn.attention.base import Attention, Heads
from pcloud.nn.context import Context

PRIME = 2**31 - 1


class BigBirdAttention(Attention):
    """A block of tokens sees itself, its two neighbours, the first and the last block, and some at random.

    The first and the last block see all. The random blocks depend on a block's number and on the number of
    tokens alone, so predictions repeat. The defaults are those of GraphGPS.
    """

    options = ("block_size", "random_blocks")

    def __init__(self, head_dim: int, block_size: int = 3, random_blocks: int = 3) -> None:
        super().__init__(head_dim)
        check_count("block_size", block_size)
        check_count("random_blocks", random_blocks, least=0)
        self.block_size = block_size
        self.random_blocks = random_blocks

    def seen_blocks(self, own: Int[Tensor, "batch n 1"], last: Int[Tensor, "batch 1 1"]) -> Tensor:
        """(batch, n, 5 + random_blocks) numbers of blocks, which may repeat."""
        draws = own * self.random_blocks + torch.arange(self.random_blocks, device=own.device) + 1
        for _ in range(3):
            draws = (draws * draws + 48271 * draws + 12345) % PRIME
        fixed = [0 * own, last.expand_as(own), own, (own - 1).clamp(min=0), torch.minimum(own + 1, last)]
        return torch.cat([*fixed, draws % (last + 1)], 2)

    def forward(self, queries: Heads, keys: Heads, values: Heads, context: Context) -> Heads:
        batch, _, tokens, _ = queries.shape
        mask = context.mask
        if mask is None:
            mask = torch.ones(batch, tokens, dtype=torch.bool, device=queries.device)
        # Tokens are ranked among the real ones, so that padding changes nothing wherever it is.
        rows = (~mask).to(torch.uint8).argsort(dim=1, stable=True)
        ranks = (mask.cumsum(1) - 1).clamp(min=0)
        counts = mask.sum(1)[:, None, None]
        own, last = ranks[..., None] // self.block_size, (counts - 1) // self.block_size

        def members(blocks: Tensor) -> tuple[Tensor, Tensor]:
            """The rows of (batch, n, some) blocks, and which are real and no repeat."""
            repeated = (blocks[..., None] == blocks[..., None, :]).tril(-1).any(3)
            places = blocks[..., None] * self.block_size + torch.arange(self.block_size, device=blocks.device)
            valid = (places < counts[..., None]) & ~repeated[..., None]
            places = torch.minimum(places.flatten(2), counts - 1)
            return rows.gather(1, places.flatten(1)).view_as(places), valid.flatten(2)

        seen, valid = members(self.seen_blocks(own, last))
        scores = (queries[..., None, :] * _take(keys, seen)).sum(4) * self.scale
        weights = scores.masked_fill(~valid[:, None], -torch.inf).softmax(3)
        mixed = (weights[..., None] * _take(values, seen)).sum(3).to(values.dtype)

        ends = members(torch.cat([0 * last, last], 2))[0][:, 0]
        scores = (_take(queries, ends) * self.scale) @ keys.mT
        overall = scores.masked_fill(~mask[:, None, None], -torch.inf).softmax(3) @ values
        slots = ranks % self.block_size + self.block_size * (own[..., 0] > 0)
        return torch.where(
            ((own == 0) | (own == last))[:, None], _take(overall, slots).to(values.dtype), mixed
        )


def _take(part: Heads, rows: Int[Tensor, "batch ..."]) -> Tensor:
    """(batch, heads, ..., channels) those rows of every head."""
    batch, heads, tokens, channels = part.shape
    firsts = torch.arange(batch * heads, device=rows.device).view(batch, heads, 1) * tokens
    picked = part.reshape(-1, channels).index_select(0, (firsts + rows.flatten(1)[:, None]).flatten())
    return picked.view(batch, heads, *rows.shape[1:], channels)
