"""How unlike its training data a shape is to a classifier, by the Mahalanobis distance of its embedding."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Float
from scipy.special import stdtrit
from torch import Tensor, nn

SHRINKAGE = 0.05  # of the mean variance, added to each; few shapes get more
ALARMS = 0.05  # the share of held-out shapes that score above a half
FEW = 60  # held-out shapes
SPREAD = 0.6  # the least standard deviation that is assumed of so few log distances
NOISE_KINDS = 2


class Familiarity(nn.Module):
    """One Gaussian for each class, all with the same covariance (Lee et al., arXiv 1807.03888).

    Points that fill a volume look much like a bush, so two more Gaussians stand for such noise.
    """

    whitening: Tensor
    means: Tensor
    calibration: Tensor  # the log distance that scores a half, and the width of the step around it

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("whitening", torch.eye(width))
        self.register_buffer("means", torch.zeros(classes + NOISE_KINDS, width))
        self.register_buffer("calibration", torch.ones(2))

    def fit(self, trained: Tensor, labels: Tensor, held_out: Tensor, noise: Sequence[Tensor]) -> None:
        """From the embeddings of training shapes of every class, of others, and of each kind of noise."""
        groups = [trained[labels == label] for label in range(len(self.means) - NOISE_KINDS)]
        self.means.copy_(torch.stack([group.mean(0) for group in (*groups, *noise)]))
        offsets = (trained - self.means[labels]).double()
        variances, axes = torch.linalg.eigh(offsets.T @ offsets / len(offsets))
        floor = (SHRINKAGE + len(axes) / len(offsets)) * variances.mean() + 1e-7
        self.whitening.copy_(axes / (variances + floor).sqrt())
        distances = self._log_distances(held_out)[0]
        usual, rare = distances.quantile(torch.tensor([0.5, 1 - ALARMS]))
        if (count := len(distances)) < FEW:  # too few to reach the tail, so take a prediction interval
            spread = distances.std(correction=int(count > 1)).clamp(min=SPREAD) * (1 + 1 / count) ** 0.5
            rare = rare.maximum(distances.mean() + stdtrit(max(count - 1, 1), 1 - ALARMS) * spread)
        self.calibration.copy_(torch.stack([rare, ((rare - usual) / 3).clamp(min=0.1)]))

    def forward(self, embeddings: Float[Tensor, "batch width"]) -> Float[Tensor, " batch"]:
        """From 0 to 1. A usual shape scores about 0.05."""
        to_class, to_noise = self._log_distances(embeddings)
        threshold, width = self.calibration
        return (torch.maximum(to_class - threshold, to_class - to_noise) / width).sigmoid()

    def _log_distances(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Of the squares, to the nearest class and to the nearest kind of noise."""
        offsets = (embeddings @ self.whitening)[:, None] - self.means @ self.whitening
        logs = (offsets.square().sum(2) + 1e-6).log()
        return logs[:, :-NOISE_KINDS].amin(1), logs[:, -NOISE_KINDS:].amin(1)


def noise_clouds(count: int, points: int) -> list[list[np.ndarray]]:
    """For each of the `NOISE_KINDS`, so many stretched clouds: Gaussian ones, and filled boxes."""
    random = np.random.default_rng(0)
    return [
        [draw(size=(points, 3)) * random.uniform(0.5, 1, 3) for _ in range(count)]
        for draw in (random.normal, random.uniform)
    ]
