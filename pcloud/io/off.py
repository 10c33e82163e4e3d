"""Text OFF meshes, including ModelNet's, whose counts may be glued to the keyword.

trimesh also reads OFF, but it returns a smaller mesh without a word when the faces are cut short.
"""

import re
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError

HEADER = re.compile(
    r"\s*(?:ST)?(?P<colors>C)?(?P<normals>N)?OFF\s*(?P<vertices>\d+)\s+(?P<faces>\d+)(?:[ \t]+\d+)?\s",
    re.IGNORECASE,
)


def read_off(path: Path) -> PointCloud:
    """Read vertices, their normals and colours if any, and faces; polygons become triangle fans."""
    text = re.sub(r"#.*", "", path.read_text(encoding="utf-8-sig", errors="replace")) + "\n"
    header = HEADER.match(text)
    if header is None:
        raise InputError(
            f"expected OFF and the counts of vertices and faces, found {text.strip()[:20]!r}; "
            "save it as a text OFF file in UTF-8"
        )
    vertices, faces = int(header["vertices"]), int(header["faces"])
    lines = [line for line in text[header.end() :].split("\n") if line.strip()]
    if len(lines) != vertices + faces:
        cause = "it is cut short" if len(lines) < vertices + faces else "the counts are too low"
        raise InputError(
            f"the header promises {vertices} vertices and {faces} faces, but {len(lines)} lines "
            f"follow: {cause}; export it again"
        )
    if vertices == 0:
        return PointCloud(np.empty((0, 3)))

    width = 3 * (1 + bool(header["normals"]) + bool(header["colors"]))
    table = _table("vertex", lines[:vertices], width, np.float64)
    colors = table[:, -3:] if header["colors"] else None
    return PointCloud(
        table[:, :3].copy(),
        colors=colors / 255 if colors is not None and colors.max() > 1 else colors,
        normals=table[:, 3:6] if header["normals"] else None,
        faces=_triangles(lines[vertices:]) if faces else None,
    )


def _table(kind: str, lines: list[str], width: int, dtype: type) -> np.ndarray:
    """The first `width` numbers of each line."""
    try:
        return np.loadtxt(lines, dtype, usecols=range(width), ndmin=2)
    except ValueError as error:
        raise InputError(
            f"each {kind} needs {width} numbers, with spaces between and a decimal point: {error}"
        ) from error


def _triangles(lines: list[str]) -> np.ndarray | None:
    corners = _table("face", lines, 1, np.int64)[:, 0]
    if not 0 <= corners.min() <= corners.max() <= max(map(len, lines)):
        raise InputError("a face gives a number of corners that its line does not hold")
    fans = []
    for count in np.unique(corners[corners >= 3]):
        chosen = [lines[row] for row in np.flatnonzero(corners == count)]
        polygons = _table(f"face of {count} corners", chosen, count + 1, np.int64)
        fans += [polygons[:, [1, corner, corner + 1]] for corner in range(2, count)]
    return np.concatenate(fans) if fans else None
