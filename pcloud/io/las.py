"""LAS and LAZ surveys, which are written back with the header that they came with."""

import copy
import multiprocessing
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import LasSource, PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import BLOCK, NORMALS, check_distinct, find, pop_normals, regrouped
from pcloud.io.flattening import Column, color_levels, flattened, named, portable
from pcloud.limits import check_points

AXES = ("X", "Y", "Z")
CHANNELS = ("red", "green", "blue")
WITH_COLORS = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}  # point formats
# A field that its standard dimension cannot hold, such as an intensity in 0..1, goes beside it.
STAND_IN = "exact_"
LARGEST_STEP = 2**31 - 1
LAZ_BLOCK = 1_000_000  # several of LAZ's own chunks, which lazrs unpacks in parallel
VLR_BYTES = 54
EVLR_BYTES = 60
LINEAR_UNITS = 3076  # GeoTIFF's key for the unit of a map's axes
FEET = {9002: 0.3048, 9003: 1200 / 3937}  # by its values: the international and the US survey foot
WKT_UNIT = r'UNIT\["[^"]*",\s*(\d+(?:\.\d*)?)'


def read_las(path: Path) -> PointCloud:
    """Read scaled coordinates, colours, and every other dimension under laspy's name for it."""
    import laspy
    import lazrs

    try:
        _check_extents(path)
        with laspy.open(path, laz_backend=_backend()) as reader:
            if not reader.header.are_points_compressed:
                _check_point_count(reader.header, path.stat().st_size)
            elif _largest_chunk(path, reader.header) > LAZ_BLOCK:
                reader.laz_backend = laspy.LazBackend.Lazrs  # the parallel one reserves a whole chunk
            check_points(reader.header.point_count)
            return _unpacked(reader)
    except InputError:
        raise
    except BaseException as error:
        damage = (
            laspy.LaspyException,
            lazrs.LazrsError,
            ValueError,
            LookupError,
            ArithmeticError,
            struct.error,
        )
        # A panic in lazrs has no class that can be imported, and is no Exception.
        if not isinstance(error, damage) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"it is cut short or damaged ({error}); copy or export it again") from error


def write_las(path: Path, cloud: PointCloud) -> None:
    """Write LAS, or LAZ if the name ends so. Fields that LAS has no place for become extra bytes."""
    import laspy

    if not cloud.finite.all():
        raise InputError(
            f"LAS cannot hold the {np.count_nonzero(~cloud.finite)} points that are not finite; "
            "leave them out, or write .ply, .pcd, .csv or .npz"
        )
    header = _header(cloud)
    steps = _steps(cloud.points, header)
    columns = _dimensions(cloud, header)
    columns += named(AXES, steps) + named(
        CHANNELS, color_levels(cloud, cloud.las.white if cloud.las else 65535)
    )

    records = laspy.PackedPointRecord.zeros(len(cloud), header.point_format)
    if not cloud.las:
        records["return_number"][:] = records["number_of_returns"][:] = 1
    for name, values in columns:
        if name in records.array.dtype.names:
            records.array[name] = values
        else:  # a few bits of a byte
            records[name][:] = values.astype(np.uint8)
    compress = path.suffix.lower() == ".laz"
    with laspy.open(
        path, "w", header=header, do_compress=compress, laz_backend=_backend(), encoding_errors="ignore"
    ) as writer:
        writer.write_points(records)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)


def has_coordinate_system(cloud: PointCloud) -> bool:
    """Whether the cloud came from a LAS file that names its coordinate system."""
    return bool(_projection(cloud))


def foot_of(cloud: PointCloud) -> float | None:
    """The length of the foot in metres, if the coordinate system of a LAS source measures in feet."""
    for record in _projection(cloud):
        for key in getattr(record, "geo_keys", ()):
            if key.id == LINEAR_UNITS and key.value_offset in FEET:
                return FEET[key.value_offset]
        # WKT gives a map's unit before that of its heights.
        lengths = map(float, re.findall(WKT_UNIT, getattr(record, "string", "")))
        unit = next((length for length in lengths if length > 0.1), 1.0)  # a degree is 0.017
        if abs(unit - 0.3048) < 1e-4:
            return unit
    return None


def largest_class(cloud: PointCloud) -> int:
    """The largest id that `classification` holds in a LAS file of this cloud."""
    return 31 if cloud.las and cloud.las.header.point_format.id < 6 else 255


