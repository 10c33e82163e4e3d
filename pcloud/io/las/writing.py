"""Write a cloud, or blocks of packed points, as LAS or LAZ."""

import copy
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import NORMALS, find, pop_normals
from pcloud.io.flattening import Column, color_levels, named
from pcloud.io.las.dimensions import AXES, CHANNELS, assign_dimensions, pack
from pcloud.io.las.extra_bytes import RECORD_ID, USER_ID, Ranges, describe, descriptors_of
from pcloud.io.las.laz import LAZ_BLOCK, backend
from pcloud.process import check_not_stopped

WITH_COLORS = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}  # point formats
LARGEST_STEP = 2**31 - 1
WAVEFORMS = ("LASF_Spec", 65535)  # the ids of their EVLR


def write_las(path: Path, cloud: PointCloud) -> None:
    """Write LAS, or LAZ if the name ends so. Fields that LAS has no place for become extra bytes."""
    if not cloud.finite.all():
        raise InputError(
            f"LAS cannot hold the {np.count_nonzero(~cloud.finite)} points that are not finite; "
            "leave them out, or write .ply, .pcd, .csv or .npz"
        )
    header = _header(cloud)
    steps = _steps(cloud.points, header)
    free = [name for name in header.point_format.dimension_names if name not in cloud.fields]
    normal_names = find(free, NORMALS) or ["NormalX", "NormalY", "NormalZ"]
    normals = named(normal_names, None if _fields_hold_normals(cloud) else cloud.normals)
    columns = assign_dimensions(header, [*normals, *cloud.fields.items()])
    columns += named(AXES, steps)
    columns += named(CHANNELS, color_levels(cloud, cloud.las.white if cloud.las else 65535))
    if not cloud.las:
        single = np.broadcast_to(np.uint8(1), len(cloud))
        columns = [("return_number", single), ("number_of_returns", single), *columns]
    write_records(path, header, _packed(columns, header, len(cloud)))


def write_records(path: Path, header: Any, blocks: Iterable[Any]) -> None:
    """Write blocks of packed points under a header, whose counts, bounds and ranges become theirs."""
    import laspy
    import lazrs

    ranges = Ranges(descriptors_of(header))
    compress = path.suffix.lower() == ".laz"
    # laspy would fill a record that it knows with wrong ranges, so it is given bytes.
    header = copy.deepcopy(header)
    if header.vlrs.extract("ExtraBytesVlr"):
        header.vlrs.append(laspy.VLR(USER_ID, RECORD_ID, "Extra Bytes Record", ranges.record_data()))
    try:
        with laspy.open(
            path, "w", header=header, do_compress=compress, laz_backend=backend(), encoding_errors="ignore"
        ) as writer:
            for block in blocks:
                if compress and header.point_format.id in (9, 10):
                    _check_wave_packets(block)
                ranges.update(block.array)
                writer.write_points(_without_extra_names(block))
            writer.header.start_of_waveform_data_packet_record = 0
            if header.evlrs:
                header.evlrs.sort(key=lambda record: (record.user_id, record.record_id) != WAVEFORMS)
                writer.write_evlrs(header.evlrs)
                if (header.evlrs[0].user_id, header.evlrs[0].record_id) == WAVEFORMS:
                    writer.header.start_of_waveform_data_packet_record = writer.header.start_of_first_evlr
            for record in writer.header.vlrs.get_by_id(USER_ID, [RECORD_ID]):
                record.record_data = ranges.record_data()
    except lazrs.LazrsError as error:  # which is all that lazrs says of a full disk, or of a signal
        check_not_stopped()
        raise OSError(f"it could not be written ({error})") from error


def copied_header(source: Any) -> Any:
    """The header for a new file of a source's points."""
    import laspy

    header = copy.deepcopy(source)
    # A cloud-optimised file's index gives byte positions, which a new file does not keep.
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    if header.version.minor == 0:  # laspy writes 1.1 and later, which is laid out alike
        header.version = laspy.header.Version(1, 1)
    if header.evlrs:  # laspy writes none in 1.3
        header.version = laspy.header.Version(1, 4)
    return header


def largest_class(cloud: PointCloud) -> int:
    """The largest id that `classification` holds in a LAS file of this cloud."""
    return 31 if cloud.las and cloud.las.header.point_format.id < 6 else 255


def _fields_hold_normals(cloud: PointCloud) -> bool:
    held = pop_normals({**cloud.fields})
    return held is not None and cloud.normals is not None and np.array_equal(held, cloud.normals, True)


def _header(cloud: PointCloud) -> Any:
    """A copy of the source's header or a new one, in a point format with room for the colours."""
    import laspy

    if cloud.las is None:
        header = laspy.LasHeader(version="1.4", point_format=6 if cloud.colors is None else 7)
        header.global_encoding.wkt = True  # the standard requires it of these point formats
        header.generating_software = "pcloud"
        return header

    header = copied_header(cloud.las.header)
    descriptors = descriptors_of(header)
    if cloud.colors is not None and header.point_format.id in WITH_COLORS:
        version = laspy.header.Version(1, max(header.version.minor, 2))
        header.set_version_and_point_format(version, laspy.PointFormat(WITH_COLORS[header.point_format.id]))
    describe(header, descriptors)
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


def _packed(columns: list[Column], header: Any, count: int) -> Iterator[Any]:
    import laspy

    for start in range(0, count, LAZ_BLOCK):
        records = laspy.PackedPointRecord.zeros(min(LAZ_BLOCK, count - start), header.point_format)
        pack(records, columns, start)
        yield records


def _check_wave_packets(block: Any) -> None:
    if np.any(block["wavepacket_index"]) and np.ptp(np.asarray(block["scanner_channel"])):
        raise InputError(
            "lazrs would damage the wave packets of several scanner channels; write .las instead"
        )


def _without_extra_names(block: Any) -> Any:
    """The same bytes. laspy cannot write a dimension whose name has a colon, as a source's may."""
    import laspy

    standard = laspy.PointFormat(block.point_format.id).dtype().descr
    dtype = np.dtype([*standard, ("extra", np.uint8, (block.point_format.num_extra_bytes,))])
    return laspy.PackedPointRecord(block.array.view(dtype), block.point_format)
