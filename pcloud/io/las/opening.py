"""Open a LAS or LAZ file, and refuse one that is cut short or damaged."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pcloud.errors import InputError
from pcloud.io.las.extra_bytes import describe, descriptors_of
from pcloud.io.las.laz import LAZ_BLOCK, backend
from pcloud.limits import check_points

VLR_BYTES = 54
EVLR_BYTES = 60
# The versions of each type of LASzip item that lazrs unpacks.
LAZ_ITEMS = dict.fromkeys((0, 6, 7, 8, 9), (1, 2)) | dict.fromkeys((10, 11, 12, 13, 14), (3,))


@contextmanager
def open_las(path: Path) -> Iterator[Any]:
    """A laspy reader whose header has been checked. Damage that is met in the block is refused too."""
    import laspy

    with _refusing_damage():
        _check_extents(path)
        with laspy.open(path, laz_backend=backend()) as reader:
            header = reader.header
            if not header.are_points_compressed:
                _check_point_count(header, path.stat().st_size)
            check_points(header.point_count)
            if header.point_count == 0:
                raise InputError("the file holds no points")
            if header.are_points_compressed and _largest_chunk(path, header) > LAZ_BLOCK:
                reader.laz_backend = laspy.LazBackend.Lazrs  # the parallel one reserves a whole chunk
            describe(header, descriptors_of(header))
            if header.version.minor == 3 and header.global_encoding.waveform_data_packets_internal:
                header.evlrs = _waveforms(path, header)
            yield reader


def record_blocks(reader: Any, size: int) -> Iterator[Any]:
    """All of a reader's packed points, `size` at a time."""
    count = reader.header.point_count
    for start in range(0, count, size):
        block = reader.read_points(size)
        if len(block) < min(size, count - start):
            raise InputError(
                f"the header promises {count} points, but {start + len(block)} follow: it is cut short"
            )
        yield block


@contextmanager
def _refusing_damage() -> Iterator[None]:
    import laspy
    import lazrs

    damage = (laspy.LaspyException, lazrs.LazrsError, ValueError, LookupError, ArithmeticError, struct.error)
    try:
        yield
    except InputError:
        raise
    except BaseException as error:
        # A panic in lazrs has no class that can be imported, and is no Exception.
        if not isinstance(error, damage) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"it is cut short or damaged ({error}); copy or export it again") from error


def _waveforms(path: Path, header: Any) -> Any:
    """The one EVLR that LAS 1.3 may have, which laspy does not read."""
    from laspy.vlrs.vlrlist import VLRList

    start = header.start_of_waveform_data_packet_record
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(min(start, size) + 20)
        end = start + EVLR_BYTES + int.from_bytes(file.read(8), "little")
        if start <= header.offset_to_point_data or end > size:
            return None  # a writer has dropped the record and left its flag
        file.seek(start)
        return VLRList.read_from(file, 1, extended=True)


def _check_extents(path: Path) -> None:
    """laspy reads records past the end of the file as empty ones, however many are promised."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(375)
        _check_kind(head)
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


def _check_kind(head: bytes) -> None:
    import laspy

    if head.startswith(b"ESRI"):
        raise InputError("Esri's zLAS is unsupported; convert it to LAS or LAZ")
    if not head.startswith(b"LASF"):
        raise InputError("it does not start as a LAS or LAZ file does; export it again")
    version = f"{head[24]}.{head[25]}"
    if version not in {"1.0", *laspy.supported_versions()}:
        raise InputError(f"LAS {version} is unsupported; convert it to LAS 1.4")
    if (point_format := head[104] & 0x3F) not in laspy.supported_point_formats():
        raise InputError(f"point format {point_format} is unsupported; convert it to one of 0 to 10")


def _check_compressor(record: bytes) -> None:
    """lazrs fails on these as it does on damage."""
    compressor, coder = struct.unpack_from("<HH", record)
    items = list(struct.iter_unpack("<HHH", record[34:]))
    known = all(version in LAZ_ITEMS.get(kind, ()) for kind, _, version in items)
    if compressor not in (1, 2, 3) or coder != 0 or not known:
        raise InputError("this kind of LAZ compression is unsupported; unpack it with laszip")


def _largest_chunk(path: Path, header: Any) -> int:
    """In points. lazrs trusts the table of chunks, and ends the process if they do not fit in memory."""
    import lazrs

    record = header.vlrs.get("LasZipVlr")[0].record_data
    _check_compressor(record)
    layout = lazrs.LazVlr(record)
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
    if sum(points for points, _ in chunks) < header.point_count:
        raise ValueError(f"its chunks hold fewer than the {header.point_count} points that it promises")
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
