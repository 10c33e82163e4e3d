"""RGB-D frames from calibrated cameras, with the robot's points in each."""

from copy import copy
from dataclasses import InitVar, dataclass

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.rgbd.calibration import as_intrinsics, as_poses, check_fit
from pcloud.io.rgbd.lifting import from_rgbd
from pcloud.io.rgbd.values import as_colors, as_kinds, as_metres, as_numbers, check_positive


@dataclass(eq=False)
class Video:
    """T frames from C cameras. Its length is T, `video[2:4]` is a clip, and `video[2]` a clip of one frame.

    Cameras are OpenCV's: x right, y down, z ahead, and a pixel's centre has whole coordinates.
    Colours may be given as RGBA or as floats in 0..1, and depths in any `depth_unit`, which integers need.

    Raises:
        InputError: the arrays' shapes disagree, a calibration is not one, or a value is out of range.
    """

    colors: np.ndarray  # (T, C, H, W, 3) bytes
    depths: np.ndarray  # (T, C, H, W) float32 metres along z; 0 where nothing was measured
    intrinsics: np.ndarray  # (C, 3, 3); one (3, 3) may be given for all
    poses: np.ndarray  # (T, C, 4, 4) from camera to world; fixed cameras may be given as (C, 4, 4)
    robot: np.ndarray  # (T, D, 3): the same points on the robot's surface, in the world
    kinds: np.ndarray | None = None  # (T, C, H, W): 0 free, 1 static, 2 driven. Only scoring reads them.
    dt: float | None = None  # seconds between frames
    depth_unit: InitVar[float | None] = None  # the metres in one unit of the given depths
    cropped: bool = False  # the principal point may be anywhere; else intrinsics for another size are refused

    def __post_init__(self, depth_unit: float | None) -> None:
        depths = as_numbers("depths", self.depths)
        if depths.ndim != 4 or not depths.size:
            raise InputError(f"depths are {depths.shape}; give (frames, cameras, height, width)")
        frames, cameras = depths.shape[:2]
        self.depths = as_metres(depths, depth_unit, None, np.float32)
        colors = as_colors(self.colors, depths.shape)
        self.colors = colors if colors.dtype == np.uint8 else np.rint(255 * colors).astype(np.uint8)
        self.intrinsics = as_intrinsics(self.intrinsics, cameras)
        if not self.cropped:
            check_fit(self.intrinsics, depths.shape[2:])
        poses = as_poses(self.poses)
        if (poses.shape[:-2] or (1,)) not in ((cameras,), (frames, cameras)):
            raise InputError(
                f"poses are {poses.shape}; give ({frames}, {cameras}, 4, 4), "
                f"or ({cameras}, 4, 4) if the cameras are fixed"
            )
        self.poses = np.broadcast_to(poses, (frames, cameras, 4, 4)).copy()
        self.robot = as_robot(self.robot, frames)
        if self.kinds is not None:
            self.kinds = as_kinds(self.kinds, depths.shape)
        check_positive("dt", self.dt, "the seconds between frames")

    def __len__(self) -> int:
        return len(self.depths)

    def __getitem__(self, frames: int | slice) -> "Video":
        if isinstance(frames, int | np.integer):
            first = range(len(self))[frames]
            frames = slice(first, first + 1)
        clip = copy(self)
        for name in ("colors", "depths", "poses", "robot", "kinds"):
            if (part := getattr(self, name)) is not None:
                setattr(clip, name, part[frames])
        return clip

    def cloud(self, frame: int = -1, *, max_depth: float | None = None) -> PointCloud:
        """What all cameras see in one frame, as `from_rgbd` gives it, with any kinds as the field `kind`."""
        if not -len(self) <= frame < len(self):
            raise InputError(f"frame {frame} is not among the video's {len(self)}; count from 0")
        depths, poses, colors = self.depths[frame], self.poses[frame], self.colors[frame]
        cloud = from_rgbd(
            list(depths), self.intrinsics, poses, colors=colors, max_depth=max_depth, cropped=True
        )
        if self.kinds is not None:
            cloud.fields["kind"] = self.kinds[frame][tuple(cloud.fields.values())]
        return cloud


def as_robot(values: np.ndarray, frames: int) -> np.ndarray:
    """(frames, D, 3) finite points: float32 if given so, else float64."""
    robot = as_numbers("robot", values)
    if robot.ndim != 3 or robot.shape[::2] != (frames, 3):
        raise InputError(f"robot is {robot.shape}; give ({frames}, points, 3), the same points in each frame")
    if not np.isfinite(robot).all():
        frame, point, _ = np.argwhere(~np.isfinite(robot))[0]
        raise InputError(
            f"robot point {point} is not finite in frame {frame}; fill the gap or drop the point"
        )
    return robot if robot.dtype == np.float32 else robot.astype(np.float64, copy=False)
