"""Notice a scene that is not in metres, which a model would label wrongly without complaint."""

import numpy as np
from scipy.spatial import KDTree

from pcloud.cloud import PointCloud
from pcloud.geometry.axes import turn_upright
from pcloud.io.las import foot_of

SAMPLE = 50_000
SPARSEST, NARROWEST = 8, 10  # in voxels: the spacing and the width beyond which a scene is doubted


def doubt_about_units(cloud: PointCloud, voxel: float, up: str, scale: float) -> str | None:
    """What suggests that `scale` does not turn the cloud into metres, for a model with this finest voxel."""
    if scale == 1 and (foot := foot_of(cloud)):
        return f"its coordinate system is in feet; pass --scale {foot:.7g}"
    rows = np.flatnonzero(cloud.finite)
    step = max(1, len(rows) // SAMPLE)
    points = np.unique(turn_upright(cloud.points[rows[::step]], up) * scale, axis=0)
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
    return None
