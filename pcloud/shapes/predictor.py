"""Say what a shape is, or which part each of its points belongs to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud, as_cloud
from pcloud.core import Predictor, Segmentation
from pcloud.core.inference import isolated
from pcloud.core.predictor import SKIPPED
from pcloud.errors import InputError, error_context
from pcloud.geometry.strays import Screening, screen
from pcloud.shapes.geometry import (
    Description,
    Geometry,
    GeometrySettings,
    Prepared,
    Surface,
    describe,
    interpolate,
    patch,
    prepare,
)
from pcloud.shapes.model.pct import PctClassifier, PctEncoder
from pcloud.shapes.model.segmenter import PctSegmenter

# Clouds are described in large batches, because torch's threads spin for a while after each of its turns.
BATCH = 256
BATCH_POINTS = 2_000_000  # a batch ends early once it holds so many
ENCODED = 16  # clouds that the network takes at a time: their activations stay in the processor's cache
CHUNK = 4096  # points decoded at a time: their activations stay in the processor's cache
FARTHEST = 1e3  # in radii of the shape; only a mesh's unused vertices can lie beyond


@dataclass(frozen=True)
class Classification:
    """A classifier's answer for one cloud."""

    labels: int  # the id of the likeliest class
    scores: np.ndarray  # (C,) probabilities, in the order of `names`
    names: dict[int, str]
    skipped: int = 0  # rows that did not count
    set_aside: dict[str, int] = field(default_factory=dict)  # those rows, by `Screening`'s reasons
    unfamiliar: float = 0.0  # from 0 to 1; above a half, the shape is unlike those of training

    @property
    def name(self) -> str:
        """The name of the likeliest class."""
        return self.names[self.labels]

    def top(self, count: int) -> list[tuple[str, float]]:
        """The likeliest classes and their probabilities."""
        ranked = zip(self.names.values(), self.scores.tolist(), strict=True)
        return sorted(ranked, key=lambda pair: -pair[1])[:count]


class Shape(NamedTuple):
    """One input, ready for `describe`."""

    prepared: Prepared
    finite: np.ndarray
    screening: Screening


class ShapePredictor(Predictor):
    """What a classifier and a part segmenter share.

    Both take a `PointCloud`, a mesh, or whatever `as_cloud` does, at any place and in any unit. A mesh's
    surface is sampled by area. Rows that are masked or not finite, repeated rows at (0, 0, 0) and far
    strays are set aside and counted.
    """

    network: PctEncoder
    geometry: GeometrySettings

    @isolated()
    @torch.inference_mode()
    def embed(self, clouds: Iterable[Any], *, up: str | None = None) -> np.ndarray:
        """(B, D) unit vectors, whose products say how alike two shapes are. Arguments are as in `predict`."""
        found = [
            self.network.embed(geometry)
            for _, description in self._batches(clouds, up)
            for geometry in self._patches(description.surface)
        ]
        return torch.cat(found).cpu().numpy() if found else self.embed([np.eye(3)])[:0]

    @isolated()
    def inputs(self, clouds: Iterable[Any], *, up: str | None = None) -> Geometry:
        """What `self.network` takes for a batch of clouds, to compile, export or differentiate it."""
        surface = self._describe([self._shape(cloud, up) for cloud in clouds]).surface
        return patch(surface, self.geometry).to(self.device)

    def _shape(self, cloud: Any, up: str | None) -> Shape:
        cloud = as_cloud(cloud)
        screening = screen(cloud)
        return Shape(prepare(cloud, self.geometry, up or self.up, screening.kept), cloud.finite, screening)

    def _describe(self, shapes: list[Shape]) -> Description:
        return describe([shape.prepared.points for shape in shapes], self.geometry, self.network.spectral)

    def _batches(self, clouds: Iterable[Any], up: str | None) -> Iterator[tuple[list[Shape], Description]]:
        structured = bool(getattr(getattr(clouds, "dtype", None), "names", None))
        if isinstance(clouds, PointCloud) or getattr(clouds, "ndim", None) == (1 if structured else 2):
            raise InputError("give a list of clouds, or a (B, N, 3) array; for one cloud, put it in a list")

        shapes: list[Shape] = []
        points = 0
        for number, cloud in enumerate(clouds):
            with error_context(f"cloud {number}"):
                shapes.append(self._shape(cloud, up))
            points += len(shapes[-1].finite)
            if len(shapes) == BATCH or points > BATCH_POINTS:
                yield shapes, self._describe(shapes)
                shapes = []
                points = 0
        if shapes:
            yield shapes, self._describe(shapes)

    def _patches(self, surface: Surface) -> list[Geometry]:
        """The network's inputs, for a few of the surfaces each."""
        parts = (
            surface.select(slice(first, first + ENCODED)) for first in range(0, len(surface.points), ENCODED)
        )
        return [patch(part, self.geometry).to(self.device) for part in parts]


