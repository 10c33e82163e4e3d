"""Unpack the points of a LAS or LAZ file into a cloud."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import LasSource, PointCloud
from pcloud.io.columns import BLOCK, pop_normals, regrouped
from pcloud.io.las.dimensions import AXES, CHANNELS, STAND_IN, dimensions_of, unpack
from pcloud.io.las.laz import LAZ_BLOCK
from pcloud.io.las.opening import open_las, record_blocks

CACHED_ROWS = 2 * BLOCK


def read_las(path: Path) -> PointCloud:
    """Read scaled coordinates, colours, and every other dimension under laspy's name for it."""
    with open_las(path) as reader:
        header = reader.header
        blocks = record_blocks(reader, LAZ_BLOCK if header.are_points_compressed else CACHED_ROWS)
        return cloud_of(header, blocks, header.point_count, dimensions_of(header))


def cloud_of(
    header: Any, blocks: Iterable[Any], count: int, dimensions: list[Any], white: int | None = None
) -> PointCloud:
    """The `count` points in blocks of packed ones, with these dimensions.

    Without `white`, the stored value of a full colour, the points' own colours decide it.
    """
    import laspy

    coloured = {*CHANNELS} <= {dimension.name for dimension in dimensions}
    others = [dimension for dimension in dimensions if not (coloured and dimension.name in CHANNELS)]
    sample = laspy.PackedPointRecord.zeros(2, header.point_format)
    samples = {dimension.name: unpack(sample, dimension) for dimension in others}
    fields = {name: np.empty((count, *each.shape[1:]), each.dtype) for name, each in samples.items()}
    colors = np.empty((count, 3), np.float32) if coloured else None
    points = np.empty((count, 3))

    for rows, records in _cached_runs(blocks):
        for place, name in enumerate(AXES):
            points[rows, place] = records.array[name] * header.scales[place] + header.offsets[place]
            if colors is not None:
                colors[rows, place] = records.array[CHANNELS[place]]
        for dimension in others:
            fields[dimension.name][rows] = unpack(records, dimension)

    white = white or white_for(0 if colors is None else colors.max())
    if colors is not None:
        colors /= white
    for name in header.point_format.standard_dimension_names:
        if STAND_IN + name in fields:
            fields[name] = fields.pop(STAND_IN + name)
    fields = regrouped(fields)
    return PointCloud(points, colors, pop_normals(fields), fields=fields, las=LasSource(header, white))


def white_for(brightest: float) -> int:
    """The stored value of a full colour, in a file whose largest is `brightest`."""
    return 255 if 0 < brightest <= 255 else 65535


def _cached_runs(blocks: Iterable[Any]) -> Iterator[tuple[slice, Any]]:
    """Runs of points that stay in the processor's cache while their dimensions are copied, and their rows."""
    start = 0
    for block in blocks:
        for first in range(0, len(block), CACHED_ROWS):
            records = block[first : first + CACHED_ROWS]
            yield slice(start, start + len(records)), records
            start += len(records)
