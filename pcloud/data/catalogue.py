"""The datasets by name: which layouts each comes in, and where to get it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pcloud.data import generated, modelnet, scanobjectnn
from pcloud.data.locations import cache_folder, folders_under, unpacked
from pcloud.data.shapes import Shapes
from pcloud.errors import InputError, check_choice
from pcloud.geometry import UP_AXES

WHERE_TO_GET = {
    "modelnet40": (
        "get https://modelnet.cs.princeton.edu/ModelNet40.zip and point --data.root at the archive or "
        "its folder. Expected: <class>/{train,test}/*.off; or {train,test}_files.txt, shape_names.txt "
        "and HDF5 shards; or <class>/<class>_NNNN.txt with modelnet40_{shape_names,train,test}.txt"
    ),
    "scanobjectnn": (
        "get h5_files.zip from https://hkust-vgd.github.io/scanobjectnn/ and point --data.root at the "
        "archive or its folder. Expected: main_split/{training,test}_objectdataset*.h5"
    ),
}


@dataclass
class Source:
    """Which dataset, and where it is. See `ShapeData` for the meaning of each setting."""

    name: str = "modelnet40"
    root: str | None = None
    up: str | None = None
    variant: str | None = None
    cache: str | None = None

    def __post_init__(self) -> None:
        check_choice("data.name", self.name, [*WHERE_TO_GET, "generated"])
        if self.up is not None:
            check_choice("data.up", self.up, UP_AXES)
        if self.name == "generated" and self.root is not None:
            raise InputError("generated shapes have no data.root; to read a dataset, also set data.name")

    def open(self, split: str) -> Shapes:
        """The "train" or "test" split.

        Raises:
            InputError: the dataset is missing or damaged; the message says where to get it.
        """
        check_choice("split", split, ("train", "test"))
        shapes = generated.generate(split) if self.name == "generated" else self._find(split)
        return replace(shapes, up=self.up or shapes.up)

    def _find(self, split: str) -> Shapes:
        root = Path(self.root or f"datasets/{self.name}").expanduser()
        if not root.exists():
            raise InputError(f"{root} does not exist; {WHERE_TO_GET[self.name]}")
        loaders: list[Callable[[Path, str], Shapes | None]]
        if self.name == "scanobjectnn":
            loaders = [partial(scanobjectnn.from_shards, variant=self.variant)]
        else:
            loaders = [modelnet.from_shards, modelnet.from_resampled, modelnet.from_meshes]
        for folder in folders_under(root if root.is_dir() else unpacked(root, cache_folder(self.cache))):
            for loader in loaders:
                shapes = loader(folder, split)
                if shapes is None:
                    continue
                if len(shapes) == 0:
                    raise InputError(f"{folder} has no {split} shapes; {WHERE_TO_GET[self.name]}")
                return shapes
        raise InputError(f"{root} holds no {self.name} data; {WHERE_TO_GET[self.name]}")
