"""Scenes in files of their own: classified LAS and LAZ tiles, or any point files with labels."""

from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import UNLABELLED, Source
from pcloud.core.datasets import cache_folder, files_under, point_labels, relative_names
from pcloud.core.datasets import own_files as own
from pcloud.core.datasets.cache import disk_cache, short_hash
from pcloud.core.datasets.splits import folder_role
from pcloud.errors import InputError
from pcloud.io import las, pointcept, read
from pcloud.progress import Track
from pcloud.scenes.datasets import s3dis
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
    if s3dis.has_annotations(source) and (rooms := s3dis.rooms(source, split, track)):
        return rooms
    beside = own.paired(root, source.label_field)
    roles = dict(zip(beside, map(_role, relative_names(root, list(beside))), strict=True))
    files = [path for path in beside if roles[path] or "train" not in roles.values()]
    surveys = _surveys(source, root, {path: beside[path] for path in files}, track)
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
        [partial(_read, source, files[item], beside[files[item]], found[item], ids[item]) for item in kept],
        classes,
        [surveys[item].fingerprint for item in kept],
        [roles[path] for path in used],
        origin,
        ignored=own.left_out(root, used, {*beside.values(), listing}) if root.is_dir() else [],
        counts=counts[kept],
        standard=standard,
    )


def look_like_scenes(source: Source) -> bool:
    """By Pointcept's or S3DIS's layout, or if the first file is a classified survey and not one object."""
    files = files_under(source.folder())
    if any(map(pointcept.is_labelled, files)) or s3dis.has_annotations(source):
        return True
    first = next(iter(files), None)
    if source.label_field or first is None or first.suffix.lower() not in las.SUFFIXES:
        return False
    try:
        cloud = read(first)
        labels, origin = point_labels.read_labels(cloud, first, None, None)
    except InputError:
        return False
    *plan, height = np.ptp(cloud.points, axis=0)
    wide = min(plan) > max(NARROWEST_TILE, height) and len(cloud) > SMALLEST_TILE
    return bool(wide and own.is_classification(origin) and labels.min() < labels.max())


def _role(name: str) -> str:
    """Pointcept keeps S3DIS by its areas."""
    path = PurePosixPath(name)
    by_area = s3dis.area_role(path.parent.parent.name) if path.name == pointcept.COORDINATES else ""
    return folder_role(name) or by_area


def _surveys(source: Source, root: Path, beside: dict[Path, Path | None], track: Track) -> list[Survey]:
    def survey(path: Path, cloud: PointCloud) -> Survey:
        labels, origin = point_labels.read_labels(cloud, path, beside[path], source.label_field)
        distinct, places = np.unique(labels, return_inverse=True)
        counts = np.bincount(places[~screen(cloud, False).ignored], minlength=len(distinct))
        if len(distinct) > point_labels.MOST_LABELS:
            raise InputError(f"{path} has {len(distinct):,} different labels; check data.label_field")
        fingerprint = short_hash(map(np.ascontiguousarray, (cloud.points, labels)))
        return Survey(fingerprint, origin, distinct.tolist(), counts.tolist(), cloud.las is not None)

    files = list(beside)
    found = disk_cache(
        cache_folder(source.cache),
        f"evidence {root.absolute()} {source.label_field} {source.columns}",
        [[path, labels] if labels else [path, *pointcept.parts_of(path)] for path, labels in beside.items()],
        lambda new: own.read_all([files[item] for item in new], survey, track, source.reader),
    )
    return [Survey(*values) for values in found]


def _read(
    source: Source, path: Path, beside: Path | None, found: np.ndarray, ids: np.ndarray
) -> tuple[PointCloud, np.ndarray]:
    cloud = source.reader(path)
    labels, _ = point_labels.read_labels(cloud, path, beside, source.label_field)
    if labels.dtype.kind == "U":
        labels = ids[np.searchsorted(found, labels).clip(max=len(ids) - 1)]
    return cloud, labels
