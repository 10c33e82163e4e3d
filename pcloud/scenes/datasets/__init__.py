"""The scene datasets by name, and where to get each."""

from dataclasses import dataclass, replace
from pathlib import Path

from pcloud.core.datasets.archives import unpacked
from pcloud.core.datasets.cache_files import cache_folder
from pcloud.errors import InputError, check_choice
from pcloud.geometry import UP_AXES
from pcloud.io import READABLE
from pcloud.io.paths import expanded
from pcloud.progress import Track, silent
from pcloud.scenes.datasets import s3dis, semantickitti
from pcloud.scenes.datasets.generated import generate_scenes
from pcloud.scenes.datasets.own import ASPRS, labelled_scenes
from pcloud.scenes.datasets.scenes import Scenes

GENERATED_SCENES = "generated-scenes"
WHERE_TO_GET = {
    "semantickitti": (
        "get the Velodyne scans and the labels from http://www.semantic-kitti.org/dataset.html, unpack both "
        "into one folder and point --data.root at it. Expected: sequences/NN/velodyne/*.bin and "
        "sequences/NN/labels/*.label"
    ),
    "s3dis": (
        "ask for Stanford3dDataset_v1.2_Aligned_Version.zip at "
        "http://buildingparser.stanford.edu/dataset.html and point --data.root at the archive or its folder. "
        "Expected: Area_N/<room>/Annotations/<class>_<k>.txt"
    ),
    "lidarhd": (
        "get classified tiles from https://geoservices.ign.fr/lidarhd and point --data.root at their folder. "
        "Expected: {train,test}/*.laz"
    ),
    "scenes": "point --data.root at a folder of classified LAS or LAZ files, or other labelled point files",
}
SCENE_SETS = (*WHERE_TO_GET, GENERATED_SCENES)
LAYOUTS = {"semantickitti": semantickitti.scans, "s3dis": s3dis.rooms}
LIDARHD = {label: ASPRS[label] for label in range(1, 7)}


@dataclass
class SceneSource:
    """Which scenes, and where they are.

    Attributes:
        name: one of `SCENE_SETS`.
        root: a folder, an archive or one point file; by default `datasets/NAME`.
        up: the axis that points up, if not z.
        cache: the cache folder, if not the usual one.
        label_field: for "scenes" and "lidarhd", the field that holds the labels, if not a usual one.
        unlabelled: the ids to ignore. By default that is 0 in a LAS classification.
    """

    name: str
    root: str | None = None
    up: str | None = None
    cache: str | None = None
    label_field: str | None = None
    unlabelled: list[int] | None = None

    def __post_init__(self) -> None:
        check_choice("data.name", self.name, SCENE_SETS)
        if self.up is not None:
            check_choice("data.up", self.up, UP_AXES)
        if self.name == GENERATED_SCENES and self.root is not None:
            raise InputError("generated scenes have no data.root; to read files, also set data.name scenes")
        if self.label_field and self.name in (*LAYOUTS, GENERATED_SCENES):
            raise InputError(f"{self.name} has no label field to choose; leave data.label_field out")

    def open(self, track: Track = silent) -> Scenes:
        """All the labelled scenes; see `Scenes.divide`.

        Raises:
            InputError: the dataset is missing or damaged; the message says where to get it.
        """
        if self.name == GENERATED_SCENES:
            scenes = self._without_unlabelled(generate_scenes())
        elif self.name in LAYOUTS:
            found = LAYOUTS[self.name](self._place(), cache_folder(self.cache), track)
            if found is None:
                raise InputError(
                    f"{self._root} holds no labelled {self.name} data; for files of your own, set "
                    f"--data.name scenes; otherwise {WHERE_TO_GET[self.name]}"
                )
            scenes = self._without_unlabelled(found)
        else:
            classes = LIDARHD if self.name == "lidarhd" else None
            scenes = labelled_scenes(
                self._place(), cache_folder(self.cache), self.label_field, self.unlabelled, classes, track
            )
        return replace(scenes, up=self.up or scenes.up)

    @property
    def _root(self) -> Path:
        return expanded(self.root or f"datasets/{self.name}")

    def _place(self) -> Path:
        """The root, unpacked if it is an archive."""
        root = self._root
        if not root.exists():
            raise InputError(f"{root} does not exist; {WHERE_TO_GET[self.name]}")
        as_it_is = root.is_dir() or root.suffix.lower() in READABLE
        return root if as_it_is else unpacked(root, cache_folder(self.cache))

    def _without_unlabelled(self, scenes: Scenes) -> Scenes:
        kept = {label: name for label, name in scenes.classes.items() if label not in (self.unlabelled or ())}
        if not kept:
            raise InputError(f"data.unlabelled leaves {self.name} no class; name fewer ids")
        return replace(scenes, classes=kept)
