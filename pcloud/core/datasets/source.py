"""The datasets by name: which layouts each comes in, and where to get it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pcloud.core.datasets import own_files as own
from pcloud.core.datasets.archives import unpacked
from pcloud.core.datasets.cache_files import cache_folder
from pcloud.core.datasets.locations import folders_under
from pcloud.errors import InputError, check_choice
from pcloud.geometry import UP_AXES
from pcloud.io.paths import expanded
from pcloud.progress import Track, silent
from pcloud.scenes.datasets import own as own_scenes
from pcloud.shapes.datasets import generated, modelnet, scanobjectnn, shapenetpart
from pcloud.shapes.datasets.shapes import Shapes

Loader = Callable[[Path, str], Shapes | None]

GENERATED = {"generated": generated.generate, "generated-parts": generated.generate_parts}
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
    "shapenetpart": (
        "get shapenet_part_seg_hdf5_data.zip or shapenetcore_partanno_segmentation_benchmark_v0_normal.zip, "
        "under the terms of https://shapenet.org, and point --data.root at the archive or its folder. "
        "Expected: {train,val,test}_hdf5_file_list.txt, all_object_categories.txt and HDF5 shards; or "
        "<synset>/<id>.txt with synsetoffset2category.txt and train_test_split"
    ),
}
MARKS = {  # files that only these datasets have
    "semantickitti": ("sequences/[0-9][0-9]/labels/*.label",),
    "s3dis": ("Area_[0-9]/*/Annotations/*.txt",),
    "shapenetpart": ("all_object_categories.txt", "synsetoffset2category.txt"),
    "scanobjectnn": ("training_objectdataset*.h5",),
    "modelnet40": ("train_files.txt", "modelnet*_shape_names.txt", "night_stand/train/*.off"),
}
OWN = {
    "class-folders": "point --data.root at a folder that holds a folder of files for each class",
    "labelled-files": "point --data.root at a folder of files, each with a label field or a label file",
}
SEGMENTATION = ("shapenetpart", "generated-parts", "labelled-files")
SPLITS = ("train", "test")


@dataclass
class Source:
    """Which dataset, and where it is. See `ShapeData` for the meaning of each setting."""

    name: str = "modelnet40"
    root: str | None = None
    up: str | None = None
    variant: str | None = None
    cache: str | None = None
    label_field: str | None = None
    unlabelled: list[int] | None = None

    def __post_init__(self) -> None:
        check_choice("data.name", self.name, [*WHERE_TO_GET, *OWN, *GENERATED])
        if self.up is not None:
            check_choice("data.up", self.up, UP_AXES)
        if self.name in GENERATED and self.root is not None:
            raise InputError("generated shapes have no data.root; to read a dataset, also set data.name")
        if self.name in OWN and self.root is None:
            raise InputError(OWN[self.name])

    @property
    def segments(self) -> bool:
        """Whether each point has a label, rather than each shape."""
        return self.name in SEGMENTATION

    def open(self, split: str, track: Track = silent) -> Shapes:
        """The "train" or "test" split. Of the user's own files, either is all of them: see `splits.divide`.

        Raises:
            InputError: the dataset is missing or damaged; the message says where to get it.
        """
        check_choice("split", split, SPLITS)
        if self.name in GENERATED:
            shapes = GENERATED[self.name](split)
        elif self.name == "labelled-files":
            shapes = own.labelled_files(self.folder(), self.label_field, self.unlabelled or [], track)
        elif self.name == "class-folders":
            shapes = own.class_folders(self.folder(), track)
        else:
            shapes = self._find(split, track)
        return replace(shapes, up=self.up or shapes.up)

    def _find(self, split: str, track: Track) -> Shapes:
        loaders: dict[str, list[Loader]] = {
            "modelnet40": [modelnet.from_shards, modelnet.from_resampled, modelnet.from_meshes],
            "scanobjectnn": [partial(scanobjectnn.from_shards, variant=self.variant)],
            "shapenetpart": [shapenetpart.from_shards, partial(shapenetpart.from_text, track=track)],
        }
        for folder in folders_under(self.folder()):
            for loader in loaders[self.name]:
                shapes = loader(folder, split)
                if shapes is None:
                    continue
                if len(shapes) == 0:
                    raise InputError(f"{folder} has no {split} shapes; {WHERE_TO_GET[self.name]}")
                return shapes
        yours = "labelled-files" if self.segments else "class-folders"
        raise InputError(
            f"{self._root} holds no {self.name} data; for files of your own, set --data.name {yours}; "
            f"otherwise {WHERE_TO_GET[self.name]}"
        )

    @property
    def _root(self) -> Path:
        return expanded(self.root or f"datasets/{self.name}")

    def folder(self) -> Path:
        """The root, unpacked if it is an archive."""
        if not self._root.exists():
            raise InputError(f"{self._root} does not exist; {(WHERE_TO_GET | OWN)[self.name]}")
        return self._root if self._root.is_dir() else unpacked(self._root, cache_folder(self.cache))


def recognise(root: Path) -> str:
    """The name of the dataset in a folder or archive, by its layout. It may be one of `SCENE_SETS`."""
    folder = Source(root=str(root)).folder()
    for inner in folders_under(folder):
        for name, patterns in MARKS.items():
            if any(any(inner.glob(pattern)) for pattern in patterns):
                return name
    if own_scenes.look_like_tiles(folder):
        return "scenes"
    return "labelled-files" if own.has_point_labels(folder) else "class-folders"
