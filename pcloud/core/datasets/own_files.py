"""Read a user's own labelled files, and say which of them are left out."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

from pcloud.cloud import PointCloud
from pcloud.core.datasets import point_labels
from pcloud.core.datasets.locations import files_under, relative_names, walk
from pcloud.errors import InputError
from pcloud.io import READABLE, read
from pcloud.io.pointcept import COORDINATES, is_labelled, is_part
from pcloud.progress import Track

NAMED = 5  # how many bad files a refusal describes

Found = TypeVar("Found")


def paired(root: Path, field: str | None) -> dict[Path, Path | None]:
    """Each point file under `root`, or `root` itself, and its label file: all have one, or none."""
    files = files_under(root) if root.is_dir() else [root]
    # Pointcept's test scenes come without labels.
    if any(map(is_labelled, files)):
        files = [path for path in files if path.name != COORDINATES or is_labelled(path)]
    beside = point_labels.label_files(files)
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
    return bool(re.fullmatch(r"the field (scalar_)?(original_)?classification\d*", origin, re.IGNORECASE))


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


def read_all(
    files: Sequence[Path],
    take: Callable[[Path, PointCloud], Found],
    track: Track,
    read: Callable[[Path], PointCloud] = read,
) -> list[Found]:
    """Read every file before any work starts, and name the bad ones together."""
    found = []
    faults = []
    for item in track(range(len(files)), "Reading"):
        try:
            cloud = read(files[item])
            if not cloud.finite.any():
                raise InputError(f"{files[item]}: no point has finite coordinates")
            found.append(take(files[item], cloud))
        except InputError as error:
            faults.append(str(error))
    if faults:
        more = [f"and {len(faults) - NAMED} more"] if len(faults) > NAMED else []
        raise InputError(
            f"{len(faults)} of {len(files)} files cannot be used; mend or remove them: "
            + " | ".join(faults[:NAMED] + more)
        )
    return found


def left_out(root: Path, files: Sequence[Path], used: Collection[Path | None]) -> list[str]:
    """What the user may have meant for data: notes, strays, and folders that gave no shape."""
    taken = {*files, *used}
    filled = {folder for path in files for folder in path.parents}
    left = (path for path in walk(root) if path not in taken and not is_part(path))
    found = (
        path if path.suffix.lower() in READABLE else path.parent
        for path in left
        if path.suffix.lower() in READABLE or path.parent not in filled
    )
    return relative_names(root, list(dict.fromkeys(found)))
