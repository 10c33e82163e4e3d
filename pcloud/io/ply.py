"""PLY clouds and meshes, text or binary.

trimesh also reads PLY, but it refuses a binary file that mixes triangles with other polygons, returns
a text file that is cut short as a smaller cloud, and writes coordinates only in single precision.
"""

import re
import struct
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import check_distinct, from_columns
from pcloud.io.flattening import as_records, color_levels, flattened, named, portable
from pcloud.io.lines import check_line_count, filled_lines, typed_columns
from pcloud.io.polygons import triangle_fans
from pcloud.limits import check_points

CLASSIC_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
CLASSIC_TYPES |= {"float": "f4", "double": "f8"}
TYPES = CLASSIC_TYPES | {np.dtype(code).name: code for code in (*CLASSIC_TYPES.values(), "i8", "u8", "f2")}
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
LONGEST_HEADER = 1 << 20


class Property(NamedTuple):
    name: str
    dtype: np.dtype
    length_type: np.dtype | None  # None unless the property is a list


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]


class Lists(NamedTuple):
    """A list for each row: their lengths, and their items end to end."""

    lengths: np.ndarray
    items: np.ndarray


Table = dict[str, np.ndarray | Lists]


def read_ply(path: Path) -> PointCloud:
    """Read the vertices with all their properties, and the faces; polygons become triangle fans."""
    with path.open("rb") as file:
        elements, is_text, start = _header(file.read(LONGEST_HEADER))
    check_points(sum(element.rows for element in elements if element.name == "vertex"))
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    tables = (_text_tables if is_text else _binary_tables)(content[start:], elements)
    if "vertex" not in tables:
        return PointCloud(np.empty((0, 3)))

    columns = {}
    for name, values in tables["vertex"].items():
        if not isinstance(values, Lists):
            columns[name] = values
        elif (values.lengths == values.lengths[0]).all():
            columns[name] = values.items.reshape(len(values.lengths), int(values.lengths[0]))
        else:
            warnings.warn(f"{path}: {name!r} is left out: its length differs between points", stacklevel=3)
    lists = {name: values for name, values in tables.get("face", {}).items() if isinstance(values, Lists)}
    polygons = lists.get("vertex_indices") or lists.get("vertex_index") or next(iter(lists.values()), None)
    return from_columns(columns, triangle_fans(*polygons) if polygons else None)


def write_ply(path: Path, cloud: PointCloud) -> None:
    """Write binary PLY with double-precision coordinates and 8-bit colours."""
    columns = named("xyz", cloud.points) + named(("nx", "ny", "nz"), cloud.normals)
    columns += [column for name, values in cloud.fields.items() for column in flattened(name, values)]
    columns = [(name, _classic(name, values)) for name, values in columns]
    place = 3 if cloud.normals is None else 6
    columns[place:place] = named(("red", "green", "blue"), color_levels(cloud, 255))
    vertices = as_records(columns)

    spelled = {dtype: name for name, dtype in CLASSIC_TYPES.items()}
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}"]
    header += [
        f"property {spelled[vertices.dtype[name].str[1:]]} {name}" for name in vertices.dtype.names or ()
    ]
    if cloud.faces is not None:
        header += [f"element face {len(cloud.faces)}", "property list uchar int vertex_indices"]
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        vertices.tofile(file)
        if cloud.faces is not None:
            corners = np.full(len(cloud.faces), 3, np.uint8)
            as_records([("corners", corners), ("vertices", cloud.faces.astype(np.int32))]).tofile(file)


def _classic(name: str, values: np.ndarray) -> np.ndarray:
    values = portable(name, values)
    if values.dtype.str[1:] in CLASSIC_TYPES.values():
        return values
    if max(-int(values.min()), int(values.max())) > 2**53:
        raise InputError(f"PLY cannot hold the 64-bit integers of {name!r}; write .pcd, .las or .npz")
    return values.astype(np.float64)


def _header(head: bytes) -> tuple[list[Element], bool, int]:
    """The elements that have rows, whether they are text, and the byte at which they start."""
    if not re.match(rb"(\xef\xbb\xbf)?\s*ply\s", head, re.IGNORECASE):
        raise InputError(f"expected the word ply, found {head[:20]!r}; save it as PLY, and text in UTF-8")
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r)", head)
    if end is None:
        raise InputError("the header has no end_header: it is cut short; export it again")
    form = ""
    types = dict[str, np.dtype]()
    elements = list[Element]()
    for line in head[: end.start()].decode(errors="replace").splitlines():
        try:
            match line.split():
                case ["format", form, *_]:
                    types = {name: np.dtype(BYTE_ORDERS[form] + code) for name, code in TYPES.items()}
                case ["element", name, rows] if rows.isdecimal():
                    elements.append(Element(name, int(rows), []))
                case ["property", "list", length, item, name] if types[length].kind != "f":
                    elements[-1].properties.append(Property(name, types[item], types[length]))
                case ["property", item, *words] if words:
                    elements[-1].properties.append(Property(" ".join(words), types[item], None))
                case ["element" | "property", *_]:
                    raise LookupError(line)
        except LookupError as error:
            raise InputError(f"the header line {line[:60]!r} is not valid PLY; export it again") from error
    check_distinct(element.name for element in elements)
    for element in elements:
        check_distinct(entry.name for entry in element.properties)
    return [each for each in elements if each.rows and each.properties], form == "ascii", end.end()


