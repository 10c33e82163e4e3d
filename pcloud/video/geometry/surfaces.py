"""Segment one frame's pixels into scenery, robot and objects, without labels or learning."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.video.geometry.settings import RgbdSettings
from pcloud.video.geometry.tables import Table

STEP = 5.0  # in pixels' widths: neighbours farther apart lie on different surfaces
HUE = 0.06  # and so do those whose hues differ more
MOSTLY = 0.7  # a patch with this share of its pixels among the robot's points is the robot
BERTH = 7  # a point of the robot stands for the surface up to so many of the others
SPARSE = 3.0  # a link with few points has them this many times farther apart than most
WIDEST = 0.05  # the most that it may usually be, or objects beside the robot would count as part of it


class Surfaces(NamedTuple):
    """One frame from C cameras."""

    points: np.ndarray  # (C, H, W, 3)
    heights: np.ndarray  # (C, H, W) above the table
    kinds: np.ndarray  # (C, H, W); a pixel without depth is static
    patches: np.ndarray  # (C, H, W) numbers the smooth patches of one hue that are not static


def hues_of(colors: np.ndarray, settings: RgbdSettings) -> np.ndarray:
    """Directions of (..., 3) colours in 0..1. Shading changes a colour's length, and not these."""
    # Black has no direction of its own, and becomes grey.
    colors = colors * (settings.colors or settings.hues) + 0.01
    return colors / np.linalg.norm(colors, axis=-1, keepdims=True)


def segment_pixels(
    points: np.ndarray,
    widths: np.ndarray,
    colors: np.ndarray,
    robot: np.ndarray,
    table: Table,
    settings: RgbdSettings,
) -> Surfaces:
    """`widths` are the pixels' in the world, or 0 without depth. The robot's middle is near the origin."""
    heights = table.heights(points)
    raised = (widths > 0) & (heights > table.thickness)
    raised[raised] = np.linalg.norm(points[raised], axis=1) < settings.within
    hues = hues_of(colors[raised] / np.float32(255), settings)
    own = _patches(points[raised], widths[raised], hues, raised)
    # A held object touches the robot too, so whole patches vote.
    touching = np.bincount(own, _among(points[raised], robot, settings.slack)) / np.bincount(own)
    tall = (heights > 2 * table.thickness)[raised]  # and so no speck of noise
    standing = tall & table.under(points[raised], heights[raised])
    loose = (np.bincount(own, standing) > 0) | (touching > 0)
    kinds = np.full(raised.shape, STATIC, np.int8)
    patches = np.zeros(raised.shape, np.int64)
    kinds[raised] = np.select([touching >= MOSTLY, loose], [DRIVEN, FREE], STATIC)[own]
    patches[raised] = own
    return Surfaces(points, heights, kinds, patches)


def _among(points: np.ndarray, robot: np.ndarray, slack: float) -> np.ndarray:
    """Whether each point is as near to one of the robot's as that one's own neighbours are."""
    robot = np.unique(robot, axis=0)
    berths = KDTree(robot).query(robot, [BERTH])[0][:, 0]
    if np.median(berths) > WIDEST:
        raise InputError(
            f"the robot's {len(robot)} distinct points are too few to tell its pixels from the objects'; "
            "give some hundreds, spread over its surface, as pcloud.sim.Robot makes them"
        )
    berths = berths.clip(max=3 * WIDEST) + slack
    near = np.zeros(len(points), bool)
    sparse = berths > SPARSE * np.median(berths)
    for rows in (sparse, ~sparse):  # apart, since a link with few points may end among another's many
        if rows.any():
            gaps, nearest = KDTree(robot[rows]).query(points[~near], distance_upper_bound=berths[rows].max())
            near[~near] = gaps < berths[rows][nearest % rows.sum()]
    return near


def _patches(points: np.ndarray, widths: np.ndarray, hues: np.ndarray, raised: np.ndarray) -> np.ndarray:
    rows = np.full(np.add(raised.shape, (0, 1, 1)), -1)
    rows[:, :-1, :-1][raised] = np.arange(len(points))
    ends = np.concatenate([rows[:, 1:, :-1][raised], rows[:, :-1, 1:][raised]])
    starts = np.tile(np.arange(len(points)), 2)[ends >= 0]
    ends = ends[ends >= 0]
    gaps, tints = (np.linalg.norm(part[starts] - part[ends], axis=1) for part in (points, hues))
    joined = (gaps < STEP * widths[starts]) & (tints < HUE)
    links = coo_array((np.ones(joined.sum(), bool), (starts[joined], ends[joined])), (len(points),) * 2)
    return connected_components(links, directed=False)[1]


def backdrop(
    surfaces: Surfaces, colors: np.ndarray, depths: np.ndarray, places: np.ndarray, table: Table
) -> tuple[np.ndarray, np.ndarray]:
    """The images with objects and robot painted out by the nearest scenery. The cameras are at `places`."""
    colors = colors.copy()
    depths = depths.copy()
    for camera, (above, thickness) in enumerate(
        zip(table.heights(places), table.thickness.flat, strict=True)
    ):
        gone = surfaces.kinds[camera] != STATIC
        heights = surfaces.heights[camera]
        if gone.all():
            colors[camera] = 0
            depths[camera] = 0
            continue
        nearest = tuple(distance_transform_edt(gone, return_distances=False, return_indices=True)[:, gone])
        drops = above - heights[gone]
        flat = (depths[camera][nearest] > 0) & (np.abs(heights[nearest]) <= thickness) & (drops > 0)
        through = depths[camera][gone] * above / np.where(flat, drops, 1)
        colors[camera][gone] = colors[camera][nearest]
        depths[camera][gone] = np.where(flat, through, depths[camera][nearest])
    return colors, depths
