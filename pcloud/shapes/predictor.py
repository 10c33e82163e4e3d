"""Say what a shape is, or which part each of its points belongs to."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud
from pcloud.core import Predictor, Segmentation
from pcloud.core.predictor import SKIPPED
from pcloud.errors import InputError
from pcloud.shapes.geometry import (
    Description,
    GeometrySettings,
    Surface,
    describe,
    interpolate,
    patch,
    prepare,
)
from pcloud.shapes.model.pct import PctClassifier
from pcloud.shapes.model.segmenter import PctSegmenter

CHUNK = 4096  # points decoded at a time: their activations stay in the processor's cache
FARTHEST = 1e3  # in radii of the shape; only a mesh's unused vertices can lie beyond


@dataclass(frozen=True)
class Classification:
    """A classifier's answer for one cloud."""

    labels: int  # the id of the likeliest class
    scores: np.ndarray  # (C,) probabilities, in the order of `names`
    names: dict[int, str]
    skipped: int = 0  # rows left out because a coordinate was not finite

    @property
    def name(self) -> str:
        """The name of the likeliest class."""
        return self.names[self.labels]

    def top(self, count: int) -> list[tuple[str, float]]:
        """The likeliest classes and their probabilities."""
        ranked = zip(self.names.values(), self.scores.tolist(), strict=True)
        return sorted(ranked, key=lambda pair: -pair[1])[:count]


class Classifier(Predictor):
    """A trained shape classifier with its preprocessing. Get one from `pcloud.load`."""

    network: PctClassifier
    geometry: GeometrySettings

    def predict(self, cloud: PointCloud | ArrayLike, *, up: str | None = None) -> Classification:
        """Classify a cloud, a mesh or an (N, 3) array, at any place and in any unit.

        A mesh's surface is sampled by area. Rows that are not finite are skipped and counted.

        Args:
            cloud: the shape.
            up: the axis that points up: x, y, z, -x, -y or -z. The default is `self.up`. An invariant
                model has no need of it.

        Raises:
            InputError: the array is not (N, 3), or no row is finite.
        """
        cloud = cloud if isinstance(cloud, PointCloud) else PointCloud(cloud)  # type: ignore[arg-type]
        surface = describe([prepare(cloud, self.geometry, up or self.up).points], self.geometry).surface
        scores = self.probabilities(surface)[0]
        label = list(self.names)[int(scores.argmax())]
        return Classification(label, scores, dict(self.names), int((~cloud.finite).sum()))

    @torch.inference_mode()
    def probabilities(self, surface: Surface) -> np.ndarray:
        """(B, C) for a batch of surfaces made with `self.geometry`."""
        logits = self.network(patch(surface, self.geometry).to(self.device))
        return logits.float().softmax(-1).cpu().numpy()


class Segmenter(Predictor):
    """A trained part segmenter with its preprocessing. Get one from `pcloud.load`.

    Attributes:
        categories: each category's part ids. It is empty if the training data had no categories.
    """

    network: PctSegmenter
    geometry: GeometrySettings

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
            found = scores
            scores = np.zeros((len(cloud), len(self.names)), np.float32)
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
