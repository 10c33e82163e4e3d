"""Data whose batches are drawn at random, so that an epoch is just a number of steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from pcloud.errors import InputError, check_count
from pcloud.progress import Track, silent
from pcloud.shapes.datasets.batches import already_collated

Item = TypeVar("Item")


@dataclass
class Steps(Dataset[Any]):
    """Batches by their numbers."""

    numbers: range
    make: Callable[[int], Any]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, item: int) -> Any:
        return self.make(self.numbers[item])


class SteppedData(LightningDataModule, ABC):
    """A batch depends on the seed and its number alone, so runs resume, with any number of workers."""

    track: Track = staticmethod(silent)
    train_rows: np.ndarray
    validation_rows: np.ndarray

    def __init__(self, steps: int, workers: int) -> None:
        super().__init__()
        check_count("data.steps", steps)
        check_count("data.workers", workers, least=0)
        self.steps, self.workers, self.seed = steps, workers, 0
        self._held: dict[Hashable, Any] = {}

    def held(self, key: Hashable, most: int, read: Callable[[], Item]) -> Item:
        """`read()`, unless `key` is among the `most` last used. Unlike `lru_cache`, workers can pickle it."""
        self._held[key] = self._held.pop(key) if key in self._held else read()
        if len(self._held) > most:
            del self._held[next(iter(self._held))]
        return self._held[key]

    def unrolled(self, first: int, last: int) -> int:
        """The steps of this epoch's rollouts, which grow by a fixed factor from `first` to `last`."""
        epoch, epochs = (self.trainer.current_epoch, self.trainer.max_epochs or 0) if self.trainer else (0, 0)
        return round(first * (last / first) ** (epoch / (epochs - 1))) if epochs > 1 else last

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_held": {}}

    @abstractmethod
    def training_batch(self, number: int) -> Any:
        """Batch `number` of the whole run."""

    @abstractmethod
    def validation_batch(self, number: int) -> Any:
        """The batch of one of the `validation_rows`."""

    def train_dataloader(self) -> DataLoader[Any]:
        epoch, rank, processes = self._place
        first = epoch * self.steps * processes + rank
        return self._loader(range(first, first + self.steps * processes, processes), self.training_batch)

    def val_dataloader(self) -> DataLoader[Any] | list[None]:
        _, rank, processes = self._place
        if 0 < len(self.validation_rows) < processes:
            raise InputError(f"{processes} processes each need something to validate on; hold out more")
        numbers = range(rank, len(self.validation_rows), processes)
        return self._loader(numbers, self.validation_batch) if numbers else []

    @property
    def _place(self) -> tuple[int, int, int]:
        trainer = self.trainer
        return (trainer.current_epoch, trainer.global_rank, trainer.world_size) if trainer else (0, 0, 1)

    def _loader(self, numbers: range, make: Callable[[int], Any]) -> DataLoader[Any]:
        return DataLoader(
            Steps(numbers, make),
            None,
            num_workers=self.workers,
            collate_fn=already_collated,
            generator=torch.Generator(),  # so that starting the loader leaves the global stream alone
        )
