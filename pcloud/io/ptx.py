"""Leica's PTX: scans one after another, each a header of ten lines and a line for each cell of its grid."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import from_columns
from pcloud.io.lines import check_line_count, filled_lines, leading_numbers
from pcloud.io.scans import joined
from pcloud.limits import check_points

HEADER_LINES = 10  # columns, rows, the scanner's position and three axes, and a 4 x 4 matrix
NAMES = ("x", "y", "z", "intensity", "red", "green", "blue", "nx", "ny", "nz")
WIDTHS = (3, 4, 7, 10)


def read_ptx(path: Path) -> PointCloud:
    """Read all scans, each moved by its matrix. A cell without a return is NaN."""
    lines = filled_lines(path.read_text(encoding="utf-8-sig", errors="replace"))
    scans: list[PointCloud] = []
    start = 0
    while start < len(lines):
        header = lines[start : start + HEADER_LINES]
        if len(header) < HEADER_LINES or not all(line.strip().isdecimal() for line in header[:2]):
            raise InputError(
                f"scan {len(scans) + 1} should start with its grid and pose, not {header[0][:40]!r}: "
                "it is cut short, a count is too low, or this is not PTX in UTF-8; export it again"
            )
        count = int(header[0][:30]) * int(header[1][:30])
        check_points(count)
        rows = lines[start + HEADER_LINES : start + HEADER_LINES + count]
        check_line_count(len(rows), count, f"{count} points in scan {len(scans) + 1}")
        scans.append(_scan(rows, leading_numbers("row of the matrix", header[6:], 4, np.float64)))
        start += HEADER_LINES + count
    return joined(scans)


def _scan(rows: list[str], matrix: np.ndarray) -> PointCloud:
    """The matrix acts on rows, so its last row is the translation."""
    if not rows:
        return PointCloud(np.empty((0, 3)))
    if matrix[:3, 3].any():
        raise InputError("a scan's matrix has its translation in the last column, which is unsupported")
    cells = [row.split() for row in rows[:: max(1, len(rows) // 1000)]]
    width = max(map(len, cells))
    if width not in WIDTHS:
        raise InputError(
            f"points of {width} numbers are unsupported; export x y z intensity, with or without r g b"
        )
    # Some scanners give no colour to a cell without a return.
    filled = [row + " 0" * (width - 4) if _is_bare_miss(row) else row for row in rows]
    table = leading_numbers("point", filled, width, np.float64)
    columns = dict(zip(NAMES, table.T, strict=False))
    cloud = from_columns(columns | {name: columns[name] / 255 for name in NAMES[4:7] if name in columns})
    points = cloud.points @ matrix[:3, :3] + matrix[3, :3]
    points[~cloud.points.any(axis=1)] = np.nan
    normals = None if cloud.normals is None else cloud.normals @ matrix[:3, :3]
    return replace(cloud, points=points, normals=normals)


def _is_bare_miss(row: str) -> bool:
    words = row.split() if row.startswith("0") else []
    return len(words) == 4 and not "".join(words[:3]).strip("0.")
