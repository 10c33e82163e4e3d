"""Axes found in a shape itself, so that coordinates along them do not depend on its pose.

Principal axes alone fail twice. They are arbitrary for a symmetric cloud, such as a cube or a
cylinder on a lattice, and they lean across a chair instead of following its seat and back. So
`anchor_frame` first fixes some frame for any cloud, and `wall_frame` then turns it to face the
shape's flat parts. Either may mirror the cloud: a shape and its mirror image get the same points.
"""

import numpy as np

# A direction that no symmetry of a shape is likely to map onto an axis or onto itself.
GENERIC = np.array([0.8191725134, 0.5497004779, 0.1639301047])
NUDGE = 1e-4  # well above rounding, and well below any real difference between two axes
SWEEPS = 8


def anchor_frame(points: np.ndarray) -> np.ndarray:
    """(3, 3) axes, as columns, through outlying points of a centred cloud in the unit ball.

    Each axis goes through the point that is farthest from the axes before it. The smaller terms of
    the score leave a tie only between points that a symmetry exchanges, and any of those gives the
    same set of coordinates.
    """
    squares = np.einsum("ij,ij->i", points, points)
    spread = np.einsum("ij,ij->i", points @ (points.T @ points), points) / len(points)
    lean = points @ (points.T @ squares) / len(points)
    preference = 1 + 0.11 * spread + 0.07 * lean
    rest = points
    axes = []
    for weight in (0.13, 0.037, 0.0):
        lengths = np.sqrt(np.einsum("ij,ij->i", rest, rest))
        anchor = np.argmax(lengths * preference)
        if lengths[anchor] < 1e-6:  # a point, a line or a plane: the other coordinates are all zero
            break
        axes.append(rest[anchor] / lengths[anchor])
        along = rest @ axes[-1]
        rest = rest - along[:, None] * axes[-1]
        preference = preference + weight * along
    spare = np.linalg.svd(np.array(axes))[2][len(axes) :] if axes else np.eye(3)
    return np.vstack([*axes, spare]).T


def wall_frame(points: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """(B, 3, 3) axes, as columns, that face as much of each surface as they can.

    Jacobi rotations from the principal axes maximise the sum of `(axis . normal)^4`. The axes are
    then sorted from thinnest to longest, and each points to the side with the longer tail.

    Args:
        points: (B, N, 3) in their anchor frames, which settle every tie. Padding is zero.
        planes: (B, N, 3, 3) outer products of the normals. Padding is zero.
    """
    second = points.mT @ points
    total = np.trace(second, axis1=1, axis2=2)[:, None] + 1e-12
    nudge = NUDGE * (np.outer(GENERIC, GENERIC) + np.diag([0.0, 0.31, 0.73]))
    second = second / total[..., None] + nudge
    axes = _facing(np.linalg.eigh(second)[1], GENERIC)

    flat = planes.reshape(*planes.shape[:2], 9)
    fourth = flat.mT @ flat / total[..., None]
    for first, other in [(0, 1), (0, 2), (1, 2)] * SWEEPS:
        u, v = axes[:, :, first, None].copy(), axes[:, :, other, None].copy()
        turned = np.stack([u * u.mT - v * v.mT, u * v.mT + v * u.mT], axis=1).reshape(-1, 2, 9)
        form = turned @ fourth @ turned.mT
        angle = np.arctan2(2 * form[:, 0, 1] + 10 * NUDGE, form[:, 0, 0] - form[:, 1, 1] + 100 * NUDGE)
        cos, sin = np.cos(angle / 4)[:, None, None], np.sin(angle / 4)[:, None, None]
        axes[:, :, first, None], axes[:, :, other, None] = cos * u + sin * v, cos * v - sin * u

    order = np.argsort(np.einsum("bia,bij,bja->ba", axes, second, axes), axis=1)
    axes = np.take_along_axis(axes, order[:, None], axis=2)
    along = points @ axes
    tails = np.einsum("bna,bna,bna->ba", along, along, along) / total + NUDGE * (GENERIC @ axes)
    return axes * np.where(tails < 0, -1.0, 1.0)[:, None]


def _facing(axes: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return axes * np.where(direction @ axes < 0, -1.0, 1.0)[:, None]
