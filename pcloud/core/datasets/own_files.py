"""Datasets made of the user's own files."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core.datasets import point_labels
from pcloud.core.datasets.locations import files_under, relative_names, walk
from pcloud.core.datasets.splits import SPLIT_FOLDERS
from pcloud.errors import InputError
from pcloud.io import READABLE, read
from pcloud.progress import Track, silent
from pcloud.shapes.datasets.shapes import Shapes

NAMED = 5  # how many bad files a refusal describes

Found = TypeVar("Found")


def class_folders(root: Path, track: Track = silent) -> Shapes:
    """`<class>/**/FILE`, with the classes in sorted order. Split folders may stand above or below them."""
    files = files_under(root)
    folders = _class_paths(root, files)
    files = [path for path in files if folders[path]]
    classes = sorted({folders[path][0] for path in files})
    if not classes:
        raise InputError(
            f"{root} needs a folder for each class, with files of these types: {' '.join(READABLE)}"
        )
    _check_classes(root, classes, [folders[path] for path in files])
    read_all(files, lambda path, cloud: None, track)
    labels = np.array([classes.index(folders[path][0]) for path in files], np.int64)
    return Shapes(files, labels, relative_names(root, files), classes, "z", ignored=left_out(root, files, ()))


def labelled_files(
    root: Path, field: str | None, unlabelled: Collection[int], track: Track = silent
) -> Shapes:
    """Files at any depth, each with a label field or a label file. They have no categories."""
    beside = paired(root, field)
    files = list(beside)
    found, origins = zip(
        *read_all(
            files, lambda path, cloud: point_labels.read_labels(cloud, path, beside[path], field), track
        ),
        strict=True,
    )
    origin = common_origin(files, origins)
    listing = listing_of(root, files[0])
    parts, scheme = point_labels.number(found, unlabelled, listing)
    return Shapes(
        files,
        np.zeros(len(files), np.int64),
        relative_names(root, files),
        ["all"],
        "z",
        parts=parts,
        scheme=scheme,
        ignored=left_out(root, files, {*beside.values(), listing}),
        labels_from=origin,
    )


def paired(root: Path, field: str | None) -> dict[Path, Path | None]:
    """Each point file under `root`, or `root` itself, and its label file: all have one, or none."""
    beside = point_labels.label_files(files_under(root) if root.is_dir() else [root])
    if not beside:
        raise InputError(f"{root} holds no file of these types: {' '.join(READABLE)}")
    if field is None and any(beside.values()) and (bare := [path for path in beside if not beside[path]]):
        raise InputError(
            f"{len(bare)} of {len(beside)} files have no label file, though the others do: "
            f"{', '.join(relative_names(root, bare[:NAMED]))}; add them, or set data.label_field"
        )
    return beside


def is_classification(origin: str) -> bool:
    """Whether labels came from a LAS classification, or from a copy of one."""
    return origin.lower().replace("scalar_", "") == "the field classification"


def common_origin(files: Sequence[Path], origins: Sequence[str]) -> str:
    """Where the files' labels were found."""
    # Every LAS file has a classification, so one that lacks its label field must not fall back on it.
    kinds = {origin.lower().replace("scalar_", ""): item for item, origin in enumerate(origins)}
    if len(kinds) > 1 and any(map(is_classification, kinds)):
        examples = (f"{origins[item]} in {files[item].name}" for item in kinds.values())
        raise InputError(f"the labels are in {' but '.join(examples)}; set data.label_field")
    return " or ".join(dict.fromkeys(origins))


def listing_of(root: Path, file: Path) -> Path | None:
    """The list of class names that is nearest to `file`, no higher than `root`."""
    folders = [root / folder for folder in file.relative_to(root).parents] or [file.parent]
    return next(filter(Path.is_file, (folder / point_labels.NAMES for folder in folders)), None)


def has_point_labels(root: Path) -> bool:
    """Whether the first file has labels that differ between its points.

    Among class folders, a column without a name is more likely an intensity.
    """
    files = point_labels.label_files(files_under(root))
    for path, beside in files.items():
        try:
            labels, origin = point_labels.read_labels(read(path), path, beside, None)
        except InputError:
            return beside is not None
        classes = {names[0] for names in _class_paths(root, list(files)).values() if names} - {*SPLIT_FOLDERS}
        return len(np.unique(labels)) > 1 and not (len(classes) > 1 and "column_" in origin)
    return False


def read_all(files: Sequence[Path], take: Callable[[Path, PointCloud], Found], track: Track) -> list[Found]:
    """Read every file before any work starts, and name the bad ones together."""
    found, faults = [], []
    for item in track(range(len(files)), "Reading"):
        try:
            cloud = read(files[item])
            if not cloud.finite.any():
                raise InputError(f"{files[item]}: no point has finite coordinates")
            found.append(take(files[item], cloud))
        except InputError as error:
            faults.append(str(error))
    if faults:
        more = [f"and {len(faults) - NAMED} more"] * (len(faults) > NAMED)
        raise InputError(
            f"{len(faults)} of {len(files)} files cannot be used; mend or remove them: "
            + " | ".join(faults[:NAMED] + more)
        )
    return found


def _class_paths(root: Path, files: Sequence[Path]) -> dict[Path, tuple[str, ...]]:
    """Each file's folders from its class down. Above the classes are split folders, or one that wraps all."""
    folders = {path: path.relative_to(root).parent.parts for path in files}
    while True:
        tops = {names[0].lower() for names in folders.values() if names}
        deeper = {path: names[1:] for path, names in folders.items()}
        # Beside other names, "train" is a class of vehicles.
        if not any(deeper.values()) or not (len(tops) == 1 or tops <= set(SPLIT_FOLDERS)):
            return folders
        folders = deeper


def _check_classes(root: Path, classes: Sequence[str], folders: Sequence[tuple[str, ...]]) -> None:
    """Refuse classes that are really splits: all named so, or one named so with another's folders in it."""
    splits = {name for name in classes if name.lower() in SPLIT_FOLDERS}
    inner = [
        {
            names[1]
            for names in folders
            if names[1:] and (names[0] in splits) == side and names[1].lower() not in SPLIT_FOLDERS
        }
        for side in (True, False)
    ]
    if len(splits) == len(classes) or inner[0] & inner[1]:
        raise InputError(
            f"{root}: {', '.join(classes[:NAMED])} look like splits rather than classes; name splits "
            "train, val and test, and give each class a folder"
        )


def left_out(root: Path, files: Sequence[Path], used: Collection[Path | None]) -> list[str]:
    """What the user may have meant for data: notes, strays, and folders that gave no shape."""
    taken, filled = {*files, *used}, {folder for path in files for folder in path.parents}
    left = (path for path in walk(root) if path not in taken)
    found = (
        path if path.suffix.lower() in READABLE else path.parent
        for path in left
        if path.suffix.lower() in READABLE or path.parent not in filled
    )
    return relative_names(root, list(dict.fromkeys(found)))
