"""Datasets of shapes that are made of the user's own files, and how they are divided."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pcloud.core import SeenFiles, Source
from pcloud.core.datasets import files_under, point_labels, relative_names
from pcloud.core.datasets.own_files import NAMED, common_origin, left_out, listing_of, paired, read_all
from pcloud.core.datasets.splits import (
    SPLIT_FOLDERS,
    Division,
    already_seen,
    among,
    draw_by_class,
    folder_role,
    groups_of,
)
from pcloud.errors import AmbiguityError, InputError
from pcloud.io import READABLE
from pcloud.progress import Track
from pcloud.shapes.datasets.shapes import PartScheme, Shapes


def class_folders(source: Source, split: str, track: Track) -> Shapes:
    """`<class>/**/FILE`, with the classes in sorted order. Split folders may stand above or below them."""
    root = source.folder()
    files = files_under(root)
    folders = _class_paths(root, files)
    files = [path for path in files if folders[path]]
    classes = sorted({folders[path][0] for path in files})
    if not classes:
        raise InputError(
            f"{root} needs a folder for each class, with files of these types: {' '.join(READABLE)}; "
            "if a column holds each point's label, name it with --columns"
        )
    _check_classes(root, classes, [folders[path] for path in files])
    read_all(files, lambda path, cloud: None, track, source.reader)
    labels = np.array([classes.index(folders[path][0]) for path in files], np.int64)
    return Shapes(
        files,
        labels,
        relative_names(root, files),
        classes,
        "z",
        source.reader,
        ignored=left_out(root, files, ()),
        columns=source.columns,
    )


def labelled_files(source: Source, split: str, track: Track) -> Shapes:
    """Files at any depth, each with a label field or a label file. They have no categories."""
    root = source.folder()
    beside = paired(root, source.label_field)
    files = list(beside)
    found, origins = zip(
        *read_all(
            files,
            lambda path, cloud: point_labels.read_labels(cloud, path, beside[path], source.label_field),
            track,
            source.reader,
        ),
        strict=True,
    )
    origin = common_origin(files, origins)
    listing = listing_of(root, files[0])
    parts, names = point_labels.number(found, source.unlabelled or [], listing)
    return Shapes(
        files,
        np.zeros(len(files), np.int64),
        relative_names(root, files),
        ["all"],
        "z",
        source.reader,
        parts=parts,
        scheme=PartScheme(names),
        ignored=left_out(root, files, {*beside.values(), listing}),
        labels_from=origin,
        columns=source.columns,
    )


def has_point_labels(source: Source) -> bool:
    """Whether a label field is named, or the first file has labels that differ between its points.

    Among class folders, a column without a name is more likely an intensity.
    """
    if source.label_field:
        return True
    root = source.folder()
    files = point_labels.label_files(files_under(root))
    for path, beside in files.items():
        classes = {names[0] for names in _class_paths(root, list(files)).values() if names} - {*SPLIT_FOLDERS}
        try:
            labels, origin = point_labels.read_labels(source.reader(path), path, beside, None)
        except InputError as error:
            return beside is not None or (isinstance(error, AmbiguityError) and len(classes) < 2)
        return len(np.unique(labels)) > 1 and not (len(classes) > 1 and "column_" in origin)
    return False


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


def divide(shapes: Shapes, test: float, validation: float, seen: SeenFiles) -> Division:
    """Split the user's files by their folders, and draw the shares that have no folder.

    Copies of a shape stay on one side. What a model to be fine-tuned has `seen` is not drawn for a
    role that it would spoil.
    """
    groups = groups_of(shapes)
    trained = among(shapes, groups, seen.get("train", ()))
    known = already_seen(shapes, groups, seen)
    tested, validated = _marked(shapes)
    if not tested.any():
        tested = draw_by_class(shapes.labels, groups, ~tested, ~known, test)
    rest = ~np.isin(groups, groups[tested])
    if not validated.any():
        validated = draw_by_class(shapes.labels, groups, rest, ~trained, validation)
    validated &= rest
    rest &= ~np.isin(groups, groups[validated])
    return Division(*map(np.flatnonzero, (rest, validated, tested)))


def unseen(shapes: Shapes, seen: SeenFiles) -> np.ndarray:
    """The rows to score a model on: those it has not seen, and only of the test folders if there are any."""
    tested, _ = _marked(shapes)
    return np.flatnonzero(~already_seen(shapes, groups_of(shapes), seen) & (tested | ~tested.any()))


def _marked(shapes: Shapes) -> tuple[np.ndarray, np.ndarray]:
    """Which files lie in test folders and in validation folders. With no test folder, val is the test."""
    roles = np.array([folder_role(name) for name in shapes.names])
    tested, validated = roles == "test", roles == "validation"
    return (tested, validated) if tested.any() else (validated, tested)
