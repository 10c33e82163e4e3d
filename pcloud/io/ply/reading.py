"""Read a PLY file's vertices and faces. Where only the faces are at fault, the vertices are still read."""

import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import from_columns
from pcloud.io.lines import filled_lines
from pcloud.io.ply.header import LONGEST, Element, Header, read_header
from pcloud.io.ply.tables import Lists, Table, binary_tables, text_tables
from pcloud.io.polygons import triangle_fans
from pcloud.limits import check_points

MOST_CORNERS = 16  # of a face that is to prove where the vertices end
FILLING = b"\0 \t\r\n"


def read_ply(path: Path) -> PointCloud:
    """Read the vertices with all their properties, and the faces; polygons become triangle fans."""
    with path.open("rb") as file:
        head = file.read(LONGEST)
    header = read_header(head, long_bytes=8)
    check_points(sum(element.rows for element in header.elements if element.name == "vertex"))
    if any(entry.name == "packed_position" for element in header.elements for entry in element.properties):
        raise InputError("compressed Gaussian splats are unsupported; export them as an uncompressed PLY")
    body = np.asarray(np.memmap(path, np.uint8, "r"))[header.size :]
    headers = [header, read_header(head, long_bytes=4)] if header.has_longs else [header]
    faults = []
    for each in headers:
        try:
            return _cloud(path, _tables(body, each), each)
        except InputError as error:
            faults.append(error)
    tables = _vertices_alone(body, header)
    if tables is None:
        raise faults[0]
    cloud = _cloud(path, tables, header)
    cause = str(faults[0]).partition("; ")[0]
    warnings.warn(
        f"{path}: only its points are read, as its faces disagree with the header ({cause})", stacklevel=3
    )
    return cloud


def _tables(body: np.ndarray, header: Header) -> dict[str, Table]:
    if header.order == "=":
        return text_tables(_lines(body), header.elements)
    tables, rest = binary_tables(body, header.elements)
    if rest.tobytes().strip(FILLING):
        raise InputError(f"{len(rest)} bytes follow the last row: the counts are too low; export it again")
    return tables


def _lines(body: np.ndarray) -> list[str]:
    return filled_lines(body.tobytes().decode(errors="replace"))


def _cloud(path: Path, tables: dict[str, Table], header: Header) -> PointCloud:
    if "vertex" not in tables:
        return PointCloud(np.empty((0, 3)))
    columns = {}
    for name, values in tables["vertex"].items():
        if not isinstance(values, Lists):
            columns[name] = values
        elif (values.lengths == values.lengths[0]).all():
            columns[name] = values.items.reshape(len(values.lengths), int(values.lengths[0]))
        else:
            warnings.warn(f"{path}: {name!r} is left out: its length differs between points", stacklevel=4)
    faces = tables.get("face", {})
    lists = {name: values for name, values in faces.items() if isinstance(values, Lists)}
    corners = next((name for name in ("vertex_indices", "vertex_index", *lists) if name in lists), None)
    cloud = from_columns(columns, triangle_fans(*lists[corners]) if corners else None)
    unread = [f"the element {own.name}" for own in header.elements if own.name not in ("vertex", "face")]
    return replace(cloud, unread=(*unread, *(f"the faces' {name}" for name in faces if name != corners)))


def _vertices_alone(body: np.ndarray, header: Header) -> dict[str, Table] | None:
    """The vertices, if they come first and are whole: nothing follows them, or something like a face."""
    if not header.elements or header.elements[0].name != "vertex":
        return None
    vertices = header.elements[0]
    try:
        if header.order == "=":
            lines = _lines(body)
            whole = _text_ends(lines, vertices, len(header.elements) > 1)
            return text_tables(lines[: vertices.rows], [vertices]) if whole else None
        tables, rest = binary_tables(body, [vertices])
    except InputError:
        return None
    end = len(body) - len(rest)
    last = body[end - end // max(vertices.rows, 1) :]
    if _starts_with_face(last, header.order, vertices.rows, index_sizes=(4,)):
        return None  # a triangle may be as wide as a vertex, and have been taken for the last
    return tables if len(rest) == 0 or _starts_with_face(rest, header.order, vertices.rows) else None


def _text_ends(lines: list[str], vertices: Element, has_faces: bool) -> bool:
    """A triangle's line may be as wide as a vertex's, so the last vertex must not look like one."""

    def is_face(line: str) -> bool:
        words = line.split()
        return all(map(str.isdecimal, words[:4])) and 3 <= float(words[0]) < len(words)

    if len(lines) < vertices.rows or is_face(lines[vertices.rows - 1]):
        return False
    return is_face(lines[vertices.rows]) if len(lines) > vertices.rows else has_faces


def _starts_with_face(
    rest: np.ndarray, order: str, vertices: int, index_sizes: tuple[int, ...] = (4, 2, 8)
) -> bool:
    """In any of the usual types, since those of the header may be what is wrong."""
    start = rest[: 8 * (MOST_CORNERS + 1)].tobytes()
    for length_bytes, index_bytes in product((1, 2, 4), index_sizes):
        corners = int.from_bytes(start[:length_bytes], "little" if order == "<" else "big")
        if 3 <= corners <= MOST_CORNERS and len(start) >= length_bytes + corners * index_bytes:
            indices = np.frombuffer(start, f"{order}u{index_bytes}", corners, length_bytes)
            if indices.max() <= vertices and len({*indices.tolist()}) >= corners - 1:
                return True
    return False
