"""The Lightning data module for scenes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcloud.core import Facts, SeenFiles, Source, SteppedData, mix_seeds, some, track
from pcloud.core.datasets.splits import TEST_SHARE
from pcloud.errors import InputError, check_counts, check_share
from pcloud.geometry.voxels import cells_of, keys_of
from pcloud.scenes.datasets.augmentation import SceneAugmentation
from pcloud.scenes.datasets.crops import Labelled, choose_centre, cut, graft, mirrored, paste, thinned
from pcloud.scenes.datasets.former import is_former
from pcloud.scenes.datasets.own import NARROWEST_TILE
from pcloud.scenes.datasets.partial import Targets
from pcloud.scenes.datasets.relief import log_uniform
from pcloud.scenes.datasets.scenes import Scenes
from pcloud.scenes.geometry import Pyramid, SceneSettings, available_inputs, build_pyramid, scene_points
from pcloud.scenes.model import SceneNetwork
from pcloud.scenes.standard import ASPRS, NOISE

HELD_SCENES = 24  # kept in memory between crops
CELL = 4.0  # metres; a survey's area is that of the cells which it has points in
VALIDATION_POINTS = 200_000  # of each scene


class SceneBatch(NamedTuple):
    """What one step takes."""

    pyramid: Pyramid
    labels: Tensor  # each point's position among `Targets.sets`, or `UNLABELLED`


class Whole(NamedTuple):
    """A scene to cut crops from. Its rows are shuffled, so that any run of them is a thinned copy."""

    labelled: Labelled
    density: float | None  # points a square metre, if it is a survey


class SceneData(SteppedData):
    """Crops of some scenes to train on, and other scenes to validate on. Test scenes are not used.

    Args:
        name: "lidarhd", "semantickitti", "s3dis", "generated-scenes", or "scenes" for your own files.
        root: the dataset's folder, or a zip or tar archive of it. The default is datasets/NAME.
        up: the axis that points up in the data.
        scale: metres in one unit of the data. By default each LAS file's coordinate system tells.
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
        partial: for patterns of scene names, ids that only mean "one of these classes" there, such as
            {"delft*": {1: [1, 3, 4, 5]}}. A list of one class renames an id.
        las_classes: standard classes that the model gets even if the data, a LAS classification, lacks them.
        columns: in your own tables without a header, the columns' names, such as "id x y z label".
    """

    linked = ("names", "counts", "geometry", "sets")

    def __init__(
        self,
        name: str = "scenes",
        root: str | None = None,
        up: str | None = None,
        scale: float | None = None,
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
        partial: dict[str, dict[int, list[int]]] | None = None,
        las_classes: list[int] | None = None,
        columns: str | None = None,
    ) -> None:
        super().__init__(steps, workers)
        check_counts("data.", crop=crop, batch_size=batch_size)
        check_share("data.balance", balance)
        self.source = Source(name, root, up, None, cache, label_field, unlabelled, columns=columns)
        self.scenes: Scenes = self.source.open(track=track)
        more = {label: ASPRS.get(label, str(label)) for label in las_classes or () if self.scenes.standard}
        self.targets = Targets(self.scenes, partial or {}, more)
        self.names = self.targets.names
        self.sets = [list(positions) for positions in self.targets.sets]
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
        self.counts = self.targets.counts(self.scenes, self.train_rows)

    def prepare_for(self, network: SceneNetwork) -> None:
        self.spectral = network.spectral

    def resume_as(self, stored: dict[str, Any]) -> bool:
        if is_former(stored):
            self.scale = stored.get("scale")
            self.augmentation = replace(
                self.augmentation, terrain=replace(self.augmentation.terrain, share=0)
            )
        return is_former(stored)

    def facts(self) -> Facts:
        scenes = self.scenes
        remarks = [
            f"Labels in {scenes.labels_from}: {some(self.names.values())}",
            f"Inputs: {', '.join(['coordinates', *self.geometry.inputs])}",
        ]
        if scenes.standard and {*NOISE} & {*scenes.classes}:
            remarks.append("In LAS files, the points of classes 7 and 18 are left out, as noise")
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

    def _whole(self, row: int) -> Whole:
        return self.held(row, HELD_SCENES, lambda: self._read(row))

    def _read(self, row: int) -> Whole:
        scene = self.scenes.read(row)
        labels = self.targets.labels(row, scene.labels[scene.cloud.finite])
        whole = Labelled(scene_points(scene.cloud, self.geometry.inputs, self.scenes.up, self.scale), labels)
        places = whole.scene.points[:, :2]
        density = None
        if "sensor" not in self.geometry.inputs and np.ptp(places, axis=0).min() > NARROWEST_TILE:
            density = len(places) / len(np.unique(keys_of(cells_of(places, CELL)))) / CELL**2
        return Whole(whole.take(np.random.default_rng(0).permutation(len(labels))), density)

    def _batch(self, crops: list[Labelled]) -> SceneBatch:
        pyramids = [build_pyramid(crop.scene, self.geometry, self.spectral) for crop in crops]
        return SceneBatch(
            Pyramid.join(pyramids), torch.from_numpy(np.concatenate([crop.labels for crop in crops]))
        )

    def _cutout(
        self, whole: Whole, count: int, balance: float, density: float | None, random: np.random.Generator
    ) -> Labelled:
        share = self.augmentation.kept_share(random)
        if density and whole.density:
            share = min(1.0, density / whole.density)
        kept = max(1, int(share * len(whole.labelled.labels)))
        scene = thinned(whole.labelled, kept, random)
        centre = scene.scene.points[choose_centre(scene, balance, random)]
        if density and whole.density and kept < count:
            scene = mirrored(whole.labelled, kept, centre, count, random)
        return self.augmentation(cut(scene, centre, count), self.geometry.inputs, random)

    def _crop(self, random: np.random.Generator) -> Labelled:
        def any_scene() -> Whole:
            return self._whole(int(random.choice(self.train_rows)))

        terrain = self.augmentation.terrain
        whole = any_scene()
        density = None
        if whole.density and random.random() < terrain.share:
            density = min(whole.density, log_uniform(terrain.density, random))
        crop = self._cutout(whole, self.crop, self.balance, density, random)
        if random.random() < self.augmentation.graft:
            crop = graft(crop, self._cutout(any_scene(), self.crop, self.balance, density, random), random)
        for _ in range(self.augmentation.paste):
            reach = self.geometry.voxels[0] * random.uniform(6, 14)
            crop = paste(
                crop, self._cutout(any_scene(), self.crop // 6 + 1, 1.0, density, random), reach, random
            )
        if density:
            crop = terrain(crop, self.names, self.geometry.inputs, random)
        crop.scene.points[:] += random.uniform(-50, 50, 3)  # against the voxel grid
        return crop

    def training_batch(self, number: int) -> SceneBatch:
        random = np.random.default_rng(mix_seeds(self.seed, number))
        return self._batch([self._crop(random) for _ in range(self.batch_size)])

    def validation_batch(self, number: int) -> SceneBatch:
        """The middle of one validation scene."""
        whole = self._whole(int(self.validation_rows[number])).labelled
        return self._batch([cut(whole, np.zeros(3), VALIDATION_POINTS)])