def _projection(cloud: PointCloud) -> list[Any]:
    records = [*cloud.las.header.vlrs, *(cloud.las.header.evlrs or ())] if cloud.las else []
    return [record for record in records if record.user_id == "LASF_Projection"]


def _check_extents(path: Path) -> None:
    """laspy reads records past the end of the file as empty ones, however many are promised."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(375)
        if not head.startswith(b"LASF"):
            raise InputError("it does not start as a LAS or LAZ file does; export it again")
        start, vlrs = struct.unpack_from("<II", head, 96)
        end, evlrs = struct.unpack_from("<QI", head, 235) if head[25] >= 4 else (0, 0)
        whole = vlrs * VLR_BYTES <= start <= size
        while whole and evlrs:
            file.seek(min(end, size) + 20)
            end = end + EVLR_BYTES + int.from_bytes(file.read(8), "little")
            evlrs = evlrs - 1
            whole = end <= size
    if not whole:
        raise InputError("the header promises records past the end: it is cut short; copy or export it again")


def _largest_chunk(path: Path, header: Any) -> int:
    """In points. lazrs trusts the table of chunks, and ends the process if they do not fit in memory."""
    import lazrs

    if header.point_count == 0:
        return 0
    layout = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        (table,) = struct.unpack("<q", file.read(8))
        if table <= header.offset_to_point_data:  # a writer that could not go back puts it last
            file.seek(size - 8)
            (table,) = struct.unpack("<q", file.read(8))
        if not header.offset_to_point_data < table <= size - 8:
            return 0  # lazrs reads on without a table, and fails where the points run out
        file.seek(table + 4)
        if int.from_bytes(file.read(4), "little") > size:
            raise ValueError("it promises more chunks than bytes")
        file.seek(header.offset_to_point_data)
        chunks = lazrs.read_chunk_table(file, layout)
    if sum(length for _, length in chunks) > size:
        raise ValueError("its chunks reach past its end")
    return max((points for points, _ in chunks), default=0)


def _check_point_count(header: Any, size: int) -> None:
    ends = [
        header.start_of_first_evlr if header.number_of_evlrs else 0,
        header.start_of_waveform_data_packet_record,
    ]
    end = min([size, *(end for end in ends if end > header.offset_to_point_data)])
    held, spare = divmod(end - header.offset_to_point_data, header.point_format.size)
    if held < header.point_count or (held > header.point_count and spare == 0):
        cause = "it is cut short" if held < header.point_count else "the count is too low"
        raise InputError(
            f"the header promises {header.point_count} points, but {held} follow: {cause}; "
            "copy or export it again"
        )


def _unpacked(reader: Any) -> PointCloud:
    """Unpack block by block, so that the packed rows are never all in memory beside the columns."""
    import laspy

    header = reader.header
    count = reader.header.point_count
    if count == 0:
        return PointCloud(np.empty((0, 3)))
    sample = laspy.ScaleAwarePointRecord.zeros(2, header=header)
    names = list(header.point_format.dimension_names)
    colors = np.empty((count, 3), np.float32) if {*CHANNELS} <= {*names} else None
    apart = AXES if colors is None else AXES + CHANNELS
    samples = {name: np.asarray(sample[name]) for name in names if name not in apart}
    fields = {name: np.empty((count, *each.shape[1:]), each.dtype) for name, each in samples.items()}
    points = np.empty((count, 3))

    start = 0
    for block in reader.chunk_iterator(LAZ_BLOCK if header.are_points_compressed else 2 * BLOCK):
        rows = slice(start, start + len(block))
        start = start + len(block)
        for place, name in enumerate(AXES):
            points[rows, place] = block.array[name] * header.scales[place] + header.offsets[place]
            if colors is not None:
                colors[rows, place] = block.array[CHANNELS[place]]
        for name, values in fields.items():
            values[rows] = np.asarray(block[name])
    if start != count:
        raise InputError(f"the header promises {count} points, but {start} follow: it is cut short")

    white = 255 if colors is not None and 0 < colors.max() <= 255 else 65535
    if colors is not None:
        colors /= white
    for name in header.point_format.standard_dimension_names:
        if STAND_IN + name in fields:
            fields[name] = fields.pop(STAND_IN + name)
    normals = pop_normals(fields)
    return PointCloud(points, colors, normals, fields=regrouped(fields), las=LasSource(header, white))


def _header(cloud: PointCloud) -> Any:
    """A copy of the source's header or a new one, in a point format with room for the colours."""
    import laspy

    if cloud.las is None:
        header = laspy.LasHeader(version="1.4", point_format=6 if cloud.colors is None else 7)
        header.global_encoding.wkt = True  # the standard requires it of these point formats
        header.generating_software = "pcloud"
        return header

    header = copy.deepcopy(cloud.las.header)
    # A cloud-optimised file's index gives byte positions, which a new file does not keep.
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    if header.version.minor == 0:  # laspy writes 1.1 and later, which is laid out alike
        header.version = laspy.header.Version(1, 1)
    if cloud.colors is not None and header.point_format.id in WITH_COLORS:
        point_format = laspy.PointFormat(WITH_COLORS[header.point_format.id])
        point_format.dimensions += header.point_format.extra_dimensions
        header.set_version_and_point_format(
            laspy.header.Version(1, max(header.version.minor, 2)), point_format
        )
    return header


