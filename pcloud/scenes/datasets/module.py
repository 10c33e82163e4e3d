"""The Lightning data module for scenes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcloud.core import UNLABELLED, Facts, SeenFiles, Source, SteppedData, mix_seeds, some, track
from pcloud.core.datasets.splits import TEST_SHARE
from pcloud.errors import InputError, check_counts, check_share
from pcloud.scenes.datasets.crops import Labelled, SceneAugmentation, choose_centre, cut, graft, paste
from pcloud.scenes.datasets.scenes import Scenes
from pcloud.scenes.geometry import Pyramid, SceneSettings, available_inputs, build_pyramid, scene_points
from pcloud.scenes.model import SceneNetwork

HELD_SCENES = 16  # kept in memory between crops
VALIDATION_POINTS = 200_000  # of each scene


class SceneBatch(NamedTuple):
    """What one step takes."""

    pyramid: Pyramid
    labels: Tensor  # each point's position among the classes, or `UNLABELLED`


class SceneData(SteppedData):
    """Crops of some scenes to train on, and other scenes to validate on. Test scenes are not used.

    Args:
        name: "lidarhd", "semantickitti", "s3dis", "generated-scenes", or "scenes" for your own files.
        root: the dataset's folder, or a zip or tar archive of it. The default is datasets/NAME.
        up: the axis that points up in the data.
        scale: metres in one unit of the data.
        cache: the folder for unpacked and converted data. The default is $PCLOUD_CACHE or the user's cache.
        validation: a share of the scenes, rounded down, or patterns of their names. With no scene to
            validate on, the last epoch is kept.
        test: the same, for `eval score`. A dataset's own test scenes take the place of a share.
        label_field: in your own files, the field that holds the labels. By default a usual name is found.
        unlabelled: ids that are neither learned nor scored.
        crop: points in a crop.
        batch_size: crops in a batch.
        steps: batches in an epoch.
        balance: from 0 to 1. At 0 a crop is centred on any point; at 1, on any class as often.
        workers: data-loader processes. On a CPU, 0 is fastest.
        geometry: how a scene becomes the model's input.
        augmentation: how crops are varied.
    """

    linked = ("names", "counts", "geometry")

    def __init__(
        self,
        name: str = "scenes",
        root: str | None = None,
        up: str | None = None,
        scale: float = 1.0,
        cache: str | None = None,
        validation: float | list[str] = 0.1,
        test: float | list[str] = TEST_SHARE,
        label_field: str | None = None,
        unlabelled: list[int] | None = None,
        crop: int = 12000,
        batch_size: int = 2,
        steps: int = 100,
        balance: float = 0.5,
        workers: int = 0,
        geometry: SceneSettings = SceneSettings(),
        augmentation: SceneAugmentation = SceneAugmentation(),
    ) -> None:
        super().__init__(steps, workers)
        check_counts("data.", crop=crop, batch_size=batch_size)
        check_share("data.balance", balance)
        self.source = Source(name, root, up, None, cache, label_field, unlabelled)
        self.scenes: Scenes = self.source.open(track=track)
        self.test = test
        self.validation = validation
        self.scale = scale
        self.crop = crop
        self.batch_size = batch_size
        self.balance = balance
        self.geometry = geometry
        self.augmentation = augmentation
        self.spectral = True
        self.choose_rows({})
        self.geometry = replace(geometry, inputs=self._inputs_at_hand())

    def choose_rows(self, seen: SeenFiles) -> None:
        self.train_rows, self.validation_rows, _ = self.scenes.divide(self.test, self.validation, seen)
        if len(self.train_rows) == 0:
            raise InputError("no scene is left to train on; lower data.test or data.validation")
        self.counts = self.scenes.class_counts(self.train_rows).tolist()

    def prepare_for(self, network: SceneNetwork) -> None:
        self.spectral = network.spectral

    def facts(self) -> Facts:
        scenes = self.scenes
        remarks = [
            f"Labels in {scenes.labels_from}: {some(scenes.classes.values())}",
            f"Inputs: {', '.join(['coordinates', *self.geometry.inputs])}",
        ]
        if self.source.name == "lidarhd":
            remarks.append("Any other class is ignored; to learn them all, use --config scenes")
        if absent := [
            name for name, count in zip(self.names.values(), self.counts, strict=True) if not count
        ]:
            remarks.append(f"No training point was found of: {some(absent)}")
        if scenes.ignored:
            remarks.append(f"Ignored, as no labelled scene: {some(scenes.ignored)}")
        if len(scenes) == sum(map(len, self.rows)):
            remarks.append("No scene is left for scoring; score this model on other files")
        identity = [[[scenes.fingerprints[row] for row in own] for own in self.rows]]
        return Facts(f"scenes with {scenes.up} up", identity, remarks, scenes.up, scenes.fingerprints)

    def _inputs_at_hand(self) -> list[str]:
        """A model must not read an input that it has never seen."""
        rows = self.train_rows[:: -(-len(self.train_rows) // 8)]
        found = {
            name
            for row in rows
            for name in available_inputs(self.scenes.read(row).cloud, self.geometry.inputs)
        }
        return [name for name in self.geometry.inputs if name in found]

    @property
    def names(self) -> dict[int, str]:
        """The classes by their ids."""
        return self.scenes.classes

    def _labelled(self, row: int) -> Labelled:
        return self.held(row, HELD_SCENES, lambda: self._read(row))

    def _read(self, row: int) -> Labelled:
        scene = self.scenes.read(row)
        labels = scene.labels[scene.cloud.finite]
        ids = list(self.names)
        positions = np.where(np.isin(labels, ids), np.searchsorted(ids, labels), UNLABELLED)
        return Labelled(
            scene_points(scene.cloud, self.geometry.inputs, self.scenes.up, self.scale), positions
        )

    def _batch(self, crops: list[Labelled]) -> SceneBatch:
        pyramids = [build_pyramid(crop.scene, self.geometry, self.spectral) for crop in crops]
        return SceneBatch(
            Pyramid.join(pyramids), torch.from_numpy(np.concatenate([crop.labels for crop in crops]))
        )

    def _cutout(self, count: int, balance: float, random: np.random.Generator) -> Labelled:
        whole = self._labelled(int(random.choice(self.train_rows)))
        centre = whole.scene.points[choose_centre(whole, balance, random)]
        share = self.augmentation.kept_share(random)
        cutout = cut(whole, centre, int(count / share))
        if share < 1:
            cutout = cutout.take(
                np.sort(random.permutation(len(cutout.labels))[: max(1, int(share * len(cutout.labels)))])
            )
        return self.augmentation(cutout, self.geometry.inputs, random)

    def _crop(self, random: np.random.Generator) -> Labelled:
        crop = self._cutout(self.crop, self.balance, random)
        if random.random() < self.augmentation.graft:
            crop = graft(crop, self._cutout(self.crop, self.balance, random), random)
        for _ in range(self.augmentation.paste):
            reach = self.geometry.voxels[0] * random.uniform(6, 14)
            crop = paste(crop, self._cutout(self.crop // 6 + 1, 1.0, random), reach, random)
        crop.scene.points[:] += random.uniform(-50, 50, 3)  # against the voxel grid
        return crop

    def training_batch(self, number: int) -> SceneBatch:
        random = np.random.default_rng(mix_seeds(self.seed, number))
        return self._batch([self._crop(random) for _ in range(self.batch_size)])

    def validation_batch(self, number: int) -> SceneBatch:
        """The middle of one validation scene."""
        whole = self._labelled(int(self.validation_rows[number]))
        return self._batch([cut(whole, np.zeros(3), VALIDATION_POINTS)])
