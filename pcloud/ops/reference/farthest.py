"""Farthest-point sampling from the whole distance matrix."""

import torch
from torch import Tensor

from pcloud.ops.farthest import TIE
from pcloud.ops.reference.knn import squared_distances


def farthest_points(points: Tensor, count: int, *, priority: Tensor | None = None) -> Tensor:
    """The twin of `ops.farthest_points`."""
    if priority is None:
        priority = (points.double() - points.double().mean(0)).square().sum(1)
    squares = squared_distances(points)
    picks = [int(priority.argmax())]
    while len(picks) < min(count, len(points)):
        nearest = squares[picks].amin(0)
        nearest[picks] = -1
        tied = nearest >= nearest.max() * (1 - TIE)
        picks.append(int(torch.where(tied, priority, -torch.inf).argmax()))
    return torch.tensor(picks)
