"""The Lightning data module for shape classification and part segmentation."""

from dataclasses import replace

import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from pcloud.core.datasets.cache_files import cache_folder
from pcloud.core.datasets.source import OWN, Source
from pcloud.core.datasets.splits import TEST_SHARE, Met, divide, split_off_validation
from pcloud.core.seeds import mix_seeds
from pcloud.errors import InputError, check_count
from pcloud.progress import Track, silent
from pcloud.shapes.datasets.augmentation import Augmentation
from pcloud.shapes.datasets.batches import Batch, Batches, already_collated
from pcloud.shapes.datasets.cache import cached_surfaces
from pcloud.shapes.datasets.shapes import PartScheme
from pcloud.shapes.geometry import GeometrySettings


class ShapeData(LightningDataModule):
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
        augmentation: how training shapes are varied.
    """

    track: Track = staticmethod(silent)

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
    ) -> None:
        super().__init__()
        check_count("data.batch_size", batch_size)
        check_count("data.workers", workers, least=0)
        if not 0 < validation < 1:
            raise InputError(f"data.validation must lie between 0 and 1, not {validation}")
        if not 0 <= test < 1:
            raise InputError(f"data.test must be from 0 to below 1, not {test}")
        check_count("data.queries", queries)
        for key, share in {"early_share": early_share, "balance": balance}.items():
            if not 0 <= share <= 1:
                raise InputError(f"data.{key} must be from 0 to 1, not {share}")
        if early_centres and len(early_centres) != len(geometry.centres):
            raise InputError("data.early_centres needs one number for each stage in geometry.centres")
        self.early_geometry = replace(geometry, centres=early_centres or geometry.centres)
        self.early_share = early_share
        self.source = Source(name, root, up, variant, cache, label_field, unlabelled)
        if self.source.segments and augmentation.graft:
            raise InputError("grafting is for classifiers; set data.augmentation.graft to 0")
        self.geometry, self.augmentation = geometry, augmentation
        self.batch_size, self.workers = batch_size, workers
        self.balance, self.queries = balance, queries
        self.shapes = self.source.open("train", self.track)
        self.test, self.validation, self.seed = test, validation, 0
        self.choose_rows({})

    def choose_rows(self, met: Met) -> None:
        """Set the training and validation rows, given the files that a model to be fine-tuned has met."""
        shapes = self.shapes
        if self.source.name in OWN:
            train, validation, _ = divide(shapes, self.test, self.validation, met)
        else:
            train, validation = split_off_validation(shapes.labels, self.validation)
        if missing := sorted({*shapes.labels} - {*shapes.labels[train]}):
            raise InputError(f"the class {shapes.classes[missing[0]]!r} has no shape to train on; add some")
        if len(validation) == 0:
            raise InputError("no class has two training shapes, so none is left for validation; add shapes")
        self.train_rows, self.validation_rows = torch.from_numpy(train), torch.from_numpy(validation)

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
            self.surfaces, self.parts = cached_surfaces(self.shapes, self.geometry, folder, self.track)
            if self.scheme and self.parts is not None:
                self.parts = torch.from_numpy(self.scheme.positions(self.parts.numpy()))

    def train_dataloader(self) -> DataLoader[Batch]:
        """The present epoch's batches: a function of the seed and the epoch, so that runs resume."""
        epoch, epochs = (self.trainer.current_epoch, self.trainer.max_epochs or 0) if self.trainer else (0, 0)
        seed = mix_seeds(self.seed, epoch)
        geometry = self.early_geometry if epoch + 1 <= self.early_share * epochs else self.geometry
        # Shuffled here, because the loader's own order depends on how often Lightning has iterated it.
        generator = torch.Generator().manual_seed(seed)
        rows = self.train_rows[torch.randperm(len(self.train_rows), generator=generator)]
        rows = self._balanced(rows, generator) if self.balance else rows
        rows = self._own_share(rows[: len(rows) - len(rows) % self._processes])  # all take equal steps
        # A small last batch would have the last word on the normalisation's running statistics.
        drop_last = len(rows) > self.batch_size
        return self._loader(rows, geometry, self.augmentation, seed + self._rank, drop_last)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self._own_share(self.validation_rows), self.geometry, None, 0, drop_last=False)

    def _balanced(self, rows: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
        """As many rows, with more of the rare classes. Even steps keep each near its expected count."""
        labels = torch.from_numpy(self.shapes.labels)[rows]
        ends = (labels.bincount()[labels].double() ** -self.balance).cumsum(0)
        steps = (torch.randperm(len(rows), generator=generator) + 0.5) * ends[-1] / len(rows)
        return rows[torch.searchsorted(ends, steps)]

    @property
    def _processes(self) -> int:
        return self.trainer.world_size if self.trainer else 1

    @property
    def _rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0

    def _own_share(self, rows: torch.Tensor) -> torch.Tensor:
        if len(rows) < self._processes:
            raise InputError(f"{self._processes} processes each need a training and a validation shape")
        return rows[self._rank :: self._processes]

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
        return DataLoader(
            Batches(self.surfaces, labels, rows, geometry, augmentation, seed, self.parts, queries),
            self.batch_size,
            drop_last=drop_last,
            num_workers=self.workers,
            collate_fn=already_collated,
            generator=torch.Generator(),  # so that starting the loader leaves the global stream alone
        )
