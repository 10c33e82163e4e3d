"""Scenes in files of their own: classified LAS and LAZ tiles, or any point files with labels."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import UNLABELLED, Source
from pcloud.core.datasets import cache_folder, files_under, point_labels, relative_names
from pcloud.core.datasets import own_files as own
from pcloud.core.datasets.cache import disk_cache, short_hash
from pcloud.core.datasets.splits import folder_role
from pcloud.errors import InputError
from pcloud.io import read
from pcloud.progress import Track
from pcloud.scenes.datasets.scenes import Scenes
from pcloud.scenes.evidence import screen
from pcloud.scenes.standard import ASPRS, NEVER_CLASSIFIED, NOISE, are_standard

NARROWEST_TILE, SMALLEST_TILE = 20, 10_000  # in metres and in points


class Survey(NamedTuple):
    """What one reading of a file has shown."""

    fingerprint: str
    origin: str
    labels: list[int] | list[str]  # ascending
    counts: list[int]  # of the points that are evidence
    las: bool


def lidarhd_tiles(source: Source, split: str, track: Track) -> Scenes:
    """`labelled_scenes` with LiDAR HD's six classes."""
    return labelled_scenes(source, split, track, {label: ASPRS[label] for label in range(1, 7)})


def labelled_scenes(
    source: Source, split: str, track: Track, classes: dict[int, str] | None = None
) -> Scenes:
    """The files at any depth, or the one that the root is, with all their classes or only the given ones.

    Left out are files without a labelled point and, where there is a train folder, those outside all split
    folders. By default the unlabelled id is 0 in a LAS classification, and there is none elsewhere.
    """
    root = source.folder_or_file()
    beside = own.paired(root, source.label_field)
    roles = dict(zip(beside, map(folder_role, relative_names(root, list(beside))), strict=True))
    files = [path for path in beside if roles[path] or "train" not in roles.values()]
    surveys = _surveys(
        root, {path: beside[path] for path in files}, source.label_field, cache_folder(source.cache), track
    )
    origin = own.common_origin(files, [survey.origin for survey in surveys])
    standard = own.is_classification(surveys[0].origin)
    usual = [NEVER_CLASSIFIED] if standard else []
    unlabelled = usual if source.unlabelled is None else source.unlabelled
    found = [np.array(survey.labels) for survey in surveys]
    if all({*survey.labels} <= {UNLABELLED, "", *unlabelled} for survey in surveys):
        raise InputError(
            f"{root}: no point has a class in {origin}; give classified files, or set data.label_field"
        )

    listing = own.listing_of(root, files[0])
    ids, names = point_labels.number(found, unlabelled, listing, ASPRS if standard else {})
    classes = {label: name for label, name in (classes or names).items() if label not in unlabelled}
    counts = np.array(
        [
            (mapped == np.array(list(classes))[:, None]) @ np.array(survey.counts)
            for mapped, survey in zip(ids, surveys, strict=True)
        ]
    )
    standard = standard and are_standard(names)
    if standard:
        counts[np.ix_(np.array([survey.las for survey in surveys]), np.isin(list(classes), NOISE))] = 0
    kept = np.flatnonzero(counts.any(axis=1))
    if not len(kept):
        raise InputError(f"{root}: {origin} has none of the classes {list(classes)}; check data.label_field")
    used = [files[item] for item in kept]
    return Scenes(
        relative_names(root, used),
        [
            partial(_read, files[item], beside[files[item]], source.label_field, found[item], ids[item])
            for item in kept
        ],
        classes,
        [surveys[item].fingerprint for item in kept],
        [roles[path] for path in used],
        origin,
        ignored=own.left_out(root, used, {*beside.values(), listing}) if root.is_dir() else [],
        counts=counts[kept],
        standard=standard,
    )


def look_like_tiles(source: Source) -> bool:
    """Whether the first file is a classified survey of a stretch of land, rather than one object."""
    first = next(iter(files_under(source.folder())), None)
    if source.label_field or first is None or first.suffix.lower() not in (".las", ".laz"):
        return False
    try:
        cloud = read(first)
        labels, origin = point_labels.read_labels(cloud, first, None, None)
    except InputError:
        return False
    *plan, height = np.ptp(cloud.points, axis=0)
    wide = min(plan) > max(NARROWEST_TILE, height) and len(cloud) > SMALLEST_TILE
    return bool(wide and own.is_classification(origin) and labels.min() < labels.max())


def _surveys(
    root: Path, beside: dict[Path, Path | None], field: str | None, cache: Path, track: Track
) -> list[Survey]:
    def survey(path: Path, cloud: PointCloud) -> Survey:
        labels, origin = point_labels.read_labels(cloud, path, beside[path], field)
        distinct, places = np.unique(labels, return_inverse=True)
        counts = np.bincount(places[~screen(cloud, False).ignored], minlength=len(distinct))
        if len(distinct) > point_labels.MOST_LABELS:
            raise InputError(f"{path} has {len(distinct):,} different labels; check data.label_field")
        fingerprint = short_hash(map(np.ascontiguousarray, (cloud.points, labels)))
        return Survey(fingerprint, origin, distinct.tolist(), counts.tolist(), cloud.las is not None)

    files = list(beside)
    found = disk_cache(
        cache,
        f"evidence {root.absolute()} {field}",
        [[path, labels] if labels else [path] for path, labels in beside.items()],
        lambda new: own.read_all([files[item] for item in new], survey, track),
    )
    return [Survey(*values) for values in found]


def _read(
    path: Path, beside: Path | None, field: str | None, found: np.ndarray, ids: np.ndarray
) -> tuple[PointCloud, np.ndarray]:
    cloud = read(path)
    labels, _ = point_labels.read_labels(cloud, path, beside, field)
    if labels.dtype.kind == "U":
        labels = ids[np.searchsorted(found, labels).clip(max=len(ids) - 1)]
    return cloud, labels
