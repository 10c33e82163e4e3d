"""`.bin` files: rows of float32 with no header, as in KITTI and nuScenes, or COLMAP's points."""

from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import AmbiguityError, InputError
from pcloud.io import colmap
from pcloud.io.columns import NAME_THEM, from_columns, under_names
from pcloud.limits import check_points

BARE = ("x", "y", "z")
KITTI = (*BARE, "intensity")
NUSCENES = (*KITTI, "ring")
MANY = 600  # values, among which a fourth column would show
SAMPLED = 2520 * 8  # values; any width up to 10 divides it


def read_bin(path: Path, given: list[str] | None = None) -> PointCloud:
    """Read `*.pcd.bin` as nuScenes, and any other name in the layout that its values fit."""
    if path.stem.lower() == colmap.STEM and not given:
        return colmap.read_colmap_binary(path)
    size = path.stat().st_size
    check_points(size // (4 * len(NUSCENES)))
    values = np.fromfile(path, "<f4")
    names = given or _layout(values, path.name.lower().endswith(".pcd.bin"))
    if names and size % (4 * len(names)) == 0:
        return from_columns(under_names(list(names), list(values.reshape(-1, len(names)).T)))
    if given:
        raise InputError(f"its {size} bytes are not rows of {len(given)} float32; check columns")
    raise AmbiguityError(
        f"its {size} bytes are not float32 rows of x, y, z alone, with an intensity (KITTI), or with that "
        f"and a ring (nuScenes): it is cut short or laid out otherwise; copy it again, or {NAME_THEM}"
    )


def _layout(values: np.ndarray, named_nuscenes: bool) -> tuple[str, ...] | None:
    """The names that the values fit, even if the last row is cut short."""
    if named_nuscenes:
        return NUSCENES if _is_scan(_rows(values, len(NUSCENES)), trusted=True) else None
    sample = values[:SAMPLED]
    only_triples = not any(_repeats_every(sample, width) for width in (4, 5, 6, 7, 8, 9, 10))
    bare = only_triples and _is_scan(_rows(values, len(BARE)), trusted=True)
    if bare and _differ(_rows(sample, len(BARE)).T):
        return BARE
    if len(values) % 12 == 0 and len(values) >= MANY and (bare or (values == np.floor(values)).all()):
        # Rows of four would fit too. In the unit cube an intensity looks like a coordinate; so on a lattice.
        return BARE if bare and ((values < 0) | (values > 1)).any() else None
    scans = [names for names in (KITTI, NUSCENES) if _is_scan(_rows(values, len(names)), trusted=False)]
    if whole := [names for names in scans if len(values) % len(names) == 0]:
        return whole[0]
    # In the unit cube, x, y and z alone could as well be rows of four.
    undecided = len(values) % 12 == 0 and not ((values < 0) | (values > 1)).any()
    return BARE if bare and not undecided else None


def _rows(values: np.ndarray, width: int) -> np.ndarray:
    return values[: len(values) // width * width].reshape(-1, width)


def _repeats_every(values: np.ndarray, width: int) -> bool:
    """Whether rows of this width have a pattern that rows of x, y and z would not."""
    columns = _rows(values, width).T
    return any(_differ(columns[axis::3]) for axis in range(3)) if width % 3 == 0 else _differ(columns)


def _differ(columns: np.ndarray) -> bool:
    """Whether their distributions lie further apart than chance would put them: a Kolmogorov-Smirnov test."""
    finite = columns[np.isfinite(columns)]
    if len(finite) == 0:
        return False
    below = (columns[..., None] <= np.quantile(finite, np.linspace(0, 1, 33), method="lower")).mean(axis=1)
    return bool(np.ptp(below, axis=0).max() > max(0.15, 3.2 / np.sqrt(columns.shape[1])))


def _is_scan(rows: np.ndarray, trusted: bool) -> bool:
    """Rows cut to the wrong width put coordinates, signed and fractional, where intensity and ring belong."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    sizes = abs(rows)
    if len(rows) == 0 or ((sizes > 1e8) | ((sizes > 0) & (sizes < 1e-30))).any():
        return False
    if trusted:
        return True
    extras = rows[:, 3:]
    whole = (extras == np.floor(extras)).all(axis=0)
    if len(whole) == 2:
        return bool(extras.min() >= 0 and whole[1])
    if rows.min() >= 0 and rows.max() <= 1 and rows.size % 3 == 0:
        return False  # x, y and z alone, in the unit cube, fit just as well
    return bool(extras.min() >= 0 and (extras.max() <= 1 or whole[0] or rows[:, 1].min() < 0))
