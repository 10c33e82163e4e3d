"""Terrain, surface and canopy height models of a labelled survey, made tile by tile and written as GeoTIFF.

    Grid.covering -> `patch` for each tile -> `write_raster` for each kind

Coordinates, the resolution and the pixels' values are all in the survey's own units.
"""

import errno
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import distance_transform_edt

from pcloud.core.predictor import SKIPPED
from pcloud.errors import InputError, check_choice
from pcloud.io.atomic import replacing
from pcloud.scenes.geometry.terrain import Terrain
from pcloud.scenes.standard import GROUND, NOISE, are_standard

if TYPE_CHECKING:
    from pyproj import CRS

    from pcloud.io.crs import Units

KINDS = {"dtm": "digital terrain model", "dsm": "digital surface model", "chm": "canopy height model"}
VEGETATION = (3, 4, 5)
LEFT_OUT = (SKIPPED, *NOISE)
NODATA = -9999.0
FILL = 4.0  # metres within which a pixel without returns copies its nearest neighbour; beyond, it is bare
REACH = 10.0  # metres from the nearest return, beyond which a pixel has no data
BLOCK = 1024  # the most pixels a side that are worked on at once
MOST_PIXELS = 2**35  # of a raster
MOST_TILE_PIXELS = 2**28  # of a patch, which is held in memory


@dataclass(frozen=True)
class Grid:
    """The pixels of a north-up raster. `west` and `north` are its edges, in pixels from the origin."""

    west: int
    north: int
    width: int
    height: int
    resolution: float

    @classmethod
    def covering(cls, low_xy: ArrayLike, high_xy: ArrayLike, resolution: float) -> Self:
        """The smallest grid around a box whose edges are multiples of the resolution.

        Raises:
            InputError: the resolution is not above zero, or the raster would be absurdly large.
        """
        if not 0 < resolution < math.inf:
            raise InputError(f"the resolution must be a number above zero, not {resolution}")
        low, high = np.asarray(low_xy, float), np.asarray(high_xy, float)
        first = np.floor(low / resolution)
        width, height = np.maximum(np.ceil(high / resolution) - first, 1).tolist()
        if not (width * height <= MOST_PIXELS and max(width, height) < 2**24):
            raise InputError(
                f"a raster of resolution {resolution:g} from ({low[0]:.0f}, {low[1]:.0f}) to ({high[0]:.0f}, "
                f"{high[1]:.0f}) would have {width:,.0f} by {height:,.0f} pixels; raise --resolution, or "
                "leave out the points or files that lie far from the rest"
            )
        return cls(int(first[0]), int(first[1] + height), int(width), int(height), float(resolution))

    def pixels(self, xy: np.ndarray) -> np.ndarray:
        """(2, N) the row and column of each place. The raster's own edges count as inside it."""
        x, y = xy.T / self.resolution
        rows = self.north - 1 - np.floor(y) + (y == self.north)
        columns = np.floor(x) - self.west - (x == self.west + self.width)
        return np.stack([rows, columns])

    def centres(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """(rows, columns, 2) the x and y of the pixels from one (row, column) up to another."""
        x = self.west + 0.5 + np.arange(start[1], stop[1])
        y = self.north - 0.5 - np.arange(start[0], stop[0])
        return np.stack(np.meshgrid(x * self.resolution, y * self.resolution), -1)

    def window(self, low_xy: ArrayLike, high_xy: ArrayLike) -> np.ndarray:
        """(2, 2) the first (row, column) whose centre is in a half-open box, and the one after the last."""
        (west, south), (east, north) = np.ceil(np.array([low_xy, high_xy]) / self.resolution - 0.5)
        ends = [[self.north - north, west - self.west], [self.north - south, east - self.west]]
        return np.clip(ends, 0, [self.height, self.width]).astype(np.int64)


class Block(NamedTuple):
    """A rectangle of a raster."""

    row: int
    column: int
    values: np.ndarray  # (kinds + 1, rows, columns) float32, NaN without data; last, the pixels to a return


@dataclass
class Patch:
    """One tile's part of the rasters. Stretches far from any point have no block."""

    kinds: list[str]
    blocks: list[Block]

    def save(self, path: Path) -> None:
        """Keep it until the rasters are written."""
        starts = np.array([(block.row, block.column) for block in self.blocks])
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, *(block.values for block in self.blocks), kinds=self.kinds, starts=starts)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        with np.load(path) as stored:
            starts = enumerate(stored["starts"].tolist())
            blocks = [Block(row, column, stored[f"arr_{index}"]) for index, (row, column) in starts]
            return cls(stored["kinds"].tolist(), blocks)


