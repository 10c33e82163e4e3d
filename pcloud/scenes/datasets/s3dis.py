"""S3DIS: `Area_N/<room>/Annotations/<class>_<k>.txt`, with x, y, z, red, green and blue on each line."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import Source
from pcloud.core.datasets import cache_folder, dispensable, point_labels, relative_names, walk
from pcloud.core.datasets.cache import disk_cache, short_hash, stamp
from pcloud.core.datasets.own_files import listing_of
from pcloud.core.datasets.splits import folder_role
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
OBJECT = re.compile(r"(.+)_\d+")

Parser = Callable[[Path], tuple[np.ndarray, np.ndarray]]


def rooms(source: Source, split: str, track: Track) -> Scenes | None:
    """The rooms at any depth, or the one that the root is. Their classes may be other than S3DIS's."""
    root = source.folder_or_file()
    cache = cache_folder(source.cache)
    objects: dict[Path, list[Path]] = {}
    for path in _annotations(root):
        objects.setdefault(path.parent.parent, []).append(path)
    if not objects:
        return None
    files = list(objects.values())
    areas = [room.resolve().parent.name for room in objects]
    names = [np.array([_class(path) for path in own]) for own in files]
    listing = listing_of(root, files[0][0])
    if standard := not listing and {name.lower() for name in np.concatenate(names)} <= IDS.keys():
        ids, classes = [np.array([IDS[name.lower()] for name in own], np.uint8) for own in names], CLASSES
    else:
        ids, classes = point_labels.number(names, (), listing)
    published = standard and not source.columns and all(map(area_role, areas)) and not _is_own(files[0][0])
    parse = _object if published else partial(_own_object, source)
    fingerprints = disk_cache(
        cache,
        f"s3dis {root.absolute()} {classes}",
        files,
        lambda new: [_fingerprint(files[item], ids[item]) for item in track(new, "Reading")],
    )
    scenes = relative_names(root, list(objects))
    return Scenes(
        scenes,
        [
            partial(_read, own, labels, parse, cache, source.columns)
            for own, labels in zip(files, ids, strict=True)
        ],
        fixed_classes(source, classes),
        fingerprints,
        [area_role(area) or folder_role(f"{name}/room") for area, name in zip(areas, scenes, strict=True)],
        "the names of the files in Annotations",
    )


def has_annotations(source: Source) -> bool:
    """Whether the names of files in `Annotations` folders give several classes, and no field is to."""
    matches = [OBJECT.fullmatch(path.stem) for path in _annotations(source.folder_or_file())]
    return not source.label_field and len({match[1] for match in matches if match}) > 1


def area_role(folder: str) -> str:
    """The usual split tests on Area 5."""
    return "test" if folder == "Area_5" else "train" if folder.startswith("Area_") else ""


def _is_own(path: Path) -> bool:
    """Whether a file's first row has no colours, or has them as fractions, unlike the published ones."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        cells = file.readline().split()
    return len(cells) == 3 or any(re.fullmatch(r"0\.\d*[1-9]\d*", cell) for cell in cells[3:])


def _annotations(root: Path) -> list[Path]:
    files = walk(root) if root.is_dir() else []
    return [path for path in files if path.parent.name == "Annotations" and path.suffix == ".txt"]


def _class(path: Path) -> str:
    if match := OBJECT.fullmatch(path.stem):
        return match[1]
    raise InputError(f"{path} is not named <class>_<k>.txt, as wall_1.txt is; rename it")


def _fingerprint(files: Sequence[Path], ids: np.ndarray) -> str:
    pairs = zip(ids, files, strict=True)
    return short_hash(part for label, path in pairs for part in (label.tobytes(), path.read_bytes()))


def _read(
    files: Sequence[Path], ids: np.ndarray, parse: Parser, cache: Path, columns: str | None
) -> tuple[PointCloud, np.ndarray]:
    """A room takes seconds to parse, so it is kept in the cache as arrays."""
    path = cache / f"room-{short_hash([f'{stamp(files)} {columns}'.encode()])}.npz"
    try:
        with path.open("rb") as file, np.load(file) as stored:
            points, colors, sizes = stored["points"], stored["colors"], stored["sizes"]
    except (OSError, KeyError, *DAMAGE):  # absent or damaged
        parts = [parse(file) for file in files]
        points, colors = (np.concatenate(own) for own in zip(*parts, strict=True))
        sizes = [len(own) for own, _ in parts]
        with dispensable(path), replacing(path) as temporary:
            np.savez(temporary, points=points, colors=colors, sizes=sizes)
    coloured = len(colors) == len(points)
    return PointCloud(points, colors / np.float32(255) if coloured else None), np.repeat(ids, sizes)


def _own_object(source: Source, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Like `_object`, from any table of points. One without colours gives no rows of them."""
    cloud = source.reader(path)
    colors = np.empty((0, 3)) if cloud.colors is None else np.nan_to_num(255 * cloud.colors)
    return cloud.points, colors.round().astype(np.uint8)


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
