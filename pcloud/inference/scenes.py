"""Say which class each point of a scene belongs to."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.geometry.scene import ScenePoints, SceneSettings, available_inputs, build_pyramid, scene_points
from pcloud.geometry.scene.tiles import tiles
from pcloud.geometry.voxels import voxelise
from pcloud.inference.predictor import Predictor
from pcloud.inference.segmenter import SKIPPED, Segmentation
from pcloud.progress import Track, silent

MEMORY = 4.0  # GB
MARGIN = 6  # the overlap of tiles, in voxels of the coarsest level


class SceneSegmenter(Predictor):
    """A trained scene segmenter with its preprocessing. Get one from `pcloud.load`."""

    geometry: SceneSettings

    def predict(
        self,
        cloud: PointCloud | ArrayLike,
        *,
        up: str | None = None,
        scale: float = 1.0,
        memory: float = MEMORY,
        track: Track = silent,
    ) -> Segmentation:
        """Label every point of a cloud or an (N, 3) array. A file's own classification is never read.

        Args:
            cloud: a scene, at any place. Rows that are not finite get the label -1.
            up: the axis that points up: x, y, z, -x, -y or -z. The default is `self.up`.
            scale: metres in one unit of the cloud, such as 0.001 for millimetres.
            memory: GB to work in, beside the cloud and the result. A scene that needs more is cut into
                tiles that overlap, and attention then reaches across one tile only.
            track: reports the progress over the tiles.

        Raises:
            InputError: the array is not (N, 3), no row is finite, or a setting is out of range.
        """
        if not memory > 0:
            raise InputError(f"memory must be a number of GB above zero, not {memory}")
        cloud = cloud if isinstance(cloud, PointCloud) else PointCloud(cloud)  # type: ignore[arg-type]
        scene = scene_points(cloud, self.geometry.inputs, up or self.up, scale)
        margin = MARGIN * self.geometry.voxels[-1]
        parts = list(tiles(scene.points, margin, lambda rows: self._fits(scene.points, rows, memory * 1e9)))
        finite = np.flatnonzero(cloud.finite)
        labels, scores = np.full(len(cloud), SKIPPED), np.zeros((len(cloud), len(self.names)), np.float32)
        for number in track(range(len(parts)), "Labelling"):
            tile = parts[number]
            found, rows = self.probabilities(scene.take(tile.rows))[: len(tile.core)], finite[tile.core]
            labels[rows], scores[rows] = np.array(list(self.names))[found.argmax(1)], found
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
        """Whether one pass stays within `budget` bytes, by factors measured with benchmarks/scenes.py."""
        widths = self.network.settings.widths
        needed, members = len(rows) * (400 + 20 * widths[0] + 12 * len(self.names)), None
        for size, width in zip(self.geometry.voxels, widths, strict=True):
            if needed > budget:
                return False
            members = voxelise(points[rows] if members is None else members, size).centres
            needed += len(members) * (90 * self.geometry.k + 40 * width)
        return needed <= budget
