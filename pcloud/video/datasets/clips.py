"""Clips of RGB-D video to train on, and how they are varied."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from torch import Tensor

from pcloud.errors import InputError
from pcloud.io.rgbd import Video
from pcloud.ops import RenderOutput
from pcloud.video.geometry import RgbdInputs, RgbdSettings, moved_poses, preprocess


class Clip(NamedTuple):
    """Two frames, what the robot and the cameras do next, and what those then see."""

    inputs: RgbdInputs
    script: Float[Tensor, "steps robot 3"]
    poses: Float[Tensor, "steps cameras 4 4"]
    truth: RenderOutput  # steps * cameras of them


@dataclass
class ClipAugmentation:
    """How each training clip is varied.

    Args:
        heading: the largest turn of the world about z, in degrees.
        mirror: mirror the images and the world half of the time.
        recolor: shuffle the colour channels.
        noise: a third of the clips get noise of up to this many metres on the depths that the model is given.
    """

    heading: float = 180.0
    mirror: bool = True
    recolor: bool = True
    noise: float = 0.002

    def __post_init__(self) -> None:
        if not self.noise >= 0:
            raise InputError(f"augmentation.noise must be 0 or more, not {self.noise}")

    def __call__(self, video: Video, random: np.random.Generator) -> Video:
        """A video of the same events."""
        world = np.eye(4)
        colors = video.colors
        depths = video.depths
        intrinsics = video.intrinsics
        poses = video.poses
        world[:3, :3] = Rotation.from_euler(
            "z", random.uniform(-1, 1) * self.heading, degrees=True
        ).as_matrix()
        if self.mirror and random.random() < 0.5:
            world[0] *= -1
            flip = np.array([[-1, 0, depths.shape[3] - 1], [0, 1, 0], [0, 0, 1]])
            colors = colors[:, :, :, ::-1]
            depths = depths[..., ::-1]
            intrinsics = flip @ intrinsics * [-1, 1, 1]
            poses = poses * [-1, 1, 1, 1]
        colors = colors.take(random.permutation(3), 4) if self.recolor else colors
        if random.random() < 1 / 3:
            depths = depths.copy()
            depths[:2] += random.normal(0, self.noise * random.random(), depths[:2].shape) * (depths[:2] > 0)
        return Video(
            colors,
            depths,
            intrinsics,
            world @ poses,
            video.robot @ world[:3, :3].T,
            dt=video.dt,
            cropped=True,
        )


def make_clip(video: Video, settings: RgbdSettings) -> Clip:
    """From a video's first two frames to its others, thinned to `settings.size`."""
    if (stride := settings.stride(*video.depths.shape[2:])) > 1:
        some = np.s_[:, :, ::stride, ::stride]
        lenses = video.intrinsics / [[stride], [stride], [1]]
        video = replace(
            video, colors=video.colors[some], depths=video.depths[some], intrinsics=lenses, kinds=None
        )
    inputs = preprocess(video[:2], settings)
    parts = (
        video.robot[2:] - inputs.origin,
        moved_poses(video.poses[2:], inputs.origin),
        video.colors[2:],
        video.depths[2:],
    )
    script, poses, colors, depths = (
        torch.from_numpy(np.array(part, np.float32, order="C")) for part in parts
    )
    return Clip(inputs, script, poses, RenderOutput(colors.flatten(0, 1).div_(255), depths.flatten(0, 1)))
