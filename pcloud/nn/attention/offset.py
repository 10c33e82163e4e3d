"""PCT's offset attention (arXiv 2012.09688)."""

import torch

from pcloud.nn.attention.base import DenseAttention, Scores
from pcloud.nn.context import Context


class OffsetAttention(DenseAttention):
    """Weights normalised by a softmax over the queries, then by their sum over the keys."""

    offset = True

    def weights(self, scores: Scores, context: Context) -> Scores:
        if context.mask is not None:
            scores = scores.masked_fill(~context.mask[:, None, :, None], torch.finfo(scores.dtype).min / 2)
        # Dividing by the sum over keys is a softmax of the logarithms, which cannot underflow.
        return super().weights(scores.log_softmax(-2), context)
