"""Datasets made of the user's own files, and their split."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.data import point_labels
from pcloud.data.locations import entries, files_under, is_note
from pcloud.data.shapes import Shapes, split_off_validation
from pcloud.errors import InputError
from pcloud.io import READABLE, read
from pcloud.progress import Track, silent

SPLIT_FOLDERS = ("train", "training", "val", "valid", "validation", "test", "testing")
NAMED = 5  # how many bad files a refusal describes

Found = TypeVar("Found")


def class_folders(root: Path, track: Track = silent) -> Shapes:
    """`<class>/**/FILE`, with the classes in sorted order. Split folders may stand above or below them."""
    files = files_under(root)
    folders = _class_paths(root, files)
    loose = [path for path in files if not folders[path]]
    files = [path for path in files if folders[path]]
    classes = sorted({folders[path][0] for path in files})
    if not classes:
        raise InputError(
            f"{root} needs a folder for each class, with files of these types: {' '.join(READABLE)}"
        )
    _read_all(files, lambda path, cloud: None, track)
    labels = np.array([classes.index(folders[path][0]) for path in files], np.int64)
    return Shapes(
        files, labels, _names(root, files), classes, "z", ignored=_names(root, loose + _notes(files))
    )


def labelled_files(
    root: Path, field: str | None, unlabelled: Collection[int], track: Track = silent
) -> Shapes:
    """Files at any depth, each with a label field or a label file beside it. They have no categories."""
    beside = point_labels.label_files(files_under(root))
    files = list(beside)
    if not files:
        raise InputError(f"{root} holds no file of these types: {' '.join(READABLE)}")
    found = _read_all(
        files, lambda path, cloud: point_labels.read_labels(cloud, path, beside[path], field), track
    )
    parts, scheme = point_labels.number(
        found, unlabelled, [root / folder for folder in files[0].relative_to(root).parents]
    )
    ignored = [
        path for path in _notes(files) if path not in beside.values() and path.name != point_labels.NAMES
    ]
    labels = np.zeros(len(files), np.int64)
    return Shapes(
        files, labels, _names(root, files), ["all"], "z", read, parts, scheme, _names(root, ignored)
    )


def has_point_labels(root: Path) -> bool:
    """Whether the first file has labels that differ between its points."""
    for path, beside in point_labels.label_files(files_under(root)).items():
        try:
            return bool(beside) or len(np.unique(point_labels.read_labels(read(path), path, None, None))) > 1
        except InputError:
            break
    return False


def split(shapes: Shapes, wanted: str, share: float, seen: Collection[str] | None) -> Shapes:
    """The "train" or "test" split.

    The test split is what lies in a folder named test. Without one, it is whatever a model has not
    `seen`, or, before there is a model, a seeded `share` of each class.
    """
    in_test = np.array([_in_test_folder(name) for name in shapes.names])
    if seen is not None:
        known = np.isin(shapes.fingerprints, list(seen))
        chosen = known if wanted == "train" else ~known & (in_test | ~in_test.any())
    else:
        if not in_test.any():
            in_test[split_off_validation(shapes.labels, share, seed=1)[1]] = True
        chosen = in_test == (wanted == "test")
    return shapes.select(np.flatnonzero(chosen))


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


def _in_test_folder(name: str) -> bool:
    return any(folder.lower() in ("test", "testing") for folder in PurePosixPath(name).parent.parts)


def _notes(files: Sequence[Path]) -> list[Path]:
    """Text files among the data that were taken for notes. One may be a shape that is damaged."""
    return [
        path
        for folder in dict.fromkeys(file.parent for file in files)
        for path in entries(folder)
        if is_note(path)
    ]


def _names(root: Path, files: Sequence[Path]) -> list[str]:
    return [path.relative_to(root).as_posix() for path in files]
