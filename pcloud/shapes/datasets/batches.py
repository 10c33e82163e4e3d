"""Batches of Geometry and labels, made from surfaces in memory."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.data import Dataset

from pcloud.core import UNLABELLED, mix_seeds
from pcloud.shapes.datasets.augmentation import Augmentation
from pcloud.shapes.geometry import Geometry, GeometrySettings, Surface, patch


class Batch(NamedTuple):
    """What one training or validation step takes."""

    geometry: Geometry
    labels: Tensor
    grafted: Tensor  # the share of each shape that comes from the one before it in the batch
    queries: Surface | None = None  # for segmentation, the points to label
    parts: Tensor | None = None  # each one's position among the parts, or `UNLABELLED`


@dataclass
class Batches(Dataset[Batch]):
    """The shapes `rows` of a split. A data loader fetches a whole batch in one call.

    A batch's augmentation is seeded by `seed` and by the shapes in it. So it differs from batch to
    batch, and it repeats whatever the number of workers.
    """

    surfaces: Surface
    labels: Tensor
    rows: Tensor
    settings: GeometrySettings
    augmentation: Augmentation | None = None
    seed: int = 0
    parts: Tensor | None = None  # (S, n), as in `Batch`
    queries: int | None = None  # how many labelled points to draw from each shape; by default, take all

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, items: list[int]) -> Batch:
        rows = self.rows[items]
        surface = self.surfaces.select(rows)
        grafted = torch.zeros(len(rows))
        generator = None
        if self.augmentation is not None:
            generator = torch.Generator().manual_seed(mix_seeds(self.seed, *items))
            surface, grafted = self.augmentation(surface, generator)
        batch = Batch(patch(surface, self.settings, generator), self.labels[rows], grafted)
        if self.parts is None:
            return batch
        parts = self.parts[rows]
        if self.queries is not None and self.queries < parts.shape[1]:
            lots = torch.rand(parts.shape, generator=generator) + (parts == UNLABELLED)
            drawn = torch.from_numpy(lots.numpy().argpartition(self.queries)[:, : self.queries])
            surface = surface.pick(drawn)
            parts = parts.gather(1, drawn)
        return batch._replace(queries=surface, parts=parts)
