"""A file's evidence on disk, sorted by cell, so that a tile reads only its own points."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pcloud.cloud import LasSource, PointCloud
from pcloud.io.atomic import replacing
from pcloud.io.las.dimensions import AXES
from pcloud.scenes.survey.neighbours import Footprint
from pcloud.scenes.survey.plan import Box, cell_ids, cells_of

ROW = "row"
COLORS = "colors"


class Spill(NamedTuple):
    """Records of a point's row in its file, its stored coordinates and its fields.

    Each block of the file is sorted by cell. A run is the records of one block in one cell.
    """

    path: Path
    runs: np.ndarray  # (R, 3) a cell, and how many records it has
    dtype: np.dtype
    scales: np.ndarray
    offsets: np.ndarray
    bounds: np.ndarray  # (2, 2) the lowest and the highest x and y

    @classmethod
    def open(cls, path: Path) -> "Spill":
        """What `spilling` has written."""
        with np.load(_index(path)) as index:
            scales, offsets = index["transform"]
            return cls(path, index["runs"], index["empty"].dtype, scales, offsets, index["bounds"])

    @property
    def fields(self) -> tuple[str, ...]:
        """What the records hold beside rows and coordinates."""
        return tuple(name for name in self.dtype.names or () if name not in (ROW, *AXES))

    def footprint(self) -> Footprint:
        """Where its points lie."""
        return Footprint(self.bounds[0], self.bounds[1], cell_ids(self.runs[:, :2]))

    def read(self, context: Box, core: Box) -> tuple[np.ndarray, np.ndarray]:
        """The records in `context`, and a mask of those in `core`."""
        cells = self.runs[:, :2]
        counts = self.runs[:, 2]
        wanted = context.holds(cells)
        starts = np.concatenate([[0], np.cumsum(counts)])
        stretches = starts[np.flatnonzero(np.diff(wanted, prepend=False, append=False))].reshape(-1, 2)
        content = bytearray()
        with self.path.open("rb") as file:
            for start, stop in stretches * self.dtype.itemsize:
                file.seek(start)
                content += file.read(stop - start)
        return np.frombuffer(content, self.dtype), np.repeat(core.holds(cells[wanted]), counts[wanted])

    def sample(self, most: int) -> np.ndarray:
        """An even spread of at most so many records, in the order of their rows."""
        count = self.runs[:, 2].sum()
        step = count // most + 1
        parts = [np.empty(0, self.dtype)]
        with self.path.open("rb") as file:
            while len(records := np.fromfile(file, self.dtype, most)):
                parts.append(records[::step].copy())
        records = np.concatenate(parts)
        return records[np.argsort(records[ROW])]

    def points(self, records: np.ndarray) -> np.ndarray:
        """(N, 3) the very coordinates that reading the file gives."""
        columns = zip(AXES, self.scales, self.offsets, strict=True)
        return np.stack([records[axis] * scale + offset for axis, scale, offset in columns], axis=1)


class SpillWriter:
    """Takes a file's blocks in their order."""

    def __init__(self, file: BinaryIO, header: Any, cell: float) -> None:
        self.file = file
        self.header = header
        self.cell = cell
        self.runs = [np.empty((0, 3), np.int64)]
        self.low = np.full(2, np.inf)
        self.high = np.full(2, -np.inf)
        self.dtype = np.dtype(
            [(ROW, np.min_scalar_type(header.point_count)), *((axis, "i4") for axis in AXES)]
        )

    def add(self, block: PointCloud, start: int, rows: np.ndarray) -> None:
        """Keep some `rows`, with all their fields, of the block that begins at the file's row `start`."""
        if len(rows) == 0:
            return
        xy = [block.points[:, axis][rows] for axis in (0, 1)]
        self.low = np.minimum(self.low, [along.min() for along in xy])
        self.high = np.maximum(self.high, [along.max() for along in xy])
        order, runs = _sorted_by_cell(*(cells_of(along, self.cell) for along in xy))
        rows = rows[order]

        columns = block.fields | ({} if block.colors is None else {COLORS: block.colors})
        layout = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
        self.dtype = np.dtype([*self.dtype.descr[: 1 + len(AXES)], *layout])
        records = np.empty(len(rows), self.dtype)
        records[ROW] = start + rows
        for place, axis in enumerate(AXES):
            shifted = block.points[:, place][rows] - self.header.offsets[place]
            records[axis] = np.rint(shifted / (self.header.scales[place] or 1))
        for name, values in columns.items():
            records[name] = values.take(rows, axis=0)
        self.file.write(records.view(np.uint8).data)
        self.runs.append(runs)


@contextmanager
def spilling(path: Path, header: Any, cell: float) -> Iterator[SpillWriter]:
    """Write the spill of the LAS file with this header, for cells that are `cell` of its units wide."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        writer = SpillWriter(file, header, cell)
        yield writer
    with replacing(_index(path)) as temporary:
        np.savez(
            temporary,
            runs=np.concatenate(writer.runs),
            empty=np.empty(0, writer.dtype),
            transform=[header.scales, header.offsets],
            bounds=[writer.low, writer.high],
        )


def joined(spills: list[Spill], records: list[np.ndarray], header: Any) -> PointCloud:
    """One cloud of records from several spills of the same fields, in the units of a header."""
    points = np.concatenate([spill.points(part) for spill, part in zip(spills, records, strict=True)])
    fields = {name: np.concatenate([part[name] for part in records]) for name in spills[0].fields}
    colors = fields.pop(COLORS, None)
    return PointCloud(points, colors, fields=fields, las=LasSource(header, 65535))


def _sorted_by_cell(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of points with these cells, and their runs."""
    keys = (x - x.min()) * (np.ptp(y) + 1) + (y - y.min())
    keys = keys.astype(np.min_scalar_type(keys.max()))  # NumPy sorts keys of 16 bits in linear time
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    starts = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1])
    first = order[starts]
    return order, np.stack([x[first], y[first], np.diff(starts, append=len(keys))], axis=1)


def _index(path: Path) -> Path:
    return path.with_name(f"{path.name}.npz")
