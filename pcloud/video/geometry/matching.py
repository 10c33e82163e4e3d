"""Relate points that nobody tracked: objects' pixels to the frame before, and the robot's to its points."""

import numpy as np
from scipy.spatial import KDTree

FARTHEST = 0.05  # an object is not sought farther back than this
HUE = 0.1  # the metres that a hue's whole length counts for
ROUNDS = 3
ANCHORS = 5
RIDGE = 0.2


def match_previous(
    now: tuple[np.ndarray, np.ndarray],
    before: tuple[np.ndarray, np.ndarray],
    patches: np.ndarray,
    seen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Match points with hues to the frame before's, by iterated closest points.

    Returns each point's nearest earlier row or -1, its (3,) offset from that, and the shift that fits its
    patch. Only the points whose place was `seen` before have a say.
    """
    points, past = (np.hstack([places, HUE * hues]) for places, hues in (now, before))
    rows = np.full(len(points), -1)
    offsets = np.zeros((len(points), 3))
    shifts = np.zeros((len(points), 3))
    tree = KDTree(past)
    for turn in range(ROUNDS if len(past) and len(points) else 0):
        nearest = tree.query(points - np.pad(shifts, ((0, 0), (0, 3))), distance_upper_bound=FARTHEST)[1]
        found = seen & (nearest < len(past))
        steps = (points - past[nearest % len(past)])[:, :3] * found[:, None]
        if turn == 0:
            rows = np.where(found, nearest, -1)
            offsets = steps
        means = np.stack([np.bincount(patches, axis) for axis in steps.T], 1)
        shifts = (means / np.bincount(patches, found).clip(min=1)[:, None])[patches]
    return rows, offsets, shifts


def skin(points: np.ndarray, robot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, k) robot points for each point, and weights by which it follows their steps, turns included."""
    anchors = KDTree(robot).query(points, range(1, min(ANCHORS, len(robot)) + 1))[1]
    middles = robot[anchors].mean(1)
    arms = robot[anchors] - middles[:, None]
    spreads = arms.transpose(0, 2, 1) @ arms
    # Anchors on a flat surface say nothing of the way out of it, so each axis is given a little spread.
    spreads += np.eye(3) * (RIDGE * np.trace(spreads, axis1=1, axis2=2)[:, None, None] + 1e-6)
    weights = arms @ np.linalg.solve(spreads, (points - middles)[..., None])
    return anchors, weights[..., 0] + 1 / anchors.shape[1]