def _steps(points: np.ndarray, header: Any) -> np.ndarray:
    """(N, 3) stored integers. The header's grid stays if the points lie on it, else the finest is taken."""
    steps = np.rint((points - header.offsets) / header.scales)
    if abs(steps).max() > LARGEST_STEP or not np.array_equal(steps * header.scales + header.offsets, points):
        header.offsets = np.rint((points.min(axis=0) + points.max(axis=0)) / 2)
        reach = np.maximum(abs(points - header.offsets).max(axis=0), 1e-3)
        header.scales = 10.0 ** np.ceil(np.log10(reach / (LARGEST_STEP - 1)))
        steps = np.rint((points - header.offsets) / header.scales)
    return steps.astype(np.int32)


def _dimensions(cloud: PointCloud, header: Any) -> list[Column]:
    """Normals and fields as they are stored. The header's extra bytes are changed to match."""
    import laspy

    known = {dimension.name: dimension for dimension in header.point_format.dimensions}
    normal_names = find(known, NORMALS) or ["NormalX", "NormalY", "NormalZ"]
    wanted = named(normal_names, cloud.normals)
    for name, values in cloud.fields.items():
        as_it_is = name in known and values.shape[1:] == (known[name].num_elements,) != (1,)
        wanted += [(name, values)] if as_it_is else flattened(name, values)

    kept, added = list[Column](), list[Column]()
    for name, values in wanted:
        values = portable(name, values)
        if name in known and (stored := _stored(values, known[name])) is not None:
            kept.append((name, stored))
        else:
            standard = name in known and known[name].is_standard and name not in AXES + CHANNELS
            # laspy cannot write a name with a colon, which E57's extensions have.
            added += flattened(STAND_IN + name if standard else name.replace(":", "_"), values)
    packed = set(header.point_format.dtype().names) - known.keys()  # laspy's names for bytes of bit fields
    check_distinct([*AXES, *"xyz", *CHANNELS, *packed, *(name for name, _ in kept + added)])
    for name, _ in added:
        if len(name.encode()) > 32:
            raise InputError(f"LAS allows a name 32 bytes, and {name!r} is longer; rename the field")

    if stale := [name for name in header.point_format.extra_dimension_names if name not in dict(kept)]:
        header.remove_extra_dims(stale)
    if added:
        header.add_extra_dims([laspy.ExtraBytesParams(name, values.dtype.str[1:]) for name, values in added])
    return kept + added


def _stored(values: np.ndarray, dimension: Any) -> np.ndarray | None:
    """The values as an existing dimension stores them, or None if it cannot do so exactly."""
    if values.shape[1:] != (() if dimension.num_elements == 1 else (dimension.num_elements,)):
        return None
    dtype = np.dtype(np.uint8) if dimension.dtype is None else dimension.dtype.base
    with np.errstate(invalid="ignore", over="ignore"):
        if dimension.is_scaled:
            steps = (values - dimension.offsets) / dimension.scales
            stored = (steps if dtype.kind == "f" else np.rint(steps)).astype(dtype)
            restored = stored * dimension.scales + dimension.offsets
        else:
            stored = restored = values.astype(dtype)
    fits = dimension.dtype is not None or stored.max() <= dimension.max
    return stored if fits and np.array_equal(restored, values, equal_nan=True) else None


def _backend() -> Any:
    """A forked worker inherits lazrs's thread pool without its threads, and would wait on it for ever."""
    import laspy

    return laspy.LazBackend.Lazrs if multiprocessing.parent_process() else laspy.LazBackend.LazrsParallel
