"""Dropout that draws eight channels at once, since on a CPU drawing them takes a third of a training step."""

import torch
from torch import Tensor, nn

from pcloud.ops.operators import is_traced


class Dropout(nn.Dropout):
    """On a CPU, the rate is rounded to a 256th."""

    def forward(self, features: Tensor) -> Tensor:
        dropped = round(256 * self.p)
        if not (self.training and features.is_cpu and 0 < dropped < 256) or is_traced():
            return super().forward(features)
        words = torch.empty(-(-features.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: features.numel()].view(features.shape) >= dropped
        return features * kept.view(torch.uint8).to(features.dtype) * (256 / (256 - dropped))
