"""S3DIS: `Area_N/<room>/Annotations/<class>_<k>.txt`, with x, y, z, red, green and blue on each line."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import Source
from pcloud.core.datasets import cache_folder, dispensable, relative_names, walk
from pcloud.core.datasets.cache import disk_cache, short_hash, stamp
from pcloud.errors import InputError
from pcloud.io.atomic import replacing
from pcloud.io.lines import filled_lines, typed_columns
from pcloud.io.npz import DAMAGE
from pcloud.progress import Track
from pcloud.scenes.datasets.scenes import Scenes, fixed_classes

NAMES = "ceiling floor wall beam column window door table chair sofa bookcase board clutter"
CLASSES = dict(enumerate(NAMES.split()))
IDS = {name: label for label, name in CLASSES.items()}
IDS["stairs"] = IDS["clutter"]
COLUMNS = {"xyz": np.dtype((np.float64, 3)), "rgb": np.dtype((np.float64, 3))}
STRAY = re.compile(r"[^\t\r\n -~]")


def rooms(source: Source, split: str, track: Track) -> Scenes | None:
    """The rooms at any depth, or the one that the root is."""
    root = source.folder_or_file()
    cache = cache_folder(source.cache)
    objects: dict[Path, list[Path]] = {}
    for path in walk(root) if root.is_dir() else []:
        if path.parent.name == "Annotations" and path.suffix == ".txt":
            _label(path)
            objects.setdefault(path.parent.parent, []).append(path)
    if not objects:
        return None
    files = list(objects.values())
    fingerprints = disk_cache(
        cache,
        f"s3dis {root.absolute()}",
        files,
        lambda new: [_fingerprint(files[item]) for item in track(new, "Reading")],
    )
    areas = [room.resolve().parent.name for room in objects]
    return Scenes(
        relative_names(root, list(objects)),
        [partial(_read, own, cache) for own in files],
        fixed_classes(source, CLASSES),
        fingerprints,
        ["test" if area == "Area_5" else "train" if area.startswith("Area_") else "" for area in areas],
        "the names of the files in Annotations",
    )


def _label(path: Path) -> int:
    name = path.stem.rpartition("_")[0].lower()
    if name not in IDS:
        raise InputError(f"{path} is not named <class>_<k>.txt; rename it after one of {', '.join(IDS)}")
    return IDS[name]


def _fingerprint(files: Sequence[Path]) -> str:
    return short_hash(part for path in files for part in (bytes([_label(path)]), path.read_bytes()))


def _read(files: Sequence[Path], cache: Path) -> tuple[PointCloud, np.ndarray]:
    """A room takes seconds to parse, so it is kept in the cache as arrays."""
    path = cache / f"room-{stamp(files)}.npz"
    try:
        with path.open("rb") as file, np.load(file) as stored:
            points, colors, labels = stored["points"], stored["colors"], stored["labels"]
    except (OSError, KeyError, *DAMAGE):  # absent or damaged
        parts = [_object(file) for file in files]
        points, colors = (np.concatenate(columns) for columns in zip(*parts, strict=True))
        labels = np.repeat(np.array([*map(_label, files)], np.uint8), [len(own) for own, _ in parts])
        with dispensable(path), replacing(path) as temporary:
            np.savez(temporary, points=points, colors=colors, labels=labels)
    return PointCloud(points, colors / np.float32(255)), labels


def _object(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points and (N, 3) colours in 0..255."""
    try:
        lines = filled_lines(_mended(path.read_text(encoding="utf-8-sig", errors="replace")))
        if not lines:
            raise InputError("the file is empty")
        columns = typed_columns("point", lines, COLUMNS)
        if not ((columns["rgb"] >= 0) & (columns["rgb"] <= 255)).all():
            raise InputError("a colour lies outside 0..255")
    except InputError as error:
        raise InputError(f"{path}: {error}; unpack the dataset again") from error
    return columns["xyz"], columns["rgb"].round().astype(np.uint8)


def _mended(text: str) -> str:
    """Area 5 has a control character in place of a space. One inside a number is dropped."""
    stray = STRAY.search(text)
    if stray is None:
        return text
    before, after = text[: stray.start()], text[stray.end() :]
    if STRAY.search(after):
        raise InputError("it is not plain text")
    cells = f"{before.rpartition(chr(10))[2]} {after.partition(chr(10))[0]}".split()
    return f"{before}{' ' if len(cells) == 6 else ''}{after}"
