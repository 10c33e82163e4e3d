"""The Lightning data module for shape classification and part segmentation."""

from dataclasses import replace

import numpy as np
import torch
from torch.utils.data import DataLoader

from pcloud.core import (
    TEST_SHARE,
    DataModule,
    Facts,
    SeenFiles,
    Source,
    mix_seeds,
    some,
    split_off_validation,
    track,
)
from pcloud.core.datasets import cache_folder
from pcloud.errors import InputError, check_counts, check_share
from pcloud.shapes.datasets import OWN
from pcloud.shapes.datasets.augmentation import Augmentation
from pcloud.shapes.datasets.batches import Batch, Batches
from pcloud.shapes.datasets.cache import cached_surfaces
from pcloud.shapes.datasets.own import divide
from pcloud.shapes.datasets.shapes import PartScheme, Shapes
from pcloud.shapes.datasets.teachers import load_teachers, teachers_logits
from pcloud.shapes.geometry import GeometrySettings
from pcloud.shapes.model.pct import PctEncoder


class ShapeData(DataModule):
    """A dataset's training split, with a part held out for validation. The test split is not used.

    Args:
        name: to classify, "modelnet40", "scanobjectnn", "generated" or your own "class-folders"; to
            segment, "shapenetpart", "generated-parts" or your own "labelled-files".
        root: the dataset's folder, or a zip or tar archive of it. The default is datasets/NAME.
        up: the axis that points up in the data. The default follows from the layout.
        variant: for ScanObjectNN, such as "objectdataset". The default is the hardest.
        cache: the folder for the Geometry cache. The default is $PCLOUD_CACHE or the user's cache.
        validation: the share of each class that is held out.
        test: the share of your own files that is kept for `eval score`, unless they have a test folder.
        label_field: in labelled files, the field that holds the labels. By default a usual name is found.
        unlabelled: in labelled files, ids that mean "no label". Negative ones always do.
        balance: from 0 to 1. At 0 an epoch has each shape once; at 1 it has as many of each class.
        queries: for segmentation, the points of each shape whose labels one step learns from.
        batch_size: shapes in a batch.
        early_centres: fewer centres than `geometry.centres`, which make the early epochs cheaper.
        early_share: the share of `trainer.max_epochs` that uses them.
        workers: data-loader processes. On a CPU, 0 is fastest.
        geometry: how a cloud becomes the model's input.
        augmentation: how training shapes are varied. Validation shapes go through its sensor alone.
        teachers: trained classifiers, as for --init, whose answers a new one learns beside the labels.
        columns: in your own tables without a header, the columns' names, such as "id x y z label".
    """

    linked = ("classes", "scheme", "geometry")

    def __init__(
        self,
        name: str = "modelnet40",
        root: str | None = None,
        up: str | None = None,
        variant: str | None = None,
        cache: str | None = None,
        validation: float = 0.1,
        test: float = TEST_SHARE,
        label_field: str | None = None,
        unlabelled: list[int] | None = None,
        balance: float = 0.0,
        queries: int = 192,
        batch_size: int = 64,
        early_centres: list[int] | None = None,
        early_share: float = 0.85,
        workers: int = 0,
        geometry: GeometrySettings = GeometrySettings(),
        augmentation: Augmentation = Augmentation(),
        teachers: list[str] | None = None,
        columns: str | None = None,
    ) -> None:
        super().__init__(workers)
        check_counts("data.", batch_size=batch_size, queries=queries)
        if not 0 < validation < 1:
            raise InputError(f"data.validation must lie between 0 and 1, not {validation}")
        check_share("data.test", test, whole=False)
        check_share("data.early_share", early_share)
        check_share("data.balance", balance)
        if early_centres and len(early_centres) != len(geometry.centres):
            raise InputError("data.early_centres needs one number for each stage in geometry.centres")
        self.early_geometry = replace(geometry, centres=early_centres or geometry.centres)
        self.early_share = early_share
        self.source = Source(name, root, up, variant, cache, label_field, unlabelled, columns=columns)
        self.shapes: Shapes = self.source.open("train", track)
        if self.scheme and augmentation.graft:
            raise InputError("grafting is for classifiers; set data.augmentation.graft to 0")
        self.geometry = geometry
        self.augmentation = augmentation
        self.sensor = augmentation.sensor if augmentation.sensor.active else None
        self.spectral = True
        self.teachers = load_teachers(teachers or (), self.shapes)
        self.taught: torch.Tensor | None = None
        self.batch_size = batch_size
        self.balance = balance
        self.queries = queries
        self.test = test
        self.validation = validation
        self.choose_rows({})

    def choose_rows(self, seen: SeenFiles) -> None:
        shapes = self.shapes
        if self.source.name in OWN:
            train, validation, _ = divide(shapes, self.test, self.validation, seen)
        else:
            train, validation = split_off_validation(shapes.labels, self.validation)
        if missing := sorted({*shapes.labels} - {*shapes.labels[train]}):
            raise InputError(f"the class {shapes.classes[missing[0]]!r} has no shape to train on; add some")
        if len(validation) == 0:
            raise InputError("no class has two training shapes, so none is left for validation; add shapes")
        self.train_rows = train
        self.validation_rows = validation

    def prepare_for(self, network: PctEncoder) -> None:
        self.spectral = network.spectral

    def facts(self) -> Facts:
        shapes = self.shapes
        own = self.source.name in OWN
        remarks = []
        if own and self.scheme:
            remarks.append(f"Labels in {shapes.labels_from}: {some(self.scheme.names.values())}")
        elif own:
            remarks.append(f"Classes: {some(self.classes)}")
        if shapes.ignored:
            remarks.append(f"Ignored, as no shape of any class: {some(shapes.ignored)}")
        identity = [shapes.digest, [shapes.labels.tolist(), *self.rows]]
        return Facts(
            f"shapes with {shapes.up} up", identity, remarks, shapes.up, shapes.fingerprints if own else ()
        )

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of their ids."""
        return list(self.shapes.classes)

    @property
    def scheme(self) -> PartScheme | None:
        """The parts, if this is a segmentation dataset."""
        return self.shapes.scheme

    def setup(self, stage: str) -> None:
        if not hasattr(self, "surfaces"):
            folder = cache_folder(self.source.cache)
            settings = replace(self.geometry, pose="upright") if self.sensor else self.geometry
            spectral = self.spectral and not self.sensor
            self.surfaces, self.parts = cached_surfaces(self.shapes, settings, folder, track, spectral)
            if self.scheme and self.parts is not None:
                self.parts = torch.from_numpy(self.scheme.positions(self.parts.numpy()))
            if self.teachers:
                self.taught = teachers_logits(self.teachers, self.shapes, track)

    def train_dataloader(self) -> DataLoader[Batch]:
        """The present epoch's batches: a function of the seed and the epoch, so that runs resume."""
        epoch, epochs = self.progress
        rank, processes = self.process
        seed = mix_seeds(self.seed, epoch)
        geometry = self.early_geometry if epoch + 1 <= self.early_share * epochs else self.geometry
        # Shuffled here, because the loader's own order depends on how often Lightning has iterated it.
        generator = torch.Generator().manual_seed(seed)
        rows = torch.from_numpy(self.train_rows)[torch.randperm(len(self.train_rows), generator=generator)]
        rows = self._balanced(rows, generator) if self.balance else rows
        rows = self._own_share(rows[: len(rows) - len(rows) % processes])  # all take equal steps
        # A small last batch would have the last word on the normalisation's running statistics.
        drop_last = len(rows) > self.batch_size
        return self._loader(rows, geometry, self.augmentation, seed + rank, drop_last)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader(
            self._own_share(torch.from_numpy(self.validation_rows)), self.geometry, None, 0, drop_last=False
        )

    def plain_batches(self, rows: np.ndarray) -> DataLoader[Batch]:
        """Any of the shapes as validation sees them, all in this process."""
        return self._loader(torch.from_numpy(rows), self.geometry, None, 0, drop_last=False)

    def _balanced(self, rows: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
        """As many rows, with more of the rare classes. Even steps keep each near its expected count."""
        labels = torch.from_numpy(self.shapes.labels)[rows]
        ends = (labels.bincount()[labels].double() ** -self.balance).cumsum(0)
        steps = (torch.randperm(len(rows), generator=generator) + 0.5) * ends[-1] / len(rows)
        return rows[torch.searchsorted(ends, steps)]

    def _own_share(self, rows: torch.Tensor) -> torch.Tensor:
        rank, processes = self.process
        if len(rows) < processes:
            raise InputError(f"{processes} processes each need a training and a validation shape")
        return rows[rank::processes]

    def _loader(
        self,
        rows: torch.Tensor,
        geometry: GeometrySettings,
        augmentation: Augmentation | None,
        seed: int,
        drop_last: bool,
    ) -> DataLoader[Batch]:
        labels = torch.from_numpy(self.shapes.labels)
        queries = self.queries if augmentation else None
        batches = Batches(
            self.surfaces,
            labels,
            rows,
            geometry,
            augmentation,
            seed,
            self.parts,
            queries,
            self.sensor,
            self.spectral,
            self.taught,
        )
        return self.loader(batches, self.batch_size, drop_last=drop_last)
