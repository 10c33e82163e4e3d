"""The Lightning data module for shape classification."""

from dataclasses import replace

import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from pcloud.data.augmentation import Augmentation
from pcloud.data.batches import Batch, Batches, already_collated, mix_seeds
from pcloud.data.cache import cached_surfaces
from pcloud.data.catalogue import Source
from pcloud.data.locations import cache_folder
from pcloud.data.shapes import split_off_validation
from pcloud.errors import InputError, check_count
from pcloud.geometry import GeometrySettings
from pcloud.progress import Track, silent


class ShapeData(LightningDataModule):
    """A dataset's training split, with a part held out for validation. The test split is not read.

    Args:
        name: "modelnet40", "scanobjectnn" or "generated".
        root: the dataset's folder, or a zip or tar archive of it. The default is datasets/NAME.
        up: the axis that points up in the data. The default follows from the layout.
        variant: for ScanObjectNN, such as "objectdataset". The default is the hardest.
        cache: the folder for the Geometry cache. The default is $PCLOUD_CACHE or the user's cache.
        validation: the share of each class that is held out.
        batch_size: shapes in a batch.
        early_centres: fewer centres than `geometry.centres`, which make the early epochs cheaper.
        early_share: the share of `trainer.max_epochs` that uses them.
        workers: data-loader processes. On a CPU, 0 is fastest.
        geometry: how a cloud becomes the model's input.
        augmentation: how training shapes are varied.
    """

    def __init__(
        self,
        name: str = "modelnet40",
        root: str | None = None,
        up: str | None = None,
        variant: str | None = None,
        cache: str | None = None,
        validation: float = 0.1,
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
        if not 0 <= early_share <= 1:
            raise InputError(f"data.early_share must be from 0 to 1, not {early_share}")
        if early_centres and len(early_centres) != len(geometry.centres):
            raise InputError("data.early_centres needs one number for each stage in geometry.centres")
        self.early_geometry = replace(geometry, centres=early_centres or geometry.centres)
        self.early_share = early_share
        self.source = Source(name, root, up, variant, cache)
        self.geometry, self.augmentation = geometry, augmentation
        self.batch_size, self.workers = batch_size, workers
        self.shapes = self.source.open("train")
        self.train_rows, self.validation_rows = map(
            torch.from_numpy, split_off_validation(self.shapes.labels, validation)
        )
        if len(self.validation_rows) == 0:
            raise InputError("no class has two training shapes, so none is left for validation")
        self.seed = 0
        self.track: Track = silent

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of their ids."""
        return list(self.shapes.classes)

    def setup(self, stage: str) -> None:
        if not hasattr(self, "surfaces"):
            folder = cache_folder(self.source.cache)
            self.surfaces = cached_surfaces(self.shapes, self.geometry, folder, self.track)

    def train_dataloader(self) -> DataLoader[Batch]:
        """The present epoch's batches: a function of the seed and the epoch, so that runs resume."""
        epoch, epochs = (self.trainer.current_epoch, self.trainer.max_epochs or 0) if self.trainer else (0, 0)
        seed = mix_seeds(self.seed, epoch)
        geometry = self.early_geometry if epoch + 1 <= self.early_share * epochs else self.geometry
        # Shuffled here, because the loader's own order depends on how often Lightning has iterated it.
        rows = self.train_rows[
            torch.randperm(len(self.train_rows), generator=torch.Generator().manual_seed(seed))
        ]
        rows = self._own_share(rows[: len(rows) - len(rows) % self._processes])  # all take equal steps
        # A small last batch would have the last word on the normalisation's running statistics.
        drop_last = len(rows) > self.batch_size
        return self._loader(rows, geometry, self.augmentation, seed + self._rank, drop_last)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self._own_share(self.validation_rows), self.geometry, None, 0, drop_last=False)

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
        return DataLoader(
            Batches(self.surfaces, labels, rows, geometry, augmentation, seed),
            self.batch_size,
            drop_last=drop_last,
            num_workers=self.workers,
            collate_fn=already_collated,  # type: ignore[arg-type]
            generator=torch.Generator(),  # so that starting the loader leaves the global stream alone
        )
