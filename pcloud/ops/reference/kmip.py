"""k-MIP attention with the whole score matrix written out."""

import torch
from torch import Tensor


def top_keys(q: Tensor, k: Tensor, top_k: int) -> tuple[Tensor, Tensor]:
    """The twin of `ops.top_keys`: indices and scores."""
    # A matrix product may round the scores of two equal keys differently.
    scores, indices = (q[..., :, None, :] * k[..., None, :, :]).sum(-1).sort(descending=True, stable=True)
    return indices[..., :top_k], scores[..., :top_k]


def kmip_attention(q: Tensor, k: Tensor, v: Tensor, top_k: int, *, scale: float | None = None) -> Tensor:
    """The twin of `ops.kmip_attention`."""
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    chosen = torch.zeros_like(scores, dtype=torch.bool).scatter(-1, top_keys(q, k, top_k)[0], True)
    return scores.masked_fill(~chosen, -torch.inf).softmax(-1) @ v
