"""Record episodes of the built-in scene or of a user's own."""

import hashlib
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcloud.errors import InputError, check_choice, check_count
from pcloud.io.episodes import DRIVEN, SPLITS, Episode, Recording
from pcloud.io.paths import expanded
from pcloud.io.rgbd import Video
from pcloud.io.rgbd.hdf5 import store_video
from pcloud.progress import Track, silent
from pcloud.sim.cameras import Cameras, Shot, aim
from pcloud.sim.demonstrations import FRAMES, demonstrate
from pcloud.sim.engine import load_model, mujoco
from pcloud.sim.materials.properties import MATERIALS
from pcloud.sim.own_scene import OwnScene
from pcloud.sim.particles import Particles
from pcloud.sim.tabletop import Tabletop

REVISION = 1  # raise it when a seed gives other episodes, so that old and new never share a file
HELD_FRAMES = 3  # for which an object hangs still before it falls: one history
GRID = 2.0**-16  # positions are multiples of this, 0.015 mm, which leaves low bits that compress


class Recorded(NamedTuple):
    """What `record` left."""

    path: Path
    episodes: int  # in the file
    new: int


class Take(NamedTuple):
    """An episode, and its video if there are cameras."""

    episode: Episode
    video: Video | None


class Simulation:
    """Numbered episodes of the tabletop, of the MJCF file `scene`, or of the `material` "sand" or "dough".

    An episode's physics depend only on the scene, `seed`, `split` and its number. With `cameras`, it is also
    filmed in RGB-D, `image_size` pixels wide and high. Of a material, `particles` counts the free ones.
    A `varied` tabletop is less tidy, and adds objects that are let go in the air, drops and failed grasps.
    """

    def __init__(
        self,
        split: str = "train",
        *,
        particles: int = 32768,
        seed: int = 0,
        scene: str | os.PathLike[str] | None = None,
        cameras: int = 0,
        image_size: int = 128,
        material: str | None = None,
        varied: bool = False,
    ) -> None:
        check_choice("split", split, SPLITS)
        check_count("particles", particles)
        check_count("seed", seed, 0)
        check_count("cameras", cameras, 0)
        check_count("image_size", image_size)
        if material is not None:
            check_choice("material", material, MATERIALS)
            if scene is not None or cameras:
                raise InputError(
                    f"{material} has its own scene, and is not filmed; leave out scene and cameras"
                )
        if varied and (scene is not None or material is not None):
            raise InputError("only the built-in tabletop can be varied; leave out scene and material")
        self.material = material
        self.varied = varied
        self.cameras, self.image_size = int(cameras), int(image_size)
        self.split = split
        self.particles = int(particles)
        self.seed = int(seed)
        self.scene = scene
        self._model = None if scene is None else load_model(scene)

    def episode(self, number: int) -> Episode:
        """Simulate one episode."""
        return self._take(number, 0).episode

    def video(self, number: int) -> Video:
        """Simulate and film one episode. The robot's points are its driven particles."""
        if (video := self._take(number, self.cameras).video) is None:
            raise InputError("this simulation has no cameras; make it with cameras=2")
        return video

    def record(
        self,
        folder: str | os.PathLike[str],
        episodes: int,
        *,
        overwrite: bool = False,
        workers: int | None = None,
        track: Track = silent,
    ) -> Recorded:
        """Bring `folder/SPLIT.h5` up to that many episodes, keeping those that it has.

        Raises:
            InputError: the file was made with other settings, and `overwrite` is off.
        """
        check_count("episodes", episodes)
        workers = min(os.cpu_count() or 1, 8) if workers is None else workers
        check_count("workers", workers)
        path = expanded(folder) / f"{self.split}.h5"
        # Both engines release the interpreter's lock, and threads leave no orphans after a kill.
        with (
            Recording(path, self._settings(), overwrite=overwrite) as file,
            ThreadPoolExecutor(workers) as pool,
        ):
            numbers = range(len(file), episodes)
            jobs = (pool.submit(self._take, number, self.cameras) for number in numbers)
            running: deque[Future[Take]] = deque(islice(jobs, workers))
            for _ in track(numbers, "episodes"):
                episode, video = running.popleft().result()
                running.extend(islice(jobs, 1))
                file.append(episode, None if video is None else partial(store_video, video=video))
            return Recorded(path, len(file), len(numbers))

    def _settings(self) -> dict[str, Any]:
        scene = self.material or "tabletop"
        if self._model is not None:  # the compiled model covers included files and meshes
            compiled = np.zeros(mujoco.mj_sizeModel(self._model), np.uint8)
            mujoco.mj_saveModel(self._model, None, compiled)
            scene = hashlib.sha256(compiled.data).hexdigest()[:12]
        settings = {"scene": scene, "split": self.split, "seed": self.seed, "particles": self.particles}
        if self.cameras:
            settings |= {"cameras": self.cameras, "image_size": self.image_size}
        if self.varied:
            settings["varied"] = True
        return settings | {"revision": REVISION}

    def _take(self, number: int, cameras: int) -> Take:
        key = [number, SPLITS.index(self.split), self.seed]
        if self.material is not None:
            return self._material(key, number, self.material)
        if self._model is None:
            return self._tabletop(key, number, cameras)
        try:
            return self._own(key, cameras)
        except (InputError, mujoco.FatalError) as error:
            raise InputError(f"{self.scene}, episode {number}: {error}") from error

    def _tabletop(self, key: list[int], number: int, count: int) -> Take:
        world = Tabletop(self.particles, key, varied=self.varied)
        rng = np.random.default_rng(key)
        script = demonstrate(world.objects, world.rope, number, rng, self.varied)
        world.place(script[0])
        if self.varied:
            _hold_some(world, script[: HELD_FRAMES + 1], rng)
        cameras = self._cameras(world.model, key, count, textures=world.textures) if count else None
        frames = []
        actions = []
        shots = []
        for frame, command in enumerate(script):
            if frame == HELD_FRAMES:
                world.release()
            frames.append(world.step(command) if frame else world.positions())
            actions.append(world.command)
            shots += [cameras.shoot(world.data)] if cameras else []
        episode = Episode(
            _rounded(frames), world.kinds, world.colors, world.bodies, np.array(actions), world.dt
        )
        return Take(episode, _video(episode, cameras, shots) if cameras else None)

    def _material(self, key: list[int], number: int, name: str) -> Take:
        from pcloud.sim.materials.scene import simulate  # only this needs Warp

        episode = simulate(MATERIALS[name], self.particles, number, np.random.default_rng(key))
        return Take(replace(episode, positions=_rounded(list(episode.positions))), None)

    def _own(self, key: list[int], count: int) -> Take:
        motion, sampling = np.random.default_rng(key).spawn(2)
        world = OwnScene(self._model, motion)
        particles = Particles(world.model, world.data, world.kinds, self.particles, sampling)
        cameras = None
        if count:
            target, distance = aim(world.model, world.data)
            cameras = self._cameras(world.model, key, count, target=target, distance=distance)
        frames = []
        actions = []
        shots = []
        for frame in range(FRAMES):
            if frame:
                world.step()
            frames.append(particles.positions(world.data))
            actions.append(world.action)
            shots += [cameras.shoot(world.data)] if cameras else []
        episode = Episode(
            _rounded(frames), particles.kinds, particles.colors, particles.bodies, np.array(actions), world.dt
        )
        return Take(episode, _video(episode, cameras, shots) if cameras else None)

    def _cameras(self, model: mujoco.MjModel, key: list[int], count: int, **view: Any) -> Cameras:
        """They draw from a stream of their own, so the episode is the same without them."""
        return Cameras(model, count, self.image_size, np.random.default_rng([*key, 1]), **view)


def _hold_some(world: Tabletop, commands: np.ndarray, rng: np.random.Generator) -> None:
    """Hang objects in the air that touch no other, and that the grippers stay clear of meanwhile."""
    groups = [obj.group for obj in world.objects]
    for obj in world.objects:
        clear = np.linalg.norm(commands[..., :2] - obj.place, axis=2).min() > obj.radius + 0.06
        if clear and groups.count(obj.group) == 1 and rng.random() < 0.35:
            tilt = rng.normal(0, 0.2, 3) * (rng.random() < 0.3)
            world.hold(obj.name, rng.uniform(0.02, 0.16), tilt)


def _video(episode: Episode, cameras: Cameras, shots: list[Shot]) -> Video:
    colors, depths, kinds = map(np.stack, zip(*shots, strict=True))
    robot = episode.positions[:, episode.kinds == DRIVEN]
    return Video(colors, depths, cameras.intrinsics, cameras.poses, robot, kinds, episode.dt)


def _rounded(frames: list[np.ndarray]) -> np.ndarray:
    positions = np.stack(frames)
    positions /= GRID
    np.rint(positions, out=positions)
    positions *= GRID
    return positions
