"""Polygons to triangles."""

import numpy as np


def triangle_fans(corners: np.ndarray, vertices: np.ndarray) -> np.ndarray | None:
    """(F, 3) triangles in file order, or None if no polygon has three corners.

    Args:
        corners: (P,) how many corners each polygon has.
        vertices: the corners of all the polygons, one polygon after another.
    """
    corners = corners.astype(np.int64)
    vertices = vertices.astype(np.int64)
    if len(corners) and (corners == 3).all():
        return vertices.reshape(-1, 3)
    triangles = np.maximum(corners - 2, 0)
    hubs = np.repeat(np.cumsum(corners) - corners, triangles)
    steps = np.arange(len(hubs)) - np.repeat(np.cumsum(triangles) - triangles, triangles)
    return vertices[np.stack([hubs, hubs + steps + 1, hubs + steps + 2], axis=1)] if len(hubs) else None
