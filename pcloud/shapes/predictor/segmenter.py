"""Say which part each point belongs to."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud
from pcloud.core.predictor import Predictor
from pcloud.errors import InputError
from pcloud.shapes.geometry import describe, interpolate, patch, prepare
from pcloud.shapes.geometry.surface import Description

CHUNK = 4096  # points decoded at a time: their activations stay in the processor's cache
SKIPPED = -1
FARTHEST = 1e3  # in radii of the shape; only a mesh's unused vertices can lie beyond


@dataclass(frozen=True)
class Segmentation:
    """A segmenter's answer for one cloud, with a row for each of its rows."""

    labels: np.ndarray  # (N,) the training data's own ids; -1 where a coordinate was not finite
    scores: np.ndarray  # (N, C) probabilities, in the order of `names`; zeros in those rows
    names: dict[int, str]
    category: str | None = None  # None if the model has no categories
    inferred: bool = False  # whether the model chose the category
    skipped: int = 0  # how many labels are -1


class Segmenter(Predictor):
    """A trained part segmenter with its preprocessing. Get one from `pcloud.load`.

    Attributes:
        categories: each category's part ids. It is empty if the training data had no categories.
    """

    def predict(
        self, cloud: PointCloud | ArrayLike, category: str | None = None, *, up: str | None = None
    ) -> Segmentation:
        """Label every point of a cloud or an (N, 3) array, or every vertex of a mesh.

        Args:
            cloud: one whole object, at any place and in any unit.
            category: such as "Chair". Only its parts compete. By default the model infers it.
            up: the axis that points up: x, y, z, -x, -y or -z. The default is `self.up`.

        Raises:
            InputError: the array is not (N, 3), no row is finite, or there is no such category.
        """
        cloud = cloud if isinstance(cloud, PointCloud) else PointCloud(cloud)  # type: ignore[arg-type]
        given = None if category is None else self.find_category(category)
        prepared = prepare(cloud, self.geometry, up or self.up)
        finite = cloud.finite
        scores, category = self.probabilities(
            describe([prepared.points], self.geometry), prepared.whole, given
        )
        if not finite.all():
            scores, found = np.zeros((len(cloud), len(self.names)), np.float32), scores
            scores[finite] = found
        labels = np.where(finite, np.array(list(self.names))[scores.argmax(1)], SKIPPED)
        return Segmentation(
            labels, scores, dict(self.names), category, category != given, int((~finite).sum())
        )

    def find_category(self, text: str) -> str:
        """The category of that name, in any case."""
        if not self.categories:
            raise InputError(f"this model has no categories, so it cannot take {text!r}; leave it out")
        for name in self.categories:
            if name.casefold() == str(text).strip().casefold():
                return name
        raise InputError(f"the category is {text!r}; choose one of {', '.join(self.categories)}")

    @torch.inference_mode()
    def probabilities(
        self, description: Description, points: np.ndarray, category: str | None
    ) -> tuple[np.ndarray, str | None]:
        """(N, C) for prepared points on one described cloud, and the category that they are for."""
        geometry = patch(description.surface, self.geometry).to(self.device)
        encoded = self.network.encode(geometry)
        names: list[str | None] = [*self.categories] or [None]
        category = category or names[int(self.network.recognise(encoded.pooled).argmax())]
        number = torch.tensor([names.index(category)], device=self.device)
        scores = np.empty((len(points), len(self.names)), np.float32)
        for first in range(0, len(points), CHUNK):
            chunk = torch.from_numpy(points[first : first + CHUNK].clip(-FARTHEST, FARTHEST)).float()
            queries = interpolate(description.surface, chunk @ description.axes[0]).to(self.device)
            logits = self.network.decode(encoded, geometry.surface, queries, number)
            scores[first : first + CHUNK] = logits[0].softmax(1).cpu().numpy()
        return scores, category
