"""What a training run leaves in its folder. Its checkpoint is kept twice, so that damage loses nothing."""

import csv
import math
import pickle
import shutil
import time
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from pcloud.core import Task, mix_seeds
from pcloud.core.datasets.locations import CHECKPOINT
from pcloud.core.loading import MODEL_FILE
from pcloud.errors import InputError
from pcloud.io.atomic import replacing

SPARE = "spare.ckpt"
DAMAGE = (EOFError, OSError, RuntimeError, ValueError, pickle.UnpicklingError, zipfile.BadZipFile, zlib.error)
METRICS = "metrics.csv"
CHECK_EVERY = 50  # steps; looking at the weights makes a GPU wait

History = list[dict[str, float]]


def save_checkpoint(trainer: Trainer, folder: Path) -> None:
    """Every process must call this, though only the first one writes."""
    path = folder / CHECKPOINT
    with replacing(path) if trainer.is_global_zero else nullcontext(path) as temporary:
        trainer.save_checkpoint(temporary, weights_only=False)
    if trainer.is_global_zero:
        _copy(path, folder / SPARE)


def find_checkpoint(folder: Path) -> Path | None:
    """The checkpoint to resume from, mended from its spare if need be, or None for a new run."""
    path, spare = folder / CHECKPOINT, folder / SPARE
    if not path.exists():
        return None
    if not _is_whole(path):
        if not _is_whole(spare):
            raise InputError(f"{path} is damaged, with no whole spare; move it away to start this run again")
        warnings.warn(f"{path} was damaged, and is restored from {SPARE}", stacklevel=2)
        _copy(spare, path)
    return path


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as temporary:
        shutil.copyfile(source, temporary)


def _is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:  # torch does not compare the checksums that it wrote
            if archive.testzip():
                return False
        torch.load(path, map_location="cpu", weights_only=True)
    except DAMAGE:
        return False
    return True


class RunRecord(Callback):
    """Keeps the metrics, the model of lowest validation loss, and a checkpoint to resume from.

    Args:
        folder: the run folder.
        seed: each epoch's random stream is derived from it, so a resumed run draws the same numbers.
        on_epoch: called with the history after each epoch.
    """

    def __init__(self, folder: Path, seed: int, on_epoch: Callable[[History], None]) -> None:
        self.folder = folder
        self.seed = seed
        self.on_epoch = on_epoch
        self.history: History = []
        self.best: dict[str, float] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"format": 1, "history": self.history, "best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history, self.best = state_dict["history"], state_dict["best"]

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        self._steps = trainer.estimated_stepping_batches
        self._started = time.monotonic() - (self.history[-1]["seconds"] if self.history else 0)

    def on_train_epoch_start(self, trainer: Trainer, task: LightningModule) -> None:
        torch.manual_seed(mix_seeds(self.seed, trainer.current_epoch, trainer.global_rank, 1))
        trainer.callback_metrics.clear()  # an epoch without validation must not inherit its figures

    def on_train_batch_end(self, trainer: Trainer, *step: Any, **named: Any) -> None:
        if trainer.global_step % CHECK_EVERY == 0:
            _check_finite(trainer, trainer.lightning_module.parameters())
        if trainer.global_step >= self._steps:  # the last weights are validated, wherever they fall
            trainer.check_val_every_n_epoch = 1
            trainer.should_stop = True

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        row = {"epoch": trainer.current_epoch + 1, "seconds": round(time.monotonic() - self._started, 1)}
        row |= {name: round(float(value), 6) for name, value in sorted(trainer.callback_metrics.items())}
        _check_finite(trainer, [*trainer.callback_metrics.values(), *task.state_dict().values()])
        self.history.append(row)
        # Until there is a validation loss, the newest weights are the best that is known.
        improved = row.get("val_loss", math.inf) <= self.best.get("val_loss", math.inf)
        if improved:
            self.best = row
        if trainer.is_global_zero:
            if improved:
                self._write_model(task)
            self._write_metrics()
            self.on_epoch(self.history)
        save_checkpoint(trainer, self.folder)

    def on_fit_end(self, trainer: Trainer, task: LightningModule) -> None:
        if trainer.is_global_zero and self.history and not (self.folder / MODEL_FILE).exists():
            self.best = self.history[-1]  # the best weights were deleted, and the checkpoint has the last
            self._write_model(task)

    def _write_model(self, task: LightningModule) -> None:
        assert isinstance(task, Task)
        replace(task.file, training=task.file.training | self.best).save(self.folder / MODEL_FILE)

    def _write_metrics(self) -> None:
        columns = list(dict.fromkeys(name for row in self.history for name in row))
        with replacing(self.folder / METRICS) as temporary, temporary.open("w", newline="") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(self.history)


def _check_finite(trainer: Trainer, tensors: Iterable[torch.Tensor]) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise InputError(
            f"the loss is not finite in epoch {trainer.current_epoch + 1}; the run folder keeps the epoch "
            "before. Lower the rates under model.optimisation"
        )
