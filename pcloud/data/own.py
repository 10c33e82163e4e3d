"""Datasets made of the user's own files."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.data import point_labels
from pcloud.data.locations import files_under, walk
from pcloud.data.shapes import Shapes
from pcloud.data.splits import SPLIT_FOLDERS
from pcloud.errors import InputError
from pcloud.io import READABLE, read
from pcloud.progress import Track, silent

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
    _read_all(files, lambda path, cloud: None, track)
    labels = np.array([classes.index(folders[path][0]) for path in files], np.int64)
    return Shapes(files, labels, _names(root, files), classes, "z", ignored=_ignored(root, files, ()))


def labelled_files(
    root: Path, field: str | None, unlabelled: Collection[int], track: Track = silent
) -> Shapes:
    """Files at any depth, each with a label field or a label file. They have no categories."""
    beside = point_labels.label_files(files_under(root))
    files = list(beside)
    if not files:
        raise InputError(f"{root} holds no file of these types: {' '.join(READABLE)}")
    if field is None and any(beside.values()) and (bare := [path for path in files if not beside[path]]):
        raise InputError(
            f"{len(bare)} of {len(files)} files have no label file, though the others do: "
            f"{', '.join(_names(root, bare[:NAMED]))}; add them, or set data.label_field"
        )
    found, origins = zip(
        *_read_all(
            files, lambda path, cloud: point_labels.read_labels(cloud, path, beside[path], field), track
        ),
        strict=True,
    )
    # Every LAS file has a classification, so one that lacks its label field must not fall back on it.
    kinds = {origin.lower().replace("scalar_", ""): item for item, origin in enumerate(origins)}
    if len(kinds) > 1 and "the field classification" in kinds:
        examples = (f"{origins[item]} in {files[item].name}" for item in kinds.values())
        raise InputError(f"the labels are in {' but '.join(examples)}; set data.label_field")
    listings = [root / folder / point_labels.NAMES for folder in files[0].relative_to(root).parents]
    listing = next(filter(Path.is_file, listings), None)
    parts, scheme = point_labels.number(found, unlabelled, listing)
    return Shapes(
        files,
        np.zeros(len(files), np.int64),
        _names(root, files),
        ["all"],
        "z",
        parts=parts,
        scheme=scheme,
        ignored=_ignored(root, files, {*beside.values(), listing}),
        labels_from=" or ".join(dict.fromkeys(origins)),
    )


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


def _read_all(files: Sequence[Path], take: Callable[[Path, PointCloud], Found], track: Track) -> list[Found]:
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


def _ignored(root: Path, files: Sequence[Path], used: Collection[Path | None]) -> list[str]:
    """What the user may have meant for data: notes, strays, and folders that gave no shape."""
    taken, filled = {*files, *used}, {folder for path in files for folder in path.parents}
    left = (path for path in walk(root) if path not in taken)
    found = (
        path if path.suffix.lower() in READABLE else path.parent
        for path in left
        if path.suffix.lower() in READABLE or path.parent not in filled
    )
    return _names(root, list(dict.fromkeys(found)))


def _names(root: Path, files: Sequence[Path]) -> list[str]:
    return [path.relative_to(root).as_posix() for path in files]
