"""COLMAP's sparse points, `points3D.txt` and `points3D.bin`. Of each track, only its length is read."""

import re
import struct
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import from_columns
from pcloud.io.lines import check_line_count, filled_lines, typed_columns
from pcloud.limits import check_points

STEM = "points3d"
POINT = np.dtype(
    [
        ("id", "<u8"),
        *((axis, "<f8") for axis in "xyz"),
        *((channel, "u1") for channel in ("red", "green", "blue")),
        ("error", "<f8"),
        ("track_length", "<u8"),
    ]
)
OBSERVATION_BYTES = 8  # the ids of an image and of a feature in it
LEADING = 8  # the numbers of a line before its track


def is_colmap(path: Path, text: str) -> bool:
    """By its header, or else by its name and a first row that is laid out so."""
    if re.search(r"^#\s*POINT3D_ID, X, Y, Z, R, G, B, ERROR", text[:1000], re.MULTILINE):
        return True
    row = r"^\d+( \S+){3}( \d+){3} \S+( \d+ \d+)* ?$"
    return path.stem.lower() == STEM and bool(re.match(rf"(#.*\n)*{row}", text[:10_000], re.MULTILINE))


def from_colmap_text(text: str) -> PointCloud:
    """A line holds a point's id, position, colour and reprojection error, and then its track."""
    rows = [line.split() for line in filled_lines(text) if not line.lstrip().startswith("#")]
    if promise := re.search(r"^# Number of points: (\d{1,30})", text[:1000], re.MULTILINE):
        check_line_count(len(rows), int(promise[1]), f"{promise[1]} points")
    if not rows:
        return PointCloud(np.empty((0, 3)))
    for row in rows:
        if len(row) < LEADING or len(row) % 2:
            raise InputError(f"the point {' '.join(row)[:60]!r} is cut short; export it again")
    lines = [" ".join([*row[:LEADING], str((len(row) - LEADING) // 2)]) for row in rows]
    return _cloud(typed_columns("point", lines, {name: POINT[name] for name in POINT.names or ()}))


def read_colmap_binary(path: Path) -> PointCloud:
    """The same values, packed, after the number of points."""
    content = path.read_bytes()
    points = bytearray()
    try:
        (count,) = struct.unpack_from("<Q", content)
        check_points(count)
        at = 8
        for _ in range(count):
            (length,) = struct.unpack_from("<Q", content, at + POINT.itemsize - 8)
            points += content[at : at + POINT.itemsize]
            at += POINT.itemsize + OBSERVATION_BYTES * length
        if at != len(content):
            raise struct.error
    except (struct.error, OverflowError) as error:
        raise InputError("it is cut short, or not COLMAP's points; copy or export it again") from error
    records = np.frombuffer(points, POINT)
    return _cloud({name: records[name] for name in POINT.names or ()})


def _cloud(columns: dict[str, np.ndarray]) -> PointCloud:
    cloud = from_columns(columns)
    cloud.unread = ("the tracks",) if columns["track_length"].any() else ()
    return cloud
