"""The rasters of a run: one for each kind, over all its inputs."""

from collections.abc import Collection, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcloud.errors import InputError
from pcloud.io.crs import Units, coordinate_system, is_geographic
from pcloud.progress import Track
from pcloud.scenes.geometry import metres_per_unit
from pcloud.scenes.survey.rasters import Block, Grid, Patch, patch, write_raster


class Sheet(NamedTuple):
    """The saved patches of one survey, or of one file that was read whole, on a grid of their own."""

    grid: Grid
    patches: list[Path]


def common_reference(headers: Mapping[str, Any], scale: float | None) -> Any:
    """The coordinate system, if any, of files with these LAS headers, or with None for other formats.

    Raises:
        InputError: their systems or units differ, or are degrees.
    """
    systems = {name: header and coordinate_system(header) for name, header in headers.items()}
    systems = {name: system for name, system in systems.items() if system is not None}
    units = {name: metres_per_unit(header, scale) for name, header in headers.items()}
    for name, header in headers.items():
        if scale is None and header is not None and is_geographic(header):
            raise InputError(
                f"{name} is in degrees, and pixels are in metres; project it, for example to UTM"
            )
    for what, found in (("coordinate systems", systems), ("units", units)):
        first = next(iter(found), "")
        for name in found:
            if found[name] != found[first]:
                raise InputError(
                    f"{first} and {name} have different {what}, and a raster has one; "
                    "reproject one of them, or make rasters of each apart"
                )
    return next(iter(systems.values()), None)


def whole_sheet(
    path: Path,
    points: np.ndarray,
    labels: np.ndarray,
    units: Units,
    kinds: Collection[str],
    resolution: float,
) -> Sheet:
    """That of a scene in memory, with pixels of `resolution` metres. Its one patch is saved as `path`."""
    grid = Grid.covering(points[:, :2].min(axis=0), points[:, :2].max(axis=0), resolution / units.horizontal)
    patch(grid, [-np.inf] * 2, [np.inf] * 2, points, labels, units, kinds).save(path)
    return Sheet(grid, [path])


def write_mosaic(path: Path, kind: str, sheets: list[Sheet], crs: Any, track: Track) -> None:
    """Where sheets overlap, a pixel is that of the one with the nearest return, or of the last of those."""
    grids = [sheet.grid for sheet in sheets]
    west = min(grid.west for grid in grids)
    north = max(grid.north for grid in grids)
    east = max(grid.west + grid.width for grid in grids)
    south = min(grid.north - grid.height for grid in grids)
    size = grids[0].resolution
    # From the centres of the outer pixels, which rounding cannot move into the next ones.
    whole = Grid.covering(np.add([west, south], 0.5) * size, np.add([east, north], -0.5) * size, size)
    write_raster(path, kind, whole, crs, _patches(sheets, whole, track, f"Writing the {kind.upper()}"))


def _patches(sheets: list[Sheet], whole: Grid, track: Track, title: str) -> Iterator[Patch]:
    """On the whole grid, and made to agree in every pixel that several of them have."""
    saved = [(sheet, path) for sheet in sheets for path in sheet.patches]
    for number in track(range(len(saved)), title):
        sheet, path = saved[number]
        own = _moved(path, sheet.grid, whole)
        blocks = [block._replace(values=np.full_like(block.values, np.nan)) for block in own.blocks]
        for other in sheets:
            if other is sheet:
                _paint(blocks, own)
            elif _meet(sheet.grid, other.grid):
                for layer in other.patches:
                    _paint(blocks, _moved(layer, other.grid, whole))
        yield Patch(own.kinds, blocks)


def _moved(path: Path, own: Grid, whole: Grid) -> Patch:
    part = Patch.load(path)
    down = whole.north - own.north
    right = own.west - whole.west
    return Patch(
        part.kinds, [Block(row + down, column + right, values) for row, column, values in part.blocks]
    )


def _meet(one: Grid, other: Grid) -> bool:
    across = -other.width < other.west - one.west < one.width
    return across and -other.height < one.north - other.north < one.height


def _paint(blocks: list[Block], layer: Patch) -> None:
    """Copy a patch's pixels into the blocks, wherever it has data that is no farther from a return."""
    for block, above in product(blocks, layer.blocks):
        down = above.row - block.row
        right = above.column - block.column
        target = block.values[:, max(down, 0) :, max(right, 0) :]
        source = above.values[:, max(-down, 0) :, max(-right, 0) :]
        _, rows, columns = np.minimum(target.shape, source.shape)
        source = source[:, :rows, :columns]
        target = target[:, :rows, :columns]
        np.copyto(target, source, where=~np.isnan(source) & (np.isnan(target) | (source[-1] <= target[-1])))
