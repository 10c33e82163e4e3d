"""Text OFF meshes, including ModelNet's, whose counts may be glued to the keyword.

trimesh also reads OFF, but it returns a smaller mesh without a word when the faces are cut short.
"""

import re
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import unit_colors
from pcloud.io.lines import check_line_count, filled_lines, leading_numbers
from pcloud.io.polygons import triangle_fans

HEADER = re.compile(
    r"\s*(?:ST)?(?P<colors>C)?(?P<normals>N)?OFF\s*(?P<vertices>\d+)\s+(?P<faces>\d+)(?:[ \t]+\d+)?\s",
    re.IGNORECASE,
)


def read_off(path: Path) -> PointCloud:
    """Read vertices, their normals and colours if any, and faces; polygons become triangle fans."""
    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8-sig", errors="replace")) + "\n"
    header = HEADER.match(text)
    if kind := re.match(r"\s*([A-Z]*4?[4n]OFF|[A-Z]*OFF\s+BINARY)", text):
        raise InputError(f"{kind[1]} is unsupported; save it as a text OFF file in three dimensions")
    if header is None:
        raise InputError(
            f"expected OFF and the counts of vertices and faces, found {text.strip()[:20]!r}; "
            "save it as a text OFF file in UTF-8"
        )
    vertices, faces = int(header["vertices"]), int(header["faces"])
    lines = filled_lines(text[header.end() :])
    check_line_count(len(lines), vertices + faces, f"{vertices} vertices and {faces} faces")
    if vertices == 0:
        return PointCloud(np.empty((0, 3)))

    width = 3 * (1 + len([part for part in ("normals", "colors") if header[part]]))
    table = leading_numbers("vertex", lines[:vertices], width, np.float64)
    return PointCloud(
        table[:, :3].copy(),
        colors=unit_colors(table[:, -3:].T) if header["colors"] else None,
        normals=table[:, 3:6] if header["normals"] else None,
        faces=_triangles(lines[vertices:]) if faces else None,
    )


def _triangles(lines: list[str]) -> np.ndarray | None:
    corners = leading_numbers("face", lines, 1, np.int64)[:, 0]
    if not 0 <= corners.min() <= corners.max() <= max(map(len, lines)):
        raise InputError("a face gives a number of corners that its line does not hold")
    starts = np.cumsum(corners) - corners
    vertices = np.empty(corners.sum(), np.int64)
    for count in np.unique(corners):
        rows = np.flatnonzero(corners == count)
        polygons = leading_numbers(
            f"face of {count} corners", [lines[row] for row in rows], count + 1, np.int64
        )
        vertices[starts[rows, None] + np.arange(count)] = polygons[:, 1:]
    return triangle_fans(corners, vertices)
