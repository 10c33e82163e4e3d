"""Check an attention tensor once, at the public edge."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from pcloud.errors import InputError

Attention = Float[Tensor, "... queries tokens"]
Allowed = Bool[Tensor, "queries tokens"] | None
Queries = Int[Tensor, " queries"] | None


class Weights(NamedTuple):
    """Attention on the host, in float64. A row sums to 1, or to 0 if its query attends to nothing."""

    rows: Float[Tensor, "heads queries tokens"]
    live: Bool[Tensor, "heads queries"]
    allowed: Bool[Tensor, "queries tokens"]

    def beside_uniform(self) -> Float[Tensor, "2 queries tokens"]:
        """Each pair's share of all attention, and its share if the same queries spread theirs evenly."""
        even = self.live.sum(0).double() / self.allowed.sum(1).clamp(min=1)
        return torch.stack([self.rows.sum(0), even[:, None] * self.allowed]) / self.live.sum()


def check_weights(attention: Attention, allowed: Allowed = None) -> Weights:
    """Pool the leading axes and normalise the rows."""
    rows = torch.as_tensor(attention).detach().cpu().double()
    if rows.ndim < 2 or rows.numel() == 0:
        raise InputError(f"attention must be (..., queries, tokens), not {tuple(rows.shape)}")
    rows = rows.reshape(-1, *rows.shape[-2:])
    totals = rows.sum(2, keepdim=True)
    if not (rows.min() >= 0 and totals.isfinite().all()):
        raise InputError("attention must be finite and not negative; give the weights, not the scores")
    if not totals.any():
        raise InputError("the attention is zero everywhere, so there is nothing to measure")
    mask = torch.ones(rows.shape[1:], dtype=torch.bool) if allowed is None else torch.as_tensor(allowed).cpu()
    if mask.dtype != torch.bool or mask.shape != rows.shape[1:]:
        raise InputError(
            f"allowed must be {tuple(rows.shape[1:])} of bool, not {tuple(mask.shape)} of {mask.dtype}"
        )
    if allowed is not None and rows.masked_fill(mask, 0).any():
        raise InputError("some attention lies outside allowed, which must be True where a query may attend")
    return Weights(rows / totals.where(totals > 0, 1), totals[..., 0] > 0, mask)


def check_queries(queries: Queries, tokens: int, rows: int | None = None) -> Int[Tensor, " queries"]:
    """The token behind each of so many `rows`; by default, every token in order."""
    found = torch.arange(tokens) if queries is None else torch.as_tensor(queries).cpu()
    whole = found.ndim == 1 and not found.is_floating_point() and found.dtype != torch.bool
    if not (whole and ((found >= 0) & (found < tokens)).all()):
        raise InputError(f"queries must be a list of tokens from 0 to {tokens - 1}")
    if rows not in (None, len(found)):
        raise InputError(
            f"the attention has {rows} rows for {len(found)} queries; name their tokens in queries="
        )
    return found.long()
