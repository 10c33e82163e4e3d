"""What the train command needs of a family's data, and the data whose epoch is a number of steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from pcloud.core.datasets.splits import SeenFiles
from pcloud.errors import InputError, check_count

Item = TypeVar("Item")


class Facts(NamedTuple):
    """What the train command tells, hashes and stores about one run's data."""

    items: str  # what its rows are, in the plural
    identity: list[Any]  # JSON that changes with the content and the split
    remarks: Sequence[str] = ()
    up: str = "z"
    fingerprints: Sequence[str] = ()  # of each row, if these are the user's own files


def already_collated(batch: Any) -> Any:
    """The `collate_fn` for a dataset that gives whole batches."""
    return batch


class DataModule(LightningDataModule, ABC):
    """Training and validation batches, which depend on `seed` and the epoch alone, so that runs resume.

    Attributes:
        linked: the attributes that are passed to the family's task, as its arguments of the same names.
    """

    linked: tuple[str, ...] = ()
    train_rows: np.ndarray
    validation_rows: np.ndarray

    def __init__(self, workers: int = 0) -> None:
        super().__init__()
        check_count("data.workers", workers, least=0)
        self.workers = workers
        self.seed = 0

    @abstractmethod
    def facts(self) -> Facts:
        """What the data is, once its rows are chosen."""

    def choose_rows(self, seen: SeenFiles) -> None:
        """Set the rows anew, given the files that a model to be fine-tuned has seen."""

    def prepare_for(self, network: Any) -> None:
        """Learn which parts of the Geometry the network reads."""

    def resume_as(self, stored: dict[str, Any]) -> bool:
        """Whether a run's `data` config is of an earlier release. If so, take up its defaults."""
        return False

    @property
    def rows(self) -> list[list[int]]:
        """The training and the validation rows, as JSON."""
        return [self.train_rows.tolist(), self.validation_rows.tolist()]

    @property
    def progress(self) -> tuple[int, int]:
        """The present epoch, from 0, and how many there are."""
        return (self.trainer.current_epoch, self.trainer.max_epochs or 0) if self.trainer else (0, 0)

    @property
    def process(self) -> tuple[int, int]:
        """This process's rank, and how many there are."""
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def loader(
        self,
        items: Any,
        batch_size: int | None = None,
        collate: Any = already_collated,
        drop_last: bool = False,
    ) -> DataLoader[Any]:
        """A loader that keeps the order of `items`, and leaves the global random stream alone."""
        return DataLoader(
            items,
            batch_size,
            num_workers=self.workers,
            collate_fn=collate,
            drop_last=drop_last,
            generator=torch.Generator(),
        )


@dataclass
class Steps(Dataset[Any]):
    """Batches by their numbers."""

    numbers: range
    make: Callable[[int], Any]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, item: int) -> Any:
        return self.make(self.numbers[item])


class SteppedData(DataModule):
    """A batch is drawn at random, from the seed and its number alone, with any number of workers."""

    def __init__(self, steps: int, workers: int) -> None:
        super().__init__(workers)
        check_count("data.steps", steps)
        self.steps = steps
        self._held: dict[Hashable, Any] = {}

    def held(self, key: Hashable, most: int, read: Callable[[], Item]) -> Item:
        """`read()`, unless `key` is among the `most` last used. Unlike `lru_cache`, workers can pickle it."""
        self._held[key] = self._held.pop(key) if key in self._held else read()
        if len(self._held) > most:
            del self._held[next(iter(self._held))]
        return self._held[key]

    def unrolled(self, first: int, last: int) -> int:
        """The steps of this epoch's rollouts, which grow by a fixed factor from `first` to `last`."""
        epoch, epochs = self.progress
        return round(first * (last / first) ** (epoch / (epochs - 1))) if epochs > 1 else last

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker gets where the trainer stands, without its model and callbacks."""
        epoch, epochs = self.progress
        rank, processes = self.process
        place = SimpleNamespace(
            current_epoch=epoch, max_epochs=epochs, global_rank=rank, world_size=processes
        )
        return vars(self) | {"_held": {}, "trainer": self.trainer and place}

    @abstractmethod
    def training_batch(self, number: int) -> Any:
        """Batch `number` of the whole run."""

    @abstractmethod
    def validation_batch(self, number: int) -> Any:
        """The batch of one of the `validation_rows`."""

    def train_dataloader(self) -> DataLoader[Any]:
        rank, processes = self.process
        first = self.progress[0] * self.steps * processes + rank
        return self.loader(
            Steps(range(first, first + self.steps * processes, processes), self.training_batch)
        )

    def val_dataloader(self) -> DataLoader[Any] | list[None]:
        rank, processes = self.process
        if 0 < len(self.validation_rows) < processes:
            raise InputError(f"{processes} processes each need something to validate on; hold out more")
        numbers = range(rank, len(self.validation_rows), processes)
        return self.loader(Steps(numbers, self.validation_batch)) if numbers else []
