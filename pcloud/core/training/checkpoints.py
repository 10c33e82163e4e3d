"""A run's checkpoint. It is kept twice, so that damage to one file loses nothing."""

import pickle
import shutil
import warnings
import zipfile
import zlib
from contextlib import nullcontext
from pathlib import Path

import torch
from lightning import Trainer

from pcloud.core.datasets.locations import CHECKPOINT
from pcloud.errors import InputError
from pcloud.io.atomic import replacing

SPARE = "spare.ckpt"
DAMAGE = (EOFError, OSError, RuntimeError, ValueError, pickle.UnpicklingError, zipfile.BadZipFile, zlib.error)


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