def _text_tables(body: np.ndarray, elements: list[Element]) -> dict[str, Table]:
    lines = filled_lines(body.tobytes().decode(errors="replace"))
    promise = " and ".join(f"{element.rows} of {element.name}" for element in elements) or "nothing"
    check_line_count(len(lines), sum(element.rows for element in elements), promise)
    tables = dict[str, Table]()
    start = 0
    for element in elements:
        own = lines[start : start + element.rows]
        start += element.rows
        if element.name not in ("vertex", "face"):
            continue
        if any(entry.length_type for entry in element.properties):
            tables[element.name] = _text_lists(own, element)
        else:
            types = {entry.name: entry.dtype for entry in element.properties}
            tables[element.name] = {**typed_columns(element.name, own, types)}
    return tables


def _text_lists(lines: list[str], element: Element) -> Table:
    """Rows of differing widths, one by one."""
    lengths: list[list[int]] = [[] for _ in element.properties]
    items: list[list[str]] = [[] for _ in element.properties]
    for line in lines:
        words = line.split()
        at = 0
        for place, entry in enumerate(element.properties):
            length = 1
            if entry.length_type:
                length = int(words[at]) if at < len(words) and words[at].isdecimal() else len(words)
                at += 1
            lengths[place].append(length)
            items[place] += words[at : at + length]
            at += length
        if at != len(words):
            raise InputError(
                f"the {element.name} {line[:60]!r} is cut short or unlike the header; export it again"
            )
    table: Table = {}
    for entry, counts, words in zip(element.properties, lengths, items, strict=True):
        values = (
            typed_columns(entry.name, words, {entry.name: entry.dtype})[entry.name] if words else np.empty(0)
        )
        if values.dtype.kind == "f" and entry.dtype.kind != "f" and words:
            raise InputError(f"{entry.name} holds numbers that are not {entry.dtype}; export it again")
        table[entry.name] = Lists(np.array(counts), values) if entry.length_type else values
    return table


def _binary_tables(body: np.ndarray, elements: list[Element]) -> dict[str, Table]:
    tables = {}
    for element in elements:
        try:
            tables[element.name], size = _even_rows(body, element) or _walked_rows(body, element)
        except struct.error as error:
            raise InputError(
                f"the header promises {element.rows} of {element.name}, but only {len(body)} bytes follow: "
                "it is cut short; copy or export it again"
            ) from error
        body = body[size:]
    if body.tobytes().strip(b"\0 \t\r\n"):
        raise InputError(f"{len(body)} bytes follow the last row: the counts are too low; export it again")
    return tables


def _even_rows(body: np.ndarray, element: Element) -> tuple[Table, int] | None:
    """All rows at once and their size in bytes, if each list is as long as in the first row."""
    first, size = _walked_rows(body, element._replace(rows=1))
    if size * element.rows > len(body):
        return None
    rows = body[: size * element.rows].reshape(element.rows, size)
    table = dict[str, np.ndarray | Lists]()
    at = 0
    for name, dtype, length_type in element.properties:
        values = first[name]
        if isinstance(values, Lists) and length_type:
            lengths = rows[:, at : at + length_type.itemsize].view(length_type)[:, 0]
            if (lengths != values.lengths[0]).any():
                return None
            at += length_type.itemsize
            table[name] = Lists(lengths, rows[:, at : at + values.items.nbytes].copy().view(dtype).ravel())
            at += values.items.nbytes
        else:
            table[name] = rows[:, at : at + dtype.itemsize].view(dtype)[:, 0]
            at += dtype.itemsize
    return table, rows.size


def _walked_rows(body: np.ndarray, element: Element) -> tuple[Table, int]:
    """Rows one by one, and their size in bytes. Raises `struct.error` if the body ends first."""
    if element.rows * sum((entry.length_type or entry.dtype).itemsize for entry in element.properties) > len(
        body
    ):
        raise struct.error
    steps = [(entry, _length_reader(entry), list[int](), bytearray()) for entry in element.properties]
    data = body.data
    at = 0
    for _ in range(element.rows):
        for entry, reader, lengths, items in steps:
            size = entry.dtype.itemsize
            if reader:
                lengths += reader.unpack_from(data, at)
                at = at + reader.size
                size = size * lengths[-1]
            if not 0 <= size <= len(data) - at:
                raise struct.error
            items += data[at : at + size]
            at += size
    table: Table = {}
    for entry, reader, lengths, items in steps:
        values = np.frombuffer(items, entry.dtype)
        table[entry.name] = Lists(np.array(lengths), values) if reader else values
    return table, at


def _length_reader(entry: Property) -> struct.Struct | None:
    if entry.length_type is None:
        return None
    order = ">" if entry.length_type.str[0] == ">" else "<"
    return struct.Struct(order + {1: "B", 2: "H", 4: "I", 8: "Q"}[entry.length_type.itemsize])
