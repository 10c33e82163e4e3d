"""One split of a classification dataset, whatever its layout on disk."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io import read


@dataclass(frozen=True)
class Shapes:
    """Labelled shapes. Those in files of their own are read when they are asked for."""

    sources: Sequence[np.ndarray | Path]
    labels: np.ndarray  # (S,) positions in `classes`
    names: Sequence[str]  # what to call each shape in a message or a picture
    classes: Sequence[str]
    up: str  # the axis that points up in these shapes
    reader: Callable[[Path], PointCloud] = read

    def __len__(self) -> int:
        return len(self.sources)

    def cloud(self, item: int) -> PointCloud:
        """Shape number `item`, which has at least one finite point."""
        source = self.sources[item]
        cloud = self.reader(source) if isinstance(source, Path) else PointCloud(source)
        if not cloud.finite.any():
            raise InputError(f"{self.names[item]} has no finite point; remove it from the dataset")
        return cloud

    def select(self, items: np.ndarray) -> "Shapes":
        """Some of the shapes."""
        return replace(
            self,
            sources=[self.sources[item] for item in items],
            labels=self.labels[items],
            names=[self.names[item] for item in items],
        )

    @cached_property
    def digest(self) -> str:
        """A hash of the shapes' content, which does not change when they are moved or renamed."""
        digest = hashlib.sha256(self.up.encode())
        for source in self.sources:
            content = source.read_bytes() if isinstance(source, Path) else source.tobytes()
            digest.update(len(content).to_bytes(8, "little") + content)
        return digest.hexdigest()


def split_off_validation(labels: np.ndarray, fraction: float) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation rows: the same share of each class, the same under every seed.

    Every class keeps a shape for training, and a smaller fraction is part of a larger one.
    """
    order = np.random.default_rng(0).permutation(len(labels))
    held = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = order[labels[order] == label]
        held[rows[: min(len(rows) - 1, int(np.ceil(fraction * len(rows))))]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)
