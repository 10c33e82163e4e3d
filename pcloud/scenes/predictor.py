"""Say which class each point of a scene belongs to."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud, as_cloud
from pcloud.core import ModelFile, Predictor, Segmentation
from pcloud.core.inference import isolated
from pcloud.core.predictor import SKIPPED
from pcloud.errors import InputError, check_count
from pcloud.geometry.voxels import voxelise
from pcloud.progress import Track, silent
from pcloud.scenes.evidence import screen
from pcloud.scenes.geometry import (
    Pyramid,
    ScenePoints,
    SceneSettings,
    available_inputs,
    build_pyramid,
    scene_points,
)
from pcloud.scenes.geometry.outliers import low_outliers, on_the_ground
from pcloud.scenes.geometry.tiles import tiles
from pcloud.scenes.model import SceneNetwork
from pcloud.scenes.standard import ASPRS, CLASSIFICATION, GROUND, LOW_NOISE, UNCLASSIFIED, are_standard

MEMORY = 4.0  # GB
MARGIN = 6  # the overlap of tiles, in voxels of the coarsest level
WIDEST_MARGIN = 30.0  # metres
BYTES_A_POINT = 1600  # what `_fits` finds for a dense survey
LARGEST_TILE = 1_500_000  # points
GOLDEN_ANGLE = 2.4  # radians


class SceneSegmenter(Predictor):
    """A trained scene segmenter with its preprocessing. Get one from `pcloud.load`.

    Attributes:
        votes: the passes that `predict` averages, unless told.
        strata: the classes that it tells apart by their height over the ground, if any.
        standard: whether its ids are those of the LAS standard.
        margin: the metres by which its tiles overlap.
    """

    network: SceneNetwork
    geometry: SceneSettings

    def __init__(self, file: ModelFile, device: torch.device, backend: Any = None) -> None:
        super().__init__(file, device, backend)
        self.votes = self.network.votes
        self.strata = self.network.strata
        self.standard = are_standard(self.names)
        self.margin = min(MARGIN * self.geometry.voxels[-1], WIDEST_MARGIN)

    @isolated()
    def predict(
        self,
        cloud: PointCloud | ArrayLike,
        *,
        up: str | None = None,
        scale: float | None = None,
        keep: Collection[int] = (),
        memory: float = MEMORY,
        votes: int | None = None,
        track: Track = silent,
    ) -> Segmentation:
        """Label every point of a cloud or an array.

        Rows that are not finite, withheld or repeated at (0, 0, 0) are no evidence, and get the label -1.
        If the model is `standard`, nor are a LAS file's classes 7 and 18, which keep their class. Nothing
        else is read from a classification. Lone returns far under the ground are found first, and hidden.

        Args:
            cloud: a scene, at any place.
            up: the axis that points up: x, y, z, -x, -y or -z. The default is `self.up`.
            scale: metres in one unit of the cloud, such as 0.001 for millimetres. By default a LAS file's
                coordinate system tells, and anything else is in metres.
            keep: classes of the cloud's classification whose points keep them as their labels.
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
        ignored, kept, set_aside = screen(cloud, self.standard, keep)
        ids = np.array(list(self.names))
        labels = np.full(len(cloud), SKIPPED)
        scores = np.zeros((len(cloud), len(ids)), np.float32)
        if not ignored.all() or not cloud.finite.any():
            evidence = np.flatnonzero(~ignored)
            whole = scene = scene_points(cloud, self.geometry.inputs, up or self.up, scale, ~ignored)
            low = low_outliers(scene.points) if self._outlier_class else np.zeros(len(evidence), bool)
            outliers, evidence = evidence[low], evidence[~low]
            if len(outliers):  # anew, so that they have no part in the median either
                ignored[outliers] = True
                scene = scene_points(cloud, self.geometry.inputs, up or self.up, scale, ~ignored)
            for rows, found in self._by_tile(scene, memory, votes, track):
                labels[evidence[rows]] = ids[found.argmax(1)]
                scores[evidence[rows]] = found
            if len(outliers):
                ground = whole.points[~low][labels[evidence] == GROUND]
                labels[outliers] = self._outlier_class
                labels[outliers[on_the_ground(whole.points[low], ground)]] = GROUND
                scores[outliers] = labels[outliers, None] == ids
        if kept.any():
            labels[kept] = cloud.fields[CLASSIFICATION][kept]
            scores[kept] = labels[kept, None] == ids
        skipped = int(np.count_nonzero(labels == SKIPPED))
        return Segmentation(labels, scores, dict(self.names), skipped=skipped, set_aside=set_aside)

    @property
    def _outlier_class(self) -> int | None:
        """The label of returns far under the ground, if this is a model of airborne surveys."""
        airborne = (
            self.standard and self.names.get(GROUND) == ASPRS[GROUND] and "sensor" not in self.geometry.inputs
        )
        return next((label for label in (LOW_NOISE, UNCLASSIFIED) if airborne and label in self.names), None)

    def tile_points(self, memory: float) -> int:
        """How many points of an airborne survey, margin included, suit one call that may take `memory` GB."""
        return int(min(memory * 1e9 / BYTES_A_POINT, LARGEST_TILE))

    def _by_tile(
        self, scene: ScenePoints, memory: float, votes: int, track: Track
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows of each tile, and their probabilities."""
        parts = list(
            tiles(scene.points, self.margin, lambda rows: self._fits(scene.points, rows, memory * 1e9))
        )
        passes = iter(track(range(len(parts) * votes), "Labelling"))
        for tile in parts:
            part = scene.take(tile.rows) if len(parts) > 1 else scene
            found = sum(
                self.probabilities(_turned(part, vote)) for vote, _ in zip(range(votes), passes, strict=False)
            )
            found = np.asarray(found) / votes
            if self.strata:
                self.strata.apply(part.points, found, list(self.names))
            yield tile.core, found[: len(tile.core)]
        next(passes, None)  # which ends the progress bar

    def missing(self, cloud: PointCloud) -> list[str]:
        """The inputs that the model learned from and the cloud lacks. It predicts without them, less well."""
        found = available_inputs(cloud, self.geometry.inputs)
        return [name for name in self.geometry.inputs if name not in found]

    @torch.inference_mode()
    def probabilities(self, scene: ScenePoints) -> np.ndarray:
        """(N, C) for a scene or a tile, in one pass."""
        return self.network(self._pyramid(scene)).float().softmax(1).cpu().numpy()

    @isolated()
    def pyramid(self, cloud: Any, *, up: str = "z", scale: float | None = None) -> Pyramid:
        """What `self.network` takes for the finite points of a whole scene, to compile or export it.

        `predict` adds tiles, votes and its rules for outliers and heights.
        """
        return self._pyramid(scene_points(as_cloud(cloud), self.geometry.inputs, up, scale))

    def _pyramid(self, scene: ScenePoints) -> Pyramid:
        return build_pyramid(scene, self.geometry, self.network.spectral).to(self.device)

    def _fits(self, points: np.ndarray, rows: np.ndarray, budget: float) -> bool:
        """Whether one pass stays within `budget` bytes. The factors leave room for the allocator."""
        widths = self.network.settings.widths
        needed = len(rows) * (400 + 10 * widths[0] + 12 * len(self.names))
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
