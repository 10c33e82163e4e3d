"""Notice a scene in another unit or with another axis up, which a model would label wrongly in silence."""

import numpy as np
from scipy.spatial import KDTree

from pcloud.cloud import PointCloud
from pcloud.geometry.axes import turn_upright
from pcloud.io.crs import is_geographic
from pcloud.scenes.evidence import screen
from pcloud.scenes.geometry import metres_per_unit

SAMPLE = 50_000
SPARSEST, NARROWEST = 8, 10  # in voxels: the spacing and the width beyond which a scene is doubted
COLUMNS = 16  # along each side of the grid in which a scene's thickness is measured
THINNER = 0.5  # along another axis than the one taken for up, for that to be doubted
SURVEY = 40  # voxels; a scene that is less high than this may well be a wall


def doubt_about_units(cloud: PointCloud, voxel: float, up: str, scale: float | None) -> str | None:
    """What suggests that the cloud is not in metres with z up once converted, for this finest voxel."""
    header = cloud.las and cloud.las.header
    if scale is None and header is not None and is_geographic(header):
        return "its coordinates are degrees; project it, for example to UTM"
    horizontal, vertical = metres_per_unit(header, scale)
    rows = np.flatnonzero(~screen(cloud, True).ignored)
    step = max(1, len(rows) // SAMPLE)
    metres = turn_upright(cloud.points[rows[::step]], up) * (horizontal, horizontal, vertical)
    points = np.unique(metres, axis=0)
    if len(points) < 2:
        return None
    width = np.ptp(points[:, :2], axis=0).max()
    # On a surface, a point's nearest neighbour comes closer with the root of the density.
    spacing = np.median(KDTree(points).query(points[:: 1 + len(points) // 2000], [2])[0]) / np.sqrt(step)
    if spacing > SPARSEST * voxel:
        return (
            f"its points lie about {spacing:,.3g} m apart, and the model sees detail of {voxel:g} m; "
            "if they are not in metres, pass --scale, such as 0.001 for millimetres"
        )
    if width < NARROWEST * voxel:
        return (
            f"it is only {width:.3g} m wide, and the model sees detail of {voxel:g} m; if it is not in "
            "metres, pass --scale, or project it if it is in degrees"
        )
    if np.ptp(points[:, 2]) > SURVEY * voxel:
        thicknesses = {axis: _thickness(turn_upright(cloud.points[rows[::step]], axis)) for axis in "xyz"}
        likely = min(thicknesses, key=thicknesses.__getitem__)
        if thicknesses[likely] < THINNER * thicknesses[up[-1]]:
            return f"it seems to have {likely} up, and {up} was taken; if so, pass --up {likely}"
    return None


def _thickness(points: np.ndarray) -> float:
    """How far points lie from the mean height of their column. Seen from above, land is a thin sheet."""
    low, high = np.quantile(points[:, :2], [0.01, 0.99], axis=0)
    cells = ((points[:, :2] - low) / np.maximum(high - low, 1e-9) * COLUMNS).clip(0, COLUMNS - 1).astype(int)
    columns = cells[:, 0] * COLUMNS + cells[:, 1]
    means = np.bincount(columns, points[:, 2]) / np.bincount(columns).clip(min=1)
    return float(np.abs(points[:, 2] - means[columns]).mean())
