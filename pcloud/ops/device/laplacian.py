"""A graph Laplacian as the eigensolver needs it. Only matrices of the block's width go to the host."""

import numpy as np
import scipy.linalg
import torch
from torch import Tensor

from pcloud.ops.device.lists import Adjacency, connected_pieces, grouped


class DeviceLaplacian:
    """The twin of `Laplacian`, for the nodes `first` to `stop` of an adjacency. No edge may leave them."""

    def __init__(self, adjacency: Adjacency, first: int, stop: int, normalised: bool) -> None:
        starts, owners, columns = adjacency.pairs
        own = slice(int(starts[first]), int(starts[stop]))
        linked = starts[first : stop + 1].diff() > 0
        self.nodes = linked.nonzero()[:, 0]
        numbers = linked.cumsum(0) - 1
        self.size = len(self.nodes)
        self._pairs = grouped(numbers[owners[own] - first], numbers[columns[own] - first], self.size)
        _, rows, columns = self._pairs
        values = adjacency.weights[own]
        self._pieces = connected_pieces(rows, columns, self.size)
        self.rank = self.size - len(self._pieces.unique())
        degrees = Adjacency(self._pairs, values).degrees()
        null = torch.ones_like(degrees)
        self._diagonal = degrees
        self.ceiling = 2.0
        if normalised:
            null, self._diagonal = degrees.sqrt(), null
            values = values / (null[rows] * null[columns])
        elif self.size:
            around = Adjacency(self._pairs, values * degrees[columns]).degrees() / degrees
            self.ceiling = float((degrees + around).max())
        self._values = values
        self._null = (null / self._piece_sums(null**2).sqrt())[:, None]

    def _piece_sums(self, rows: Tensor) -> Tensor:
        return torch.zeros_like(rows).index_add_(0, self._pieces, rows)[self._pieces]

    def _shifted(self, block: Tensor, centre: float) -> Tensor:
        return (self._diagonal - centre)[:, None] * block - self._pairs.sums(self._values[None], block[None])[
            0
        ]

    def start(self, width: int) -> Tensor:
        """The same scattered block at every call, without a generator of the device's."""
        counter = torch.arange(self.size * width, dtype=torch.float64, device=self.nodes.device)
        return (1e5 * counter.sin()).frac().view(self.size, width)

    def damp(self, block: Tensor, above: float, degree: int, dtype: type) -> Tensor:
        """Always in float64: launches take the time here, not arithmetic."""
        centre, half = (self.ceiling + above) / 2, (self.ceiling - above) / 2
        before = block
        block = self._shifted(block, centre) / half
        for _ in range(degree - 1):
            before, block = block, self._shifted(block, centre).mul_(2 / half).sub_(before)
        return block

    def ritz(self, block: Tensor) -> tuple[np.ndarray, Tensor, np.ndarray]:
        """The best values and vectors within the block's span, and their residuals."""
        block = block - self._null * self._piece_sums(self._null * block)
        image = self._shifted(block, 0.0)
        values, mix = scipy.linalg.eigh(
            *((block.T @ part).cpu().numpy() for part in (image, block)), check_finite=False
        )
        vectors, image = (part @ block.new_tensor(mix) for part in (block, image))
        return values, vectors, (image - vectors * block.new_tensor(values)).norm(dim=0).cpu().numpy()

    def dense_modes(self, count: int) -> tuple[np.ndarray, Tensor]:
        """The lowest `count` that are not zero, by a dense solve."""
        matrix = self._diagonal.diag()
        nulls = self.size - self.rank
        matrix[self._pairs.owners, self._pairs.columns] = -self._values
        values, vectors = torch.linalg.eigh(matrix)
        return values[nulls : nulls + count].cpu().numpy(), vectors[:, nulls : nulls + count]
