"""One split of a dataset, whatever its layout on disk."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import UNLABELLED, Source
from pcloud.core.datasets.locations import folders_under
from pcloud.errors import InputError
from pcloud.io import read


@dataclass(frozen=True)
class PartScheme:
    """What the points of a segmentation dataset may be labelled."""

    names: dict[int, str]  # by the data's own ids, ascending
    categories: dict[str, list[int]] = field(default_factory=dict)  # the part ids of each, if there are any

    @classmethod
    def numbered(cls, parts: Mapping[str, Sequence[str]]) -> "PartScheme":
        """Number each category's named parts, from 0 and on through all the categories."""
        pairs = [(category, part) for category, own in parts.items() for part in own]
        return cls(
            {number: f"{category.lower()}_{part}" for number, (category, part) in enumerate(pairs)},
            {category: [pairs.index((category, part)) for part in own] for category, own in parts.items()},
        )

    def positions(self, ids: np.ndarray) -> np.ndarray:
        """Where each id stands in `names`. `UNLABELLED` stays as it is."""
        return np.where(ids == UNLABELLED, UNLABELLED, np.searchsorted(list(self.names), ids))


@dataclass(frozen=True)
class Shapes:
    """Labelled shapes. Those in files of their own are read when they are asked for.

    For segmentation, a shape's class is its category, and each of its points has a part.
    """

    sources: Sequence[np.ndarray | Path]
    labels: np.ndarray  # (S,) positions in `classes`
    names: Sequence[str]  # what to call each shape in a message or a picture
    classes: Sequence[str]
    up: str  # the axis that points up in these shapes
    reader: Callable[[Path], PointCloud] = read
    parts: Sequence[np.ndarray] = ()  # for each shape, each row's part id or `UNLABELLED`
    scheme: PartScheme | None = None
    ignored: Sequence[str] = ()  # files among the user's data that are not shapes
    labels_from: str = ""  # where the user's point labels were found
    columns: str | None = None  # the names that `reader` gives to those of tables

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
            parts=[self.parts[item] for item in items] if self.scheme else (),
        )

    def labelled(self) -> "Shapes":
        """The shapes of a segmentation dataset that have a label on any point."""
        return self.select(np.flatnonzero([(ids != UNLABELLED).any() for ids in self.parts]))

    @cached_property
    def fingerprints(self) -> list[str]:
        """A hash of each shape's content, which does not change when it is moved or renamed."""
        contents = (
            source.read_bytes() if isinstance(source, Path) else source.tobytes() for source in self.sources
        )
        return [hashlib.sha256(content).hexdigest()[:16] for content in contents]

    @cached_property
    def digest(self) -> str:
        """A hash of all the shapes, their parts and their up axis."""
        digest = hashlib.sha256(" ".join([self.up, *self.fingerprints]).encode())
        digest.update((self.columns or "").encode())
        for ids in self.parts:
            digest.update(ids.tobytes())
        return digest.hexdigest()


def first_layout(source: Source, split: str, *loaders: Callable[[Path, str], Shapes | None]) -> Shapes | None:
    """What the first of the loaders finds in the source's folder, or a few levels below it."""
    for folder, loader in ((own, one) for own in folders_under(source.folder()) for one in loaders):
        if (shapes := loader(folder, split)) is None:
            continue
        if len(shapes) == 0:
            raise InputError(f"{folder} has no {split} shapes; {source.dataset.where_to_get}")
        return shapes
    return None