class Classifier(ShapePredictor):
    """A trained shape classifier with its preprocessing. Get one from `pcloud.load`."""

    network: PctClassifier
    geometry: GeometrySettings

    @isolated()
    def predict(self, cloud: PointCloud | ArrayLike, *, up: str | None = None) -> Classification:
        """Say what one object is.

        Args:
            cloud: the shape.
            up: the axis that points up: x, y, z, -x, -y or -z. The default is `self.up`. An invariant
                model has no need of it.

        Raises:
            InputError: the array holds no points, or no row is finite.
        """
        shapes = [self._shape(cloud, up)]
        return self._classify(shapes, self._describe(shapes))[0]

    @isolated()
    def predict_many(self, clouds: Iterable[Any], *, up: str | None = None) -> list[Classification]:
        """`predict` for each of some clouds of any sizes, in batches. A refusal gives the cloud's number."""
        return [result for batch in self._batches(clouds, up) for result in self._classify(*batch)]

    @torch.inference_mode()
    def probabilities(self, surface: Surface) -> np.ndarray:
        """(B, C) for a batch of surfaces made with `self.geometry`."""
        logits = self.network(patch(surface, self.geometry).to(self.device))
        return logits.float().softmax(-1).cpu().numpy()

    @torch.inference_mode()
    def _classify(self, shapes: list[Shape], description: Description) -> list[Classification]:
        judged = map(self.network.judge, self._patches(description.surface))
        probabilities, unfamiliar = (torch.cat(parts).cpu().numpy() for parts in zip(*judged, strict=True))
        return [
            Classification(
                labels=list(self.names)[int(probabilities[row].argmax())],
                scores=probabilities[row],
                names=dict(self.names),
                skipped=sum(shape.screening.set_aside.values()),
                set_aside=shape.screening.set_aside,
                unfamiliar=float(unfamiliar[row]),
            )
            for row, shape in enumerate(shapes)
        ]


class Segmenter(ShapePredictor):
    """A trained part segmenter with its preprocessing. Get one from `pcloud.load`.

    Attributes:
        categories: each category's part ids. It is empty if the training data had no categories.
    """

    network: PctSegmenter
    geometry: GeometrySettings

    @isolated()
    def predict(
        self, cloud: PointCloud | ArrayLike, category: str | None = None, *, up: str | None = None
    ) -> Segmentation:
        """Label every point of a cloud, or every vertex of a mesh. Rows that are set aside get -1.

        Args:
            cloud: one object.
            category: such as "Chair". Only its parts compete. By default the model infers it.
            up: the axis that points up: x, y, z, -x, -y or -z. The default is `self.up`.

        Raises:
            InputError: the array holds no points, no row is finite, or there is no such category.
        """
        shape = self._shape(cloud, up)
        return self._segment(shape, self._describe([shape]), category)

    @isolated()
    def predict_many(
        self,
        clouds: Iterable[Any],
        category: str | Sequence[str | None] | None = None,
        *,
        up: str | None = None,
    ) -> list[Segmentation]:
        """`predict` for each of some clouds of any sizes, with one category for all or one for each."""
        if category is None or isinstance(category, str):
            categories: Iterator[str | None] = repeat(category)
        elif len(clouds := list(clouds)) == len(category):
            categories = iter(category)
        else:
            raise InputError(f"there are {len(clouds)} clouds and {len(category)} categories")
        return [
            self._segment(
                shape,
                Description(surface.select(slice(row, row + 1)), graph, axes[row, None]),
                next(categories),
            )
            for shapes, (surface, graph, axes) in self._batches(clouds, up)
            for row, shape in enumerate(shapes)
        ]

    def _segment(self, shape: Shape, description: Description, category: str | None) -> Segmentation:
        given = None if category is None else self.find_category(category)
        kept = shape.screening.kept
        found, category = self.probabilities(description, shape.prepared.whole[kept[shape.finite]], given)
        scores = found
        if not kept.all():
            scores = np.zeros((len(kept), len(self.names)), np.float32)
            scores[kept] = found
        labels = np.where(kept, np.array(list(self.names))[scores.argmax(1)], SKIPPED)
        counts = shape.screening.set_aside
        return Segmentation(
            labels, scores, dict(self.names), category, category != given, sum(counts.values()), counts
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
