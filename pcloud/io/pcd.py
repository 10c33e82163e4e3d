"""The Point Cloud Library's PCD files: text, binary or compressed."""

import io
import re
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pcloud.cloud import PcdSource, PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import check_distinct, from_columns
from pcloud.io.flattening import as_records, color_levels, flattened, named, portable
from pcloud.io.lines import check_line_count, filled_lines, typed_columns
from pcloud.limits import check_expansion, check_points

PACKED_COLORS = ("rgb", "rgba")
PADDING = "_"
KINDS = {"F": "f", "I": "i", "U": "u"}
KEYWORDS = {"VERSION", "FIELDS", "COLUMNS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "VIEWPOINT", "POINTS"}


def read_pcd(path: Path) -> PointCloud:
    """Read every field. An organised cloud comes row by row, and the viewpoint is not applied."""
    with path.open("rb") as file:
        header = _header(file)
        names, types, count = _layout(header)
        check_points(count)
        body = file.read()
    if count == 0:
        return PointCloud(np.empty((0, 3)))
    check_distinct(name for name in names if name != PADDING)
    keys = [f"{PADDING} {place}" if name == PADDING else name for place, name in enumerate(names)]

    encoding = " ".join(header["DATA"]).lower()
    if encoding == "ascii":
        columns = _text_columns(body, dict(zip(keys, types, strict=True)), count)
    else:
        columns = dict(zip(keys, _binary_columns(body, types, count, encoding), strict=True))
    columns = unpack_colors({key: values for key, values in columns.items() if key in names})
    cloud = from_columns({re.sub(r"\.\.(\d+)", r"[\1]", name): values for name, values in columns.items()})
    cloud.pcd = _source(header)
    return cloud


def unpack_colors(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """PCL keeps a colour's four bytes in one number."""
    for name in PACKED_COLORS:
        if name in columns and columns[name].ndim == 1 and columns[name].itemsize == 4:
            others = {key: values for key, values in columns.items() if key != name}
            blue, green, red, alpha = np.ascontiguousarray(columns[name]).view(np.uint8).reshape(-1, 4).T
            channels = {"red": red, "green": green, "blue": blue} | (
                {"alpha": alpha} if name == "rgba" else {}
            )
            check_distinct([*others, *channels])
            return others | channels
    return columns


def write_pcd(path: Path, cloud: PointCloud) -> None:
    """Write binary PCD. Coordinates are single precision, which PCL expects, only if that loses nothing."""
    import pypcd4

    with np.errstate(over="ignore"):
        single = cloud.points.astype(np.float32)
    columns = named("xyz", single if np.array_equal(single, cloud.points, equal_nan=True) else cloud.points)
    if (levels := color_levels(cloud, 255)) is not None:
        columns.append(("rgb", (levels @ np.array([1 << 16, 1 << 8, 1])).astype(np.uint32).view(np.float32)))
    columns += named(("normal_x", "normal_y", "normal_z"), cloud.normals)
    for name, values in cloud.fields.items():
        if name in (*PACKED_COLORS, PADDING):
            raise InputError(f"PCD gives the name {name!r} a meaning of its own; rename the field")
        columns += [(name, values)] if values.ndim == 2 and values.shape[1] > 1 else flattened(name, values)
    records = as_records([(_spelled(name), portable(name, values)) for name, values in columns])

    names = records.dtype.names or ()
    types = [records.dtype[name] for name in names]
    source = cloud.pcd or _source({})
    gridded = source.width * source.height == len(cloud)
    metadata = pypcd4.MetaData(
        fields=names,
        size=[dtype.base.itemsize for dtype in types],
        type=[dtype.base.kind.upper() for dtype in types],
        count=[dtype.itemsize // dtype.base.itemsize for dtype in types],
        points=len(cloud),
        width=source.width if gridded else len(cloud),
        height=source.height if gridded else 1,
        viewpoint=source.viewpoint,
    )
    pypcd4.PointCloud(metadata, records).save(path, pypcd4.Encoding.BINARY)


def _spelled(name: str) -> str:
    """pypcd4 stops reading names at a bracket or a colon, and then misreads the points: `a[0]` is `a..0`."""
    return re.sub(r"[^\w.-]", "_", re.sub(r"\[(\d+)\]", r"..\1", name))


def _header(file: BinaryIO) -> dict[str, list[str]]:
    """The words after each keyword. pypcd4's own parser knows only version 0.7."""
    header: dict[str, list[str]] = {}
    while "DATA" not in header:
        line = file.readline(1 << 20)
        if not line:
            raise InputError("the header has no DATA line: it is cut short, or not PCD; export it again")
        if words := line.decode("utf-8-sig", errors="replace").partition("#")[0].split():
            if words[0].upper() not in KEYWORDS | {"DATA"}:
                raise InputError(
                    f"expected a PCD header, found {line[:20]!r}; save it as PCD, and text in UTF-8"
                )
            header[words[0].upper()] = words[1:]
    return header


def _layout(header: dict[str, list[str]]) -> tuple[list[str], list[np.dtype], int]:
    """The fields' names and types, and the number of points. Old versions leave lines out."""
    try:
        names = header.get("FIELDS") or header["COLUMNS"]
        described = [
            header.get(key, [usual] * len(names))
            for key, usual in (("TYPE", "F"), ("SIZE", "4"), ("COUNT", "1"))
        ]
        # Ouster's tools write padding of no bytes.
        fields = [field for field in zip(names, *described, strict=True) if int(field[3])]
        names = [name for name, *_ in fields]
        types = [
            np.dtype((f"<{KINDS[kind.upper()]}{int(size)}", () if int(width) == 1 else (int(width),)))
            for _, kind, size, width in fields
        ]
        grid = int(header["WIDTH"][0]) * int(header.get("HEIGHT", "1")[0]) if "WIDTH" in header else 0
        count = int(header["POINTS"][0]) if "POINTS" in header else grid
        if count < 0 or any(dtype.itemsize == 0 for dtype in types):
            raise ValueError
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            "the header's FIELDS, SIZE, TYPE, COUNT or POINTS is not valid; export it again"
        ) from error
    if grid > count:
        raise InputError(f"the header promises {grid} points by its WIDTH and HEIGHT, but {count} by POINTS")
    return names, types, count


def _source(header: dict[str, list[str]]) -> PcdSource:
    try:
        width, height = (int(header.get(key, "1")[0]) for key in ("WIDTH", "HEIGHT"))
        x, y, z, *turn = map(float, header.get("VIEWPOINT", "0001000"))
        if len(turn) != 4:
            raise ValueError
    except (IndexError, ValueError) as error:
        raise InputError("the header's WIDTH, HEIGHT or VIEWPOINT is not valid; export it again") from error
    return PcdSource(width, height, (x, y, z, *turn))


def _text_columns(body: bytes, types: dict[str, np.dtype], count: int) -> dict[str, np.ndarray]:
    lines = [
        line for line in filled_lines(body.decode(errors="replace")) if not line.lstrip().startswith("#")
    ]
    check_line_count(len(lines), count, f"{count} points")
    packed = [name for name in PACKED_COLORS if name in types and types[name].itemsize == 4]
    columns = typed_columns("point", lines, types | dict.fromkeys(packed, np.dtype(np.float64)))
    for name in packed:
        # Some tools print the four bytes as an integer and others as a float, whatever TYPE says.
        values = columns[name]
        whole = ((values == np.floor(values)) & (abs(values) < 2**32)).all()
        columns[name] = values.astype(np.int64).astype(np.uint32) if whole else values.astype(np.float32)
    return columns


def _binary_columns(body: bytes, types: list[np.dtype], count: int, encoding: str) -> list[np.ndarray]:
    import pypcd4

    if encoding not in ("binary", "binary_compressed"):
        raise InputError(f"DATA {encoding!r} is unsupported; export it as ascii, binary or binary_compressed")
    size = held = count * sum(dtype.itemsize for dtype in types)
    stored = size
    if encoding == "binary_compressed":
        stored, held = struct.unpack("<II", body[:8].ljust(8, b"\xff"))
        stored += 8
    if len(body) < stored or held < size:
        raise InputError(f"the header promises {count} points, but it is cut short; copy or export it again")
    # PCL pads a binary file with zeros.
    if held > size or (encoding == "binary" and body[stored:].strip(b"\0 \t\r\n")):
        raise InputError(
            f"more than the header's {count} points follow: the counts are too low; export it again"
        )
    check_expansion(len(body), size)

    widths = [dtype.itemsize // dtype.base.itemsize for dtype in types]
    metadata = pypcd4.MetaData(
        fields=[f"field{place}" for place in range(len(types))],
        size=[dtype.base.itemsize for dtype in types],
        type=[dtype.base.kind.upper() for dtype in types],
        count=widths,
        points=count,
        width=count,
        data=encoding,
    )
    try:
        records = pypcd4.PointCloud.from_fileobj(
            io.BytesIO(metadata.compose_header().encode() + body)
        ).pc_data
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"the points cannot be decoded ({error}); copy or export it again") from error
    parts = iter(records[name] for name in records.dtype.names)
    # PCL compresses a field of several numbers point by point, which pypcd4 cuts into equal runs.
    axis = 0 if encoding == "binary_compressed" else 1
    return [
        next(parts)
        if width == 1
        else np.stack([next(parts) for _ in range(width)], axis).reshape(count, width)
        for width in widths
    ]
