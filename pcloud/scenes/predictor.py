"""Say which class each point of a scene belongs to."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud, as_cloud
from pcloud.core import ModelFile, Predictor, Segmentation
from pcloud.core.predictor import SKIPPED
from pcloud.errors import InputError, check_count
from pcloud.geometry.voxels import voxelise
from pcloud.progress import Track, silent
from pcloud.scenes.geometry import ScenePoints, SceneSettings, available_inputs, build_pyramid, scene_points
from pcloud.scenes.geometry.tiles import tiles
from pcloud.scenes.model import SceneNetwork

MEMORY = 4.0  # GB
MARGIN = 6  # the overlap of tiles, in voxels of the coarsest level
GOLDEN_ANGLE = 2.4  # radians


class SceneSegmenter(Predictor):
    """A trained scene segmenter with its preprocessing. Get one from `pcloud.load`.

    Attributes:
        votes: the passes that `predict` averages, unless told.
        strata: the classes that it tells apart by their height over the ground, if any.
    """

    network: SceneNetwork
    geometry: SceneSettings

    def __init__(self, file: ModelFile, device: torch.device, backend: Any = None) -> None:
        super().__init__(file, device, backend)
        self.votes = self.network.votes
        self.strata = self.network.strata

    def predict(
        self,
        cloud: PointCloud | ArrayLike,
        *,
        up: str | None = None,
        scale: float = 1.0,
        memory: float = MEMORY,
        votes: int | None = None,
        track: Track = silent,
    ) -> Segmentation:
        """Label every point of a cloud or an array. A file's own classification is never read.

        Args:
            cloud: a scene, at any place. Rows that are not finite get the label -1.
            up: the axis that points up: x, y, z, -x, -y or -z. The default is `self.up`.
            scale: metres in one unit of the cloud, such as 0.001 for millimetres.
            memory: GB to work in, beside the cloud and the result. A scene that needs more is cut into
                tiles that overlap, and attention then reaches across one tile only.
            votes: passes to average, each with the scene turned against the voxel grid. One is fastest;
                the default is `self.votes`.
            track: reports the progress over the tiles and votes.

        Raises:
            InputError: the array holds no points, no row is finite, or a setting is out of range.
        """
        if not memory > 0:
            raise InputError(f"memory must be a number of GB above zero, not {memory}")
        votes = self.votes if votes is None else votes
        check_count("votes", votes)
        cloud = as_cloud(cloud)
        scene = scene_points(cloud, self.geometry.inputs, up or self.up, scale)
        margin = MARGIN * self.geometry.voxels[-1]
        parts = list(tiles(scene.points, margin, lambda rows: self._fits(scene.points, rows, memory * 1e9)))
        finite = np.flatnonzero(cloud.finite)
        labels = np.full(len(cloud), SKIPPED)
        scores = np.zeros((len(cloud), len(self.names)), np.float32)
        passes = iter(track(range(len(parts) * votes), "Labelling"))
        for tile in parts:
            part = scene.take(tile.rows)
            rows = finite[tile.core]
            found = sum(
                self.probabilities(_turned(part, vote)) for vote, _ in zip(range(votes), passes, strict=False)
            )
            found = np.asarray(found) / votes
            if self.strata:
                self.strata.apply(part.points, found, list(self.names))
            found = found[: len(rows)]
            labels[rows] = np.array(list(self.names))[found.argmax(1)]
            scores[rows] = found
        next(passes, None)  # which ends the progress bar
        return Segmentation(labels, scores, dict(self.names), skipped=len(cloud) - len(finite))

    def missing(self, cloud: PointCloud) -> list[str]:
        """The inputs that the model learned from and the cloud lacks. It predicts without them, less well."""
        found = available_inputs(cloud, self.geometry.inputs)
        return [name for name in self.geometry.inputs if name not in found]

    @torch.inference_mode()
    def probabilities(self, scene: ScenePoints) -> np.ndarray:
        """(N, C) for a scene or a tile, in one pass."""
        pyramid = build_pyramid(scene, self.geometry, self.network.spectral).to(self.device)
        return self.network(pyramid).float().softmax(1).cpu().numpy()

    def _fits(self, points: np.ndarray, rows: np.ndarray, budget: float) -> bool:
        """Whether one pass stays within `budget` bytes. The factors leave room for the allocator."""
        widths = self.network.settings.widths
        needed = len(rows) * (400 + 20 * widths[0] + 12 * len(self.names))
        members = None
        for size, width in zip(self.geometry.voxels, widths, strict=True):
            if needed > budget:
                return False
            members = voxelise(points[rows] if members is None else members, size).centres
            needed += len(members) * (90 * self.geometry.k + 40 * width)
        return needed <= budget


def _turned(scene: ScenePoints, vote: int) -> ScenePoints:
    """The scene at another heading and height against the voxel grid, unless `vote` is 0."""
    cos, sin = np.cos(GOLDEN_ANGLE * vote), np.sin(GOLDEN_ANGLE * vote)
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return scene._replace(points=scene.points @ turn + 0.37 * vote)
