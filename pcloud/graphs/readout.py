"""A graph's answer from counts of learned node features, as a count fingerprint gives a molecule's."""

from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import batch_norm

from pcloud.errors import check_counts, check_share

HIDDEN = 256


class CountReadout(nn.Module):
    """An MLP on the logarithms of the sums of `channels` non-negative features of each node.

    Large graphs have much the same counts, so batch normalisation takes away what they share.
    """

    def __init__(self, width: int, channels: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        check_counts("", readout=channels)
        check_share("readout_dropout", dropout)
        self.features = nn.Linear(width, channels)
        self.norm = nn.BatchNorm1d(channels)
        self.hidden = nn.Sequential(
            *(nn.Linear(channels, HIDDEN), nn.ReLU(inplace=True), nn.Dropout(dropout)),
            *(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(inplace=True), nn.Dropout(dropout)),
        )
        self.answer = nn.Linear(HIDDEN, outputs)

    def forward(
        self, nodes: Float[Tensor, "nodes width"], graphs: Int[Tensor, " nodes"], count: int
    ) -> Float[Tensor, "count outputs"]:
        features = self.features(nodes).relu_().to(self.norm.weight.dtype)
        counts = features.new_zeros(count, features.shape[1]).index_add_(0, graphs, features).log1p()
        norm = self.norm
        by_batch = self.training and count > 1  # one graph has no variance
        normed = batch_norm(counts, norm.running_mean, norm.running_var, norm.weight, norm.bias, by_batch)
        return self.answer(self.hidden(normed))
