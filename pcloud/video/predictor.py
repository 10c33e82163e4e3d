"""Say what the cameras will see."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn.functional import pad
from torch.utils._pytree import tree_map_only

from pcloud.core import ModelFile, Predictor
from pcloud.core.inference import isolated
from pcloud.dynamics.predictor import DynamicsModel
from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.io.rgbd import Video
from pcloud.io.rgbd.calibration import as_intrinsics, as_poses
from pcloud.io.rgbd.lifting import unproject
from pcloud.progress import Track, silent
from pcloud.video.geometry import RgbdInputs, RgbdSettings, moved_poses, preprocess
from pcloud.video.model.network import VisualNetwork
from pcloud.video.model.rendering import draw, place_splats

JUMP = 2.0  # metres that no robot covers in a frame


class Prediction(NamedTuple):
    """T coming frames from V viewpoints, and a particle for each pixel of the last frame that has a depth."""

    colors: np.ndarray  # (T, V, H, W, 3) bytes
    depths: np.ndarray  # (T, V, H, W) metres; 0 where there is nothing
    positions: np.ndarray  # (T, N, 3), in the order of `video.depths[-1] > 0`
    kinds: np.ndarray  # (N,): 0 an object, 1 scenery, 2 the robot
    particle_colors: np.ndarray  # (N, 3) in 0..1, as last seen


class Particles(NamedTuple):
    """The objects' pixels, the scenery thinned, and the robot's points, as `dynamics.rollout` takes them."""

    history: np.ndarray  # (2, n, 3)
    kinds: np.ndarray
    features: np.ndarray
    colors: np.ndarray  # (n, 3) in 0..1; grey for all but the objects


class VisualDynamicsModel(Predictor):
    """A model of dynamics that reads RGB-D frames. Get one from `pcloud.load`.

    Attributes:
        history: the frames that a rollout needs to start from.
        dt: the seconds between the frames of its training data, if that said.
        dynamics: its Interlacer, which moves what `particles` gives without drawing it.
    """

    network: VisualNetwork
    geometry: RgbdSettings

    def __init__(self, file: ModelFile, device: torch.device, backend: Any = None) -> None:
        super().__init__(file, device, backend)
        self.dynamics = DynamicsModel(replace(file, network=self.network.interlacer), device, backend)
        self.history = self.dynamics.history
        self.dt = self.dynamics.dt
        self._share(self.geometry)

    @isolated()
    @torch.inference_mode()
    def rollout(
        self,
        video: Video,
        script: ArrayLike,
        *,
        poses: ArrayLike | None = None,
        intrinsics: ArrayLike | None = None,
        still: bool = False,
        track: Track = silent,
    ) -> Prediction:
        """The images and particles after each step of the robot. On a CPU, results repeat exactly.

        Args:
            video: in metres, with z up. Its last two frames are read.
            script: (T, D, 3) where the video's D robot points go.
            poses: (V, 4, 4) or (T, V, 4, 4) viewpoints to draw from; by default the last frame's cameras.
            intrinsics: (V, 3, 3); by default the video's if there are as many, or else its first camera's.
            still: move the robot alone, as a baseline.
            track: reports the progress over the steps.

        Raises:
            InputError: the arguments do not fit each other or the model.
            DivergenceError: the rollout stops being finite.
        """
        inputs = self._preprocess(video)
        script = self.dynamics.check_script(script, video.robot.shape[1])
        if script.ndim == 4:
            raise InputError("a visual rollout takes one script; for a batch, use particles() and dynamics")
        if len(script) and (jump := np.median(np.linalg.norm(script[0] - video.robot[-1], axis=1))) > JUMP:
            raise InputError(
                f"the script starts {jump:.3g} m from the robot's last place; give positions in the video's "
                "world, in metres"
            )
        cameras, places = _viewpoints(video, len(script), poses, intrinsics)
        path, lenses, views = map(
            self._tensor, (script - inputs.origin, cameras, moved_poses(places, inputs.origin))
        )
        free = len(inputs.objects.cells)
        pixels = inputs.splats.pixels.cpu().numpy()
        valid = video.depths[-1] > 0
        moving = None if still or not free or not len(script) else self.network([inputs], [path])

        kinds = np.full(valid.sum(), STATIC)
        rows = valid.cumsum()[pixels] - 1
        kinds[rows[:free]] = FREE
        kinds[rows[free:]] = DRIVEN
        start = unproject(video.depths[-1], video.intrinsics, moved_poses(video.poses[-1], inputs.origin))[
            valid
        ]
        size = len(script), len(lenses), *valid.shape[1:]
        colors = path.new_empty(*size, 3, dtype=torch.uint8)
        depths = path.new_empty(size)
        splats = path.new_empty(len(script), len(rows), 3)
        for step in track(range(len(script)), "Rolling out"):
            objects = next(moving)[0] if moving else pad(inputs.splats.points[:free], (0, 1), value=1.0)
            points, tints = place_splats(inputs, objects[None], path[step, None])
            rendered = draw(inputs, points, tints, lenses, views[step, None])
            colors[step] = (255 * rendered.colors).round().clamp(0, 255)
            depths[step] = rendered.depths
            splats[step] = points[0]
        positions = np.tile(start + inputs.origin, (len(script), 1, 1))
        positions[:, rows] = splats.cpu().numpy() + inputs.origin
        return Prediction(
            colors.cpu().numpy(),
            depths.cpu().numpy(),
            positions,
            kinds,
            video.colors[-1][valid] / np.float32(255),
        )

    @isolated()
    @torch.inference_mode()
    def particles(self, video: Video) -> Particles:
        """What the network makes of a video's last two frames."""
        inputs = self._preprocess(video)
        history, kinds, features = (part.cpu().numpy() for part in self.network.particles(inputs))
        colors = np.full((len(kinds), 3), 0.5, np.float32)
        free = len(inputs.objects.cells)
        colors[:free] = inputs.splats.colors[:free].cpu().numpy()
        return Particles(history + inputs.origin, kinds, features, colors)

    def _preprocess(self, video: Video) -> RgbdInputs:
        if not isinstance(video, Video):
            raise InputError(f"a visual model starts from a pcloud.Video, not from a {type(video).__name__}")
        self.dynamics.check_dt(video.dt)
        self.geometry.__post_init__()  # the user may have changed it
        self._share(self.geometry)
        return tree_map_only(
            torch.Tensor, lambda part: part.to(self.device), preprocess(video, self.geometry)
        )

    def _share(self, geometry: RgbdSettings) -> None:
        self.network.geometry = self.network.interlacer.geometry = self.dynamics.geometry = geometry

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def _viewpoints(video: Video, steps: int, poses: Any, intrinsics: Any) -> tuple[np.ndarray, np.ndarray]:
    """(V, 3, 3) intrinsics and (T, V, 4, 4) poses."""
    poses = video.poses[-1] if poses is None else as_poses(poses)
    poses = poses[None] if poses.ndim == 2 else poses
    if poses.shape[-2:] != (4, 4) or poses.shape[:-3] not in ((), (steps,)) or not poses.shape[-3]:
        raise InputError(f"poses must be (views, 4, 4) or ({steps}, views, 4, 4), not {poses.shape}")
    views = poses.shape[-3]
    if intrinsics is None:
        intrinsics = video.intrinsics if views == len(video.intrinsics) else video.intrinsics[0]
    return as_intrinsics(intrinsics, views), np.broadcast_to(poses, (steps, views, 4, 4))
