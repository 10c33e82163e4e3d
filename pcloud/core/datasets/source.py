"""Where a user keeps a dataset, and which dataset a folder holds."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pcloud.cloud import PointCloud
from pcloud.core.datasets.archives import unpacked
from pcloud.core.datasets.cache import cache_folder
from pcloud.core.datasets.locations import folders_under
from pcloud.core.family import FAMILIES, Dataset, family_of_dataset
from pcloud.errors import InputError, check_choice
from pcloud.geometry.axes import UP_AXES
from pcloud.io import READABLE, read
from pcloud.io.columns import given_names
from pcloud.io.paths import expanded
from pcloud.progress import Track, silent
from pcloud.registry import resolve


@dataclass
class Source:
    """Which dataset, and where it is: the `data` keys that its reader may need.

    Attributes:
        name: that of a registered dataset.
        root: a folder, an archive or a file; by default `datasets/NAME`.
        up: the axis that points up, if not the dataset's usual one.
        variant: one of several releases or parts that go by the name.
        cache: the cache folder, if not the usual one.
        label_field: in labelled files, the field that holds the labels, if not a usual one.
        unlabelled: in labelled files, the ids that mean "no label".
        arguments: anything else that the reader takes.
        columns: in tables without a header, the names of the columns.
    """

    name: str = "modelnet40"
    root: str | None = None
    up: str | None = None
    variant: str | None = None
    cache: str | None = None
    label_field: str | None = None
    unlabelled: list[int] | None = None
    arguments: dict[str, Any] | None = None
    columns: str | None = None

    def __post_init__(self) -> None:
        if self.columns is not None:
            given_names(self.columns)
        if self.up is not None:
            check_choice("data.up", self.up, UP_AXES)
        if not self.dataset.where_to_get and self.root is not None:
            raise InputError(
                f"{self.name} is generated and has no data.root; to read files, also set data.name"
            )

    @property
    def dataset(self) -> Dataset:
        """How to read it."""
        return family_of_dataset(self.name).datasets[self.name]

    def open(self, split: str = "train", track: Track = silent) -> Any:
        """One split. A dataset that is divided only later gives all of itself for any.

        Raises:
            InputError: the dataset is missing or damaged; the message says where to get it.
        """
        found = resolve(self.dataset.read)(self, split, track)
        if found is None:
            raise InputError(f"{self.path} holds no {self.name} data; {self.dataset.where_to_get}")
        return found if self.up is None else replace(found, up=self.up)

    @property
    def reader(self) -> Callable[[Path], PointCloud]:
        """`pcloud.read` for its files. Workers can pickle it."""
        return partial(read, columns=self.columns)

    def splits(self) -> Collection[str]:
        """Those that the dataset finds here, if it can tell without reading them."""
        return resolve(self.dataset.splits)(self)

    @property
    def path(self) -> Path:
        """The root, which exists."""
        path = expanded(self.root or f"datasets/{self.name}")
        if not path.exists():
            raise InputError(f"{path} does not exist; {self.dataset.where_to_get}")
        return path

    def folder(self) -> Path:
        """The root, unpacked if it is an archive."""
        return self.path if self.path.is_dir() else unpacked(self.path, cache_folder(self.cache))

    def folder_or_file(self) -> Path:
        """The same, but a point file stays as it is."""
        return self.path if self.path.suffix.lower() in READABLE else self.folder()


def candidates(root: Path, label_field: str | None = None, columns: str | None = None) -> Iterator[Source]:
    """`root` as the source of each dataset that has files, in the order of the families."""
    for name in (name for family in FAMILIES.values() for name in family.datasets):
        with suppress(InputError):  # it is generated, or its plugin does not load
            yield Source(name, str(root), label_field=label_field, columns=columns)


def recognise(root: Path, label_field: str | None = None, columns: str | None = None) -> Source:
    """The dataset in a folder or archive, by its layout."""
    sources = list(candidates(root, label_field, columns))
    for folder in folders_under(sources[0].folder()):
        for source in sources:
            if any(any(folder.glob(pattern)) for pattern in source.dataset.marks):
                return source
    return next(source for source in sources if resolve(source.dataset.resembles)(source))
