"""All that the visual model needs of two frames, to roll them out and to draw the result."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from pcloud.errors import InputError
from pcloud.geometry.voxels import voxelise
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.io.rgbd import Video
from pcloud.io.rgbd.lifting import unproject
from pcloud.ops import RenderOutput, project_points
from pcloud.video.geometry.matching import match_previous, skin
from pcloud.video.geometry.settings import RgbdSettings
from pcloud.video.geometry.surfaces import Surfaces, backdrop, hues_of, segment_pixels
from pcloud.video.geometry.tables import find_table

IMAGE_CHANNELS = 7
TALL = 0.05  # the height of a typical object
GROUND = 1.6  # the scenery is kept at this many times `spacing`
BEHIND = 0.01  # a point this far behind a pixel is hidden by it


class Cameras(NamedTuple):
    """The last frame's."""

    intrinsics: Float[Tensor, "cameras 3 3"]
    poses: Float[Tensor, "cameras 4 4"]


class ObjectPixels(NamedTuple):
    """What is known of each free pixel."""

    cells: Int[
        Tensor, "free 2"
    ]  # its place in `RgbdInputs.images`, and that of its match in the frame before
    offsets: Float[Tensor, "free 3"]  # from that match
    shifts: Float[Tensor, "free 3"]  # its patch's last step
    hues: Float[Tensor, "free 3"]


class Splats(NamedTuple):
    """The pixels that can move: the free ones, then the robot's."""

    pixels: Int[Tensor, " splats"]  # in the flattened last frame
    points: Float[Tensor, "splats 3"]
    colors: Float[Tensor, "splats 3"]
    widths: Float[Tensor, " splats"]
    shown: Bool[Tensor, "cameras splats"]  # a camera needs its own, and those that it cannot see yet
    anchors: Int[Tensor, "driven k"]  # the robot's points that one of its pixels follows
    weights: Float[Tensor, "driven k"]


class RgbdInputs(NamedTuple):
    """Positions are taken from `origin`, so that float32 holds them."""

    origin: Float[np.ndarray, "3"]
    cameras: Cameras
    images: Float[Tensor, "2 cameras height width channels"]  # thinned, for the U-Net
    objects: ObjectPixels
    splats: Splats
    robot: Float[Tensor, "2 robot 3"]
    ground: Float[Tensor, "static 3"]  # the scenery, thinned
    backdrop: RenderOutput  # the last frame without its splats