def check_rasters(model_names: Mapping[int, str]) -> None:
    """Refuse, before any work, to make rasters without rasterio or with a model that finds no ground."""
    _rasterio()
    if GROUND not in model_names or not are_standard(model_names):
        raise InputError(
            f"rasters need a model that labels the ground as class {GROUND}, as LAS files do; use airborne"
        )


def patch(
    grid: Grid,
    core_low_xy: ArrayLike,
    core_high_xy: ArrayLike,
    points: np.ndarray,
    labels: np.ndarray,
    units: "Units",
    kinds: Collection[str],
) -> Patch:
    """The pixels whose centres lie in a tile's half-open core box.

    Neighbouring patches join exactly if the margin is wider than `REACH`, and than any gap in the ground
    on their border.

    Args:
        grid: of the whole raster.
        core_low_xy: the box's corner. An outer tile's box must reach the grid's edge, and may be infinite.
        core_high_xy: its opposite corner.
        points: (N, 3) the tile's points with their margin, in the survey's units.
        labels: (N,) their LAS classes.
        units: the metres in the survey's units.
        kinds: among `KINDS`.

    Raises:
        InputError: the resolution is far too fine for the tile.
    """
    for kind in kinds:
        check_choice("a raster's kind", kind, KINDS)
    used = ~np.isin(labels, LEFT_OUT) & np.isfinite(points).all(1)
    points, labels = points[used], labels[used]
    size = grid.resolution * units.horizontal
    halo = math.ceil(REACH / size)
    pixels = grid.pixels(points[:, :2])
    windows = []
    total = 0
    for window, rows in _windows(
        grid.window(core_low_xy, core_high_xy), pixels, np.arange(len(points)), halo
    ):
        windows.append((window, rows))
        total += math.prod((window[1] - window[0] + 2 * halo).tolist())
        if total > MOST_TILE_PIXELS:
            raise InputError(
                f"pixels of {size:g} m are too many for a tile of {len(points):,} points; raise --resolution"
            )
    # Heights stay in their own unit, since interpolation is linear in them.
    points = points * [units.horizontal, units.horizontal, 1]
    terrain = Terrain(points[labels == GROUND], cell=min(max(size, 0.25), 1.0))
    canopy = np.zeros(len(points))
    if "chm" in kinds:
        plants = np.isin(labels, VEGETATION)
        canopy[plants] = np.fmax(points[plants, 2] - terrain.at(points[plants, :2]), 0)
    blocks = []
    for (start, stop), rows in windows:
        centres = grid.centres(start - halo, stop + halo) * units.horizontal
        dtm = terrain.at(centres.reshape(-1, 2)).reshape(centres.shape[:2])
        within = (pixels[:, rows] - (start - halo)[:, None]).astype(np.int64)
        models = _models(dtm, within, points[rows, 2], canopy[rows], size)
        values = np.array([models[kind][halo:-halo, halo:-halo] for kind in (*kinds, "gap")], np.float32)
        blocks.append(Block(int(start[0]), int(start[1]), values))
    return Patch(list(kinds), blocks)


