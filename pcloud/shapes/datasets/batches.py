"""Batches of Geometry and labels, made from surfaces in memory."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from pcloud.cloud import PointCloud
from pcloud.core import UNLABELLED, mix_seeds
from pcloud.shapes.datasets.augmentation import Augmentation
from pcloud.shapes.datasets.sensor import CLUTTER, Sensor
from pcloud.shapes.geometry import Geometry, GeometrySettings, Surface, describe, patch, prepare


class Batch(NamedTuple):
    """What one training or validation step takes."""

    geometry: Geometry
    labels: Tensor
    grafted: Tensor  # the share of each shape that comes from the one before it in the batch
    queries: Surface | None = None  # for segmentation, the points to label
    parts: Tensor | None = None  # each one's position among the parts, or `UNLABELLED`
    taught: Tensor | None = None  # the teachers' logits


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
    sensor: Sensor | None = None  # it scans upright surfaces, which are then prepared and described anew
    spectral: bool = True  # whether those need their spectrum
    taught: Tensor | None = None  # (S, C), as in `Batch`

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, items: list[int]) -> Batch:
        rows = self.rows[items]
        surface = self.surfaces.select(rows)
        parts = None if self.parts is None else self.parts[rows]
        if self.sensor is not None:
            surface, parts = self._scan(self.sensor, surface, parts, items)
        grafted = torch.zeros(len(rows))
        generator = None
        if self.augmentation is not None:
            generator = torch.Generator().manual_seed(mix_seeds(self.seed, *items))
            surface, grafted = self.augmentation(surface, generator)
        batch = Batch(patch(surface, self.settings, generator), self.labels[rows], grafted)
        if parts is None:
            return batch if self.taught is None else batch._replace(taught=self.taught[rows])
        if self.queries is not None and self.queries < parts.shape[1]:
            lots = torch.rand(parts.shape, generator=generator) + (parts == UNLABELLED)
            drawn = torch.from_numpy(lots.numpy().argpartition(self.queries)[:, : self.queries])
            surface = surface.pick(drawn)
            parts = parts.gather(1, drawn)
        return batch._replace(queries=surface, parts=parts)

    def _scan(
        self, sensor: Sensor, surface: Surface, parts: Tensor | None, items: list[int]
    ) -> tuple[Surface, Tensor | None]:
        """The surfaces as the sensor sees them, and their points' parts. Clutter belongs to no part."""
        clouds = []
        sources = torch.full(surface.points.shape[:2], CLUTTER)
        for place, length in enumerate(surface.lengths.tolist()):
            random = np.random.default_rng([self.seed, items[place]])
            points, rows = sensor(
                surface.points[place, :length].numpy(), surface.planes[place, :length].numpy(), random
            )
            prepared = prepare(PointCloud(points), self.settings)
            clouds.append(prepared.points)
            sources[place, : len(prepared.points)] = torch.from_numpy(rows[prepared.rows])
        if parts is not None:
            parts = parts.gather(1, sources.clamp(min=0)).masked_fill(sources == CLUTTER, UNLABELLED)
        return describe(clouds, self.settings, self.spectral).surface, parts
