"""Read and rewrite LAS, LAZ and COPC files of any size, a block of points at a time."""

import os
import warnings
from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError, error_context
from pcloud.io.columns import check_distinct
from pcloud.io.flattening import Column
from pcloud.io.las import SUFFIXES
from pcloud.io.las.dimensions import CHANNELS, assign_dimensions, dimensions_of, pack, unpack
from pcloud.io.las.extra_bytes import describe, descriptors_of, new_descriptor
from pcloud.io.las.laz import LAZ_BLOCK, layers_of
from pcloud.io.las.opening import open_las, record_blocks
from pcloud.io.las.reading import cloud_of, white_for
from pcloud.io.las.writing import copied_header, write_records
from pcloud.io.losses import las_losses
from pcloud.io.paths import expanded
from pcloud.io.reading import checked_input
from pcloud.io.writing import check_field_names, checked_output
from pcloud.progress import Track, silent

BLOCK_POINTS = LAZ_BLOCK
CLASSIFICATION = "classification"


def read_header(path: str | os.PathLike[str]) -> Any:
    """The `laspy.LasHeader` of a file, with its VLRs and EVLRs.

    Raises:
        InputError: as `pcloud.read` does, but for damage that only unpacking the points shows.
    """
    with _opened(expanded(path)) as reader:
        reader.point_source  # noqa: B018  lazrs now looks for the table that ends a LAZ file
        return reader.header


def read_blocks(path: str | os.PathLike[str], fields: Collection[str] | None = None) -> Iterator[PointCloud]:
    """The cloud that `pcloud.read` gives, in file order and in blocks of `BLOCK_POINTS`.

    With `fields`, a block has only those of them that the file has, and only their layers of a LAZ file are
    unpacked. "colors" and "normals" count as fields.

    Raises:
        InputError: as `pcloud.read` does, once the damage is reached.
    """
    path = expanded(path)
    with _opened(path) as reader:
        header = reader.header
        dimensions = dimensions_of(header, fields)
        channels = [dimension for dimension in dimensions if dimension.name in CHANNELS]
        white = _white(path, channels) if channels and header.point_count > BLOCK_POINTS else None
        reader.decompression_selection = layers_of(dimensions)
        for records in record_blocks(reader, BLOCK_POINTS):
            cloud = cloud_of(header, [records], len(records), dimensions, white)
            cloud.source = path.resolve()
            del records  # the caller may need the room
            yield cloud


def rewrite(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    added: Mapping[str, np.ndarray],
    classification: np.ndarray | None = None,
    earlier: str | None = None,
    track: Track = silent,
) -> None:
    """Write what `pcloud.write` would for the source's cloud with more fields, without holding that cloud.

    Args:
        out: a .las or .laz file. It is replaced once the new one is whole, even if it is the source.
        added: fields with a row for each point, which may be memory maps.
        classification: replaces the source's.
        earlier: the name of a new field, before those in `added`, for the source's classification.

    Raises:
        InputError: the source cannot be read, LAS cannot hold a field, or `out` cannot be written.
    """
    source = expanded(source)
    out = expanded(out)
    original = read_header(source)
    fields = dict(added) if classification is None else {CLASSIFICATION: classification, **added}
    with error_context(out):
        _check_suffix(out)
        _check_fields(fields, original.point_count)
        header, columns = _extended(original, fields, earlier)

    starts = track(range(0, original.point_count, BLOCK_POINTS), f"Writing {out.name}")
    with checked_output(out) as temporary, closing(_source_blocks(source)) as blocks:
        pairs = zip(starts, blocks, strict=True)
        copies = (_copied(block, original, header, columns, earlier, start) for start, block in pairs)
        write_records(temporary, header, copies)
    for loss in las_losses(original, out.suffix.lower()):
        warnings.warn(f"{out}: {loss}", stacklevel=2)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with checked_input(path):
        _check_suffix(path)
        with open_las(path) as reader:
            yield reader


def _source_blocks(path: Path) -> Generator[Any, None, None]:
    """A generator, so that only what goes wrong in reading is blamed on the source."""
    with _opened(path) as reader:
        yield from record_blocks(reader, BLOCK_POINTS)


def _white(path: Path, channels: list[Any]) -> int:
    """The whole file's scale of colours. Its first points usually settle it, unless colours have 8 bits."""
    brightest = 0
    with open_las(path) as reader:
        reader.decompression_selection = layers_of(channels)
        for records in record_blocks(reader, BLOCK_POINTS // 5):
            brightest = max(brightest, *(records.array[channel.name].max() for channel in channels))
            if brightest > 255:
                break
    return white_for(brightest)


def _check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"only {' and '.join(SUFFIXES)} files are streamed")


def _check_fields(fields: Mapping[str, np.ndarray], count: int) -> None:
    check_field_names(fields)
    for name, values in fields.items():
        if len(values) != count:
            raise InputError(f"{name} has {len(values)} rows, but there are {count} points")


def _extended(original: Any, fields: dict[str, np.ndarray], earlier: str | None) -> tuple[Any, list[Column]]:
    """The new file's header, and the fields under the names of their dimensions."""
    import laspy

    header = copied_header(original)
    if earlier is not None:
        check_field_names([earlier])
        check_distinct([*"xyz", *header.point_format.dimension_names, *({earlier} & fields.keys()), earlier])
        sample = _classification(laspy.PackedPointRecord.zeros(2, original.point_format), original)
        describe(header, [*descriptors_of(header), new_descriptor(earlier, sample.dtype)])
    replaced = {dimension.name for dimension in dimensions_of(header, fields.keys() - {"colors", "normals"})}
    carried = [name for name in header.point_format.extra_dimension_names if name not in replaced]
    return header, assign_dimensions(header, fields.items(), carried)


def _classification(records: Any, header: Any) -> np.ndarray:
    """From the standard dimension, or from the extra one that stands in for it."""
    return unpack(records, dimensions_of(header, [CLASSIFICATION])[-1])


def _copied(
    block: Any, original: Any, header: Any, columns: list[Column], earlier: str | None, start: int
) -> Any:
    """A block of the source's points in the new point format. Its bytes are copied, not unpacked."""
    import laspy

    records = laspy.PackedPointRecord.zeros(len(block), header.point_format)
    old = block.array.dtype
    new = records.array.dtype
    # The dimensions that still lie where they did move as one run of bytes.
    unmoved = list(takewhile(lambda name: old.fields[name] == new.fields.get(name), old.names))
    length = sum(old[name].itemsize for name in unmoved)
    _bytes(records)[:, :length] = _bytes(block)[:, :length]
    for name in {*old.names[len(unmoved) :]} & {*new.names} - dict(columns).keys():
        records.array[name] = block.array[name]
    if earlier is not None:
        records.array[earlier] = _classification(block, original)
    pack(records, columns, start)
    return records


def _bytes(records: Any) -> np.ndarray:
    return records.array.view(np.uint8).reshape(len(records), -1)
