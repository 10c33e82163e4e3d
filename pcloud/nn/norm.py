"""Batch normalisation that accepts a batch of one."""

from torch import Tensor, nn
from torch.nn.functional import batch_norm


class BatchNorm(nn.BatchNorm1d):
    """Normalises (..., channels). One row has no variance, so it uses the running statistics."""

    def forward(self, features: Tensor) -> Tensor:
        rows = features.reshape(-1, features.shape[-1])
        if not self.training or rows.shape[0] > 1:
            return super().forward(rows).view_as(features)
        statistics = (self.running_mean, self.running_var, self.weight, self.bias)
        return batch_norm(rows, *statistics, eps=self.eps).view_as(features)
