"""Say what a shape is."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud
from pcloud.core.predictor import Predictor
from pcloud.shapes.geometry import Surface, describe, patch, prepare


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
