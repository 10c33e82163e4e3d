"""Say what the cameras will see."""

from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.nn.functional import pad
from torch.utils._pytree import tree_map_only

from pcloud.core.model_file import ModelFile
from pcloud.core.predictor import Predictor
from pcloud.dynamics.predictor import Simulator
from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.io.rgbd import Video
from pcloud.io.rgbd.calibration import as_intrinsics, as_poses
from pcloud.progress import Track, silent
from pcloud.video.geometry import Sight, SightSettings, see
from pcloud.video.geometry.inputs import lift, moved_poses
from pcloud.video.model.rendering import draw, place_dots

JUMP = 2.0  # metres that no robot covers in a frame


class Prediction(NamedTuple):
    """T coming frames from V viewpoints, and a particle for each pixel of the last frame that has a depth."""

    colors: np.ndarray  # (T, V, H, W, 3) bytes
    depths: np.ndarray  # (T, V, H, W) metres; 0 where there is nothing
    positions: np.ndarray  # (T, N, 3), in the order of `video.depths[-1] > 0`
    kinds: np.ndarray  # (N,): 0 a thing, 1 scenery, 2 the robot
    particle_colors: np.ndarray  # (N, 3) in 0..1, as last seen


class Particles(NamedTuple):
    """The things' pixels, the scenery thinned, and the robot's points, as `dynamics.rollout` takes them."""

    history: np.ndarray  # (2, n, 3)
    kinds: np.ndarray
    features: np.ndarray
    colors: np.ndarray  # (n, 3) in 0..1; grey for all but the things


class VisualSimulator(Predictor):
    """A model of dynamics that reads RGB-D frames. Get one from `pcloud.load`.

    Attributes:
        history: the frames that a rollout needs to start from.
        dt: the seconds between the frames of its training data, if that said.
        dynamics: its Interlacer, which moves what `particles` gives without drawing it.
    """

    geometry: SightSettings

    def __init__(self, file: ModelFile, device: torch.device, backend: Any = None) -> None:
        super().__init__(file, device, backend)
        self.dynamics = Simulator(replace(file, network=self.network.interlacer), device, backend)
        self.history, self.dt = self.dynamics.history, self.dynamics.dt
        self._share(self.geometry)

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
            InputError: the arguments do not fit each other or the model, or the rollout stops being finite.
        """
        sight = self._see(video)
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
            self._tensor, (script - sight.origin, cameras, moved_poses(places, sight.origin))
        )
        free, pixels, valid = len(sight.things.cells), sight.dots.pixels.cpu().numpy(), video.depths[-1] > 0
        moving = None if still or not free or not len(script) else self.network([sight], [path])

        kinds, rows = np.full(valid.sum(), STATIC), valid.cumsum()[pixels] - 1
        kinds[rows[:free]], kinds[rows[free:]] = FREE, DRIVEN
        start = lift(video.depths[-1], video.intrinsics, moved_poses(video.poses[-1], sight.origin))[valid]
        size = len(script), len(lenses), *valid.shape[1:]
        colors, depths = path.new_empty(*size, 3, dtype=torch.uint8), path.new_empty(size)
        dots = path.new_empty(len(script), len(rows), 3)
        for step in track(range(len(script)), "Rolling out"):
            things = next(moving)[0] if moving else pad(sight.dots.points[:free], (0, 1), value=1.0)
            points, tints = place_dots(sight, things[None], path[step, None])
            pictures = draw(sight, points, tints, lenses, views[step, None])
            colors[step] = (255 * pictures.colors).round().clamp(0, 255)
            depths[step], dots[step] = pictures.depths, points[0]
        positions = np.tile(start + sight.origin, (len(script), 1, 1))
        positions[:, rows] = dots.cpu().numpy() + sight.origin
        return Prediction(
            colors.cpu().numpy(),
            depths.cpu().numpy(),
            positions,
            kinds,
            video.colors[-1][valid] / np.float32(255),
        )

    @torch.inference_mode()
    def particles(self, video: Video) -> Particles:
        """What the network makes of a video's last two frames."""
        sight = self._see(video)
        history, kinds, features = (part.cpu().numpy() for part in self.network.particles(sight))
        colors, free = np.full((len(kinds), 3), 0.5, np.float32), len(sight.things.cells)
        colors[:free] = sight.dots.colors[:free].cpu().numpy()
        return Particles(history + sight.origin, kinds, features, colors)

    def predict(self, *arguments: Any, **options: Any) -> NoReturn:
        """Refuse, since this model labels nothing."""
        raise InputError("this is a visual model of dynamics; call rollout(video, script)")

    def _see(self, video: Video) -> Sight:
        if not isinstance(video, Video):
            raise InputError(f"a visual model starts from a pcloud.Video, not from a {type(video).__name__}")
        self.dynamics.check_dt(video.dt)
        self.geometry.__post_init__()  # the user may have changed it
        self._share(self.geometry)
        return tree_map_only(torch.Tensor, lambda part: part.to(self.device), see(video, self.geometry))

    def _share(self, geometry: SightSettings) -> None:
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
