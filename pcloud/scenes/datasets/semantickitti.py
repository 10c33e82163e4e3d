"""SemanticKITTI: `sequences/NN/velodyne/*.bin`, with `labels/*.label` beside each `velodyne`."""

from functools import partial
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import Source
from pcloud.core.datasets import cache_folder, point_labels, relative_names, walk
from pcloud.core.datasets.cache import disk_cache, short_hash
from pcloud.errors import InputError
from pcloud.io import read
from pcloud.progress import Track
from pcloud.scenes.datasets.scenes import Scenes, fixed_classes

# The benchmark's 19 classes, under the raw ids that its `learning_map_inv` gives them.
CLASSES = {
    10: "car",
    11: "bicycle",
    15: "motorcycle",
    18: "truck",
    20: "other-vehicle",
    30: "person",
    31: "bicyclist",
    32: "motorcyclist",
    40: "road",
    44: "parking",
    48: "sidewalk",
    49: "other-ground",
    50: "building",
    51: "fence",
    70: "vegetation",
    71: "trunk",
    72: "terrain",
    80: "pole",
    81: "traffic-sign",
}
# Buses, trams, lane markings and whatever moves count as the nearest of those.
MERGED = {13: 20, 16: 20, 60: 40, 252: 10, 253: 31, 254: 30, 255: 32, 256: 20, 257: 20, 258: 18, 259: 20}
ROLES = {f"{sequence:02}": "train" for sequence in range(11)} | {"08": "test"}
SAMPLED = 2**16  # the bytes of a scan that are hashed: no two sweeps of a real sensor start alike


def scans(source: Source, split: str, track: Track) -> Scenes | None:
    """The labelled scans at any depth, or the one that the root is. Sequences without labels are left out."""
    root = source.folder_or_file()
    found = [path for path in (walk(root) if root.is_dir() else [root]) if path.suffix == ".bin"]
    # The scene completion task keeps voxel grids under the same suffixes.
    beside = point_labels.label_files([path for path in found if path.parent.name != "voxels"])
    pairs = [(scan, labels) for scan, labels in beside.items() if labels]
    if not pairs:
        return None
    labelled = {scan.parent for scan, _ in pairs}
    bare = [scan for scan, labels in beside.items() if not labels]
    if lacking := [scan for scan in bare if scan.parent in labelled]:
        raise InputError(
            f"{lacking[0]} has no label file, though other scans of its sequence do "
            f"({len(lacking)} lack one); unpack the labels again"
        )
    fingerprints = disk_cache(
        cache_folder(source.cache),
        f"semantickitti {root.absolute()}",
        pairs,
        lambda new: [_fingerprint(*pairs[item]) for item in track(new, "Reading")],
    )
    return Scenes(
        relative_names(root, [scan for scan, _ in pairs]),
        [partial(_read, *pair) for pair in pairs],
        fixed_classes(source, CLASSES),
        fingerprints,
        [ROLES.get(scan.absolute().parent.parent.name, "") for scan, _ in pairs],
        point_labels.FROM_FILE,
        ignored=relative_names(root, list(dict.fromkeys(scan.parent for scan in bare))),
    )


def _fingerprint(scan: Path, labels: Path) -> str:
    with scan.open("rb") as file:
        return short_hash([file.read(SAMPLED), labels.read_bytes()])


def _read(scan: Path, beside: Path) -> tuple[PointCloud, np.ndarray]:
    cloud = read(scan)
    labels, _ = point_labels.read_labels(cloud, scan, beside, None)
    for raw, merged in MERGED.items():
        labels[labels == raw] = merged
    return cloud, labels