def moved_poses(poses: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(..., 4, 4) poses in a world that starts at `origin`."""
    poses = poses.astype(np.float64)
    poses[..., :3, 3] -= origin
    return poses


def preprocess(video: Video, settings: RgbdSettings) -> RgbdInputs:
    """The Geometry of a video's last two frames.

    Raises:
        InputError: it has fewer frames or no robot, or its pixels lie nowhere near the robot.
    """
    if len(video) < 2:
        raise InputError(f"a visual model needs two frames to start from, not {len(video)}")
    if not video.robot.shape[1]:
        raise InputError("the video has no robot points, through which a visual model takes the action")
    colors = video.colors[-2:]
    depths = video.depths[-2:]
    origin = video.robot[-1].mean(0, dtype=np.float64)
    poses = moved_poses(video.poses[-2:], origin)
    robot = video.robot[-2:] - origin
    points = [unproject(depths[frame], video.intrinsics, poses[frame]) for frame in (0, 1)]
    widths = depths / video.intrinsics[:, :1, :1].astype(np.float32)
    if settings.table is not None:
        settings = replace(settings, table=settings.table - origin[2])
    table = find_table(points[1], depths[1] > 0, poses[1, :, :3, 3], settings)
    before, now = (
        segment_pixels(*frame, table, settings) for frame in zip(points, widths, colors, robot, strict=True)
    )

    free, driven = (np.flatnonzero(now.kinds == kind) for kind in (FREE, DRIVEN))
    pixels = np.r_[free, driven]
    cameras = Cameras(_tensor(video.intrinsics), _tensor(poses[1]))
    places = now.points.reshape(-1, 3)[pixels]
    tints = colors[1].reshape(-1, 3)[pixels] / np.float32(255)
    own = np.arange(depths.shape[1])[:, None] == pixels // depths[0, 0].size
    shown = own | _hidden(places, depths[1], cameras, outside=True)
    splats = pixels, places, tints, widths[1].ravel()[pixels], shown, *skin(places[len(free) :], robot[1])

    stride = settings.stride(*depths.shape[2:])
    places = places[: len(free)]
    hues = hues_of(tints[: len(free)], settings)
    earlier = np.flatnonzero(before.kinds == FREE)
    past = before.points.reshape(-1, 3)[earlier], hues_of(colors[0].reshape(-1, 3)[earlier] / 255, settings)
    covered = _hidden(places, depths[0] * (before.kinds == DRIVEN), cameras._replace(poses=_tensor(poses[0])))
    rows, *steps = match_previous(
        (places, hues), past, now.patches.ravel()[free], ~(covered & own[:, : len(free)]).any(0)
    )
    matches = np.stack([free + depths[0].size, np.where(rows < 0, free, np.r_[earlier, 0][rows])], 1)
    frames = zip((before, now), colors, depths, strict=True)
    images = np.stack([_images(*frame, stride) for frame in frames])
    *view, y, x = np.unravel_index(matches, depths.shape)
    cells = np.ravel_multi_index((*view, y // stride, x // stride), images.shape[:4])

    far_colors, far_depths = backdrop(now, colors[1], depths[1], poses[1, :, :3, 3], table)
    few = far_depths[:, :: 2 * stride, :: 2 * stride]
    ground = unproject(few, video.intrinsics / [[2 * stride], [2 * stride], [1]], poses[1])[few > 0]
    ground = ground[np.linalg.norm(ground, axis=1) < settings.within]
    return RgbdInputs(
        origin,
        cameras,
        _tensor(images),
        ObjectPixels(*map(_tensor, (cells, *steps, hues))),
        Splats(*map(_tensor, splats)),
        _tensor(robot),
        _tensor(voxelise(ground, GROUND * settings.spacing).centres if len(ground) else ground),
        RenderOutput(_tensor(far_colors) / 255, _tensor(far_depths)),
    )


def _tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32 if array.dtype.kind in "fu" else None)


def _hidden(points: np.ndarray, depths: np.ndarray, cameras: Cameras, outside: bool = False) -> np.ndarray:
    """(C, n) whether a point is behind the four pixels around it; `outside` where it is out of view."""
    columns, rows, own = project_points(_tensor(points), *cameras).numpy().transpose(2, 0, 1)
    count, height, width = depths.shape
    y, x = (np.floor(at).clip(-1, size).astype(int) for at, size in ((rows, height), (columns, width)))
    fronts = np.array(
        [
            depths[np.arange(count)[:, None], (y + down).clip(0, height - 1), (x + across).clip(0, width - 1)]
            for down, across in np.ndindex(2, 2)
        ]
    )
    hidden = (fronts.min(0) > 0) & (fronts.min(0) < own - BEHIND) & (fronts.max(0) < own + BEHIND)
    return np.where(
        (rows > -1) & (rows < height) & (columns > -1) & (columns < width) & (own > 0), hidden, outside
    )


def _images(surfaces: Surfaces, colors: np.ndarray, depths: np.ndarray, stride: int) -> np.ndarray:
    """Colour, height, and whether a pixel is an object, scenery with a depth, or the robot."""
    some = np.s_[:, ::stride, ::stride]
    images = np.empty((*depths[some].shape, IMAGE_CHANNELS), np.float32)
    images[..., :3] = colors[some] * np.float32(2 / 255) - 1
    images[..., 3] = 2 * np.tanh(surfaces.heights[some] / (2 * TALL)) * (depths[some] > 0)
    for channel, kind in enumerate((FREE, STATIC, DRIVEN), 4):
        images[..., channel] = (surfaces.kinds[some] == kind) & (depths[some] > 0)
    return images
