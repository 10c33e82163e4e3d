"""Wavefront OBJ meshes and clouds.

trimesh also reads OBJ, but it splits, reorders and drops vertices to suit textures and materials.
"""

import re
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import unit_colors
from pcloud.io.lines import leading_numbers
from pcloud.io.polygons import triangle_fans


def read_obj(path: Path) -> PointCloud:
    """Read the vertices and faces of all objects, with colours and normals where each vertex has one."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text[:1024]:
        raise InputError("this is not text in UTF-8; save it as a text OBJ file in UTF-8")
    vertices, normals = list[str](), list[str]()
    corners, used, used_normals = list[int](), list[int](), list[int]()
    for line in re.sub(r"#.*", "", text).replace("\\\n", " ").split("\n"):
        match line.split(maxsplit=1):
            case ["v", numbers]:
                vertices.append(numbers)
            case ["vn", numbers]:
                normals.append(numbers)
            case ["f", references]:
                face, face_normals = _face(references, len(vertices), len(normals))
                corners.append(len(face))
                used += face
                used_normals += face_normals
            case ["v" | "vn" | "f" as keyword]:
                raise InputError(f"a line holds only {keyword!r}: it is cut short; export it again")
    if not vertices:
        return PointCloud(np.empty((0, 3)))

    points = leading_numbers("vertex", vertices, 3, np.float64)
    colors = None
    colored = [row for row, numbers in enumerate(vertices) if len(numbers.split()) >= 6]
    if colored:
        found = unit_colors(
            leading_numbers("vertex", [vertices[row] for row in colored], 6, np.float64).T[3:]
        )
        if found is not None:
            colors = np.zeros_like(points)
            colors[colored] = found
    cloud = PointCloud(points, colors, faces=triangle_fans(np.array(corners), np.array(used)))
    if re.search(r"^vt\s", text, re.MULTILINE):
        cloud.unread = ("the textures",)
    if normals:
        cloud.normals = _vertex_normals(normals, len(points), used, used_normals)
    return cloud


def _face(references: str, vertices: int, normals: int) -> tuple[list[int], list[int]]:
    """Rows of a face's vertices and normals. Negative references count back from the latest one."""
    parts = [corner.split("/") for corner in references.split()]
    try:
        own = [int(part[0]) for part in parts]
        own_normals = [int(part[2]) for part in parts if len(part) > 2 and part[2]]
        if len(own) < 3 or max(map(abs, own + own_normals)) >= 2**63:
            raise ValueError
    except ValueError as error:
        raise InputError(
            f"the face {references[:60]!r} needs three or more vertex numbers: it is cut short or damaged"
        ) from error
    return (
        [row + vertices if row < 0 else row - 1 for row in own],
        [row + normals if row < 0 else row - 1 for row in own_normals],
    )


def _vertex_normals(lines: list[str], count: int, used: list[int], chosen: list[int]) -> np.ndarray | None:
    """OBJ gives normals to the corners of faces. They belong to vertices if the corners agree."""
    table = leading_numbers("normal", lines, 3, np.float64)
    if not chosen:
        return table if len(table) == count else None
    if len(chosen) != len(used) or not 0 <= min(chosen) <= max(chosen) < len(table):
        return None
    normals = table.copy() if len(table) == count else np.zeros((count, 3))
    normals[used] = table[chosen]
    return normals if np.array_equal(normals[used], table[chosen]) else None