def write_raster(path: Path, kind: str, grid: Grid, crs: "CRS | None", patches: Iterable[Patch]) -> None:
    """Write one kind as a tiled and compressed GeoTIFF, one patch at a time; later ones lie on top."""
    rasterio = _rasterio()
    size = grid.resolution
    profile = {
        "driver": "GTiff",
        "width": grid.width,
        "height": grid.height,
        "count": 1,
        "dtype": "float32",
        "nodata": NODATA,
        "crs": None if crs is None else crs.to_wkt(),
        "transform": rasterio.Affine(size, 0, grid.west * size, 0, -size, grid.north * size),
        "tiled": True,
        "compress": "deflate",
        "predictor": 3,
        "zlevel": 1,
        "bigtiff": "if_safer",
        "sparse_ok": grid.width * grid.height > 2**30,  # some readers need the empty tiles
    }
    failure = OSError(errno.EIO, "the raster could not be written; check that the disk has room", str(path))
    windows = []
    with replacing(path) as temporary, rasterio.Env(GDAL_CACHEMAX=2**27, GDAL_PAM_ENABLED=False):
        temporary.touch()  # a folder that cannot be written to gets the usual error
        try:
            with rasterio.open(temporary, "w+", **profile) as raster:
                raster.set_band_description(1, KINDS[kind])
                for window, band in _bands(patches, kind):
                    raster.write(band, 1, window=window)
                    windows.append(window)
                checksums = [crc32(raster.read(1, window=window)) for window in windows]
            # GDAL writes most of the file as it closes it, and then reports no failure.
            with rasterio.open(temporary) as raster:
                if checksums != [crc32(raster.read(1, window=window)) for window in windows]:
                    raise failure
        except rasterio.errors.RasterioIOError as error:
            raise failure from error


def _bands(patches: Iterable[Patch], kind: str) -> Iterator[tuple[tuple, np.ndarray]]:
    """Each block's ranges of rows and of columns, and its pixels as they are stored."""
    for part in patches:
        for row, column, values in part.blocks:
            band = np.nan_to_num(values[part.kinds.index(kind)], nan=NODATA)
            yield ((row, row + band.shape[0]), (column, column + band.shape[1])), band


def _windows(
    window: np.ndarray, pixels: np.ndarray, rows: np.ndarray, halo: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halve a window down to blocks. Yield those that have points within `halo` pixels, with their rows."""
    start, stop = window
    among = pixels[:, rows]
    rows = rows[((among >= start[:, None] - halo) & (among < stop[:, None] + halo)).all(0)]
    shape = stop - start
    if len(rows) == 0 or shape.min() <= 0:
        return
    if shape.max() <= BLOCK:
        yield window, rows
        return
    axis = shape.argmax()
    for end in (1, 0):
        half = window.copy()
        half[end, axis] = start[axis] + shape[axis] // 2
        yield from _windows(half, pixels, rows, halo)


def _models(
    dtm: np.ndarray, pixels: np.ndarray, z: np.ndarray, canopy: np.ndarray, size: float
) -> dict[str, np.ndarray]:
    """Every kind, from the terrain under a block and its points' pixels, heights and heights as canopy."""
    flat = np.ravel_multi_index(tuple(pixels), dtm.shape)
    top = np.full(dtm.shape, -np.inf)
    np.maximum.at(top.ravel(), flat, z)
    crowns = np.zeros(dtm.shape)
    np.maximum.at(crowns.ravel(), flat, canopy)
    steps, (rows, columns) = distance_transform_edt(np.isinf(top), return_indices=True)
    filled = steps <= max(FILL / size, 1)
    rise = np.nan_to_num(dtm - dtm[rows, columns])  # or a sparse survey's slopes would be terraces
    dtm = np.where(steps <= max(REACH / size, 1), dtm, np.nan)
    return {
        "dtm": dtm,
        "dsm": np.where(filled, top[rows, columns] + rise, dtm),
        "chm": np.where(np.isnan(dtm), np.nan, np.where(filled, crowns[rows, columns], 0)),
        "gap": steps,
    }


def _rasterio() -> ModuleType:
    try:
        return import_module("rasterio")
    except ImportError as error:
        raise InputError(
            f"rasters need rasterio ({error}); run pip install '.[rasters]' in pcloud's folder"
        ) from error
