"""Points on the surface of a mesh."""

import numpy as np

from pcloud.cloud import PointCloud


def sample_surface(cloud: PointCloud, count: int, seed: int = 0) -> np.ndarray | None:
    """`count` points spread over a mesh by area, or None if the cloud has no face with an area."""
    if cloud.faces is None:
        return None
    corners = cloud.points[cloud.faces[cloud.finite[cloud.faces].all(axis=1)]]
    sides = corners[:, 1:] - corners[:, :1]
    areas = np.cumsum(np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1))
    if not areas.any():
        return None
    random = np.random.default_rng(seed)
    faces = np.searchsorted(areas / areas[-1], (np.arange(count) + random.random(count)) / count)
    return np.einsum("nc,ncd->nd", random.dirichlet(np.ones(3), count), corners[faces])
