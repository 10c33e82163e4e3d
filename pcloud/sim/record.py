"""Record episodes of the built-in scene or of a user's own."""

import hashlib
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcloud.errors import InputError, check_choice, check_count
from pcloud.io.episodes import SPLITS, Episode, Recording
from pcloud.io.paths import expanded
from pcloud.progress import Track, silent
from pcloud.sim.demonstrations import FRAMES, demonstrate
from pcloud.sim.engine import load_model, mujoco
from pcloud.sim.own_scene import OwnScene
from pcloud.sim.particles import Particles
from pcloud.sim.tabletop import Tabletop

REVISION = 1  # raise it when a seed gives other episodes, so that old and new never share a file
GRID = 2.0**-16  # positions are multiples of this, 0.015 mm, which leaves low bits that compress


class Recorded(NamedTuple):
    """What `record` left."""

    path: Path
    episodes: int  # in the file
    new: int


class Simulation:
    """Numbered episodes of the tabletop, or of the MJCF file `scene`.

    An episode's physics depend only on the scene, `seed`, `split` and its number.
    """

    def __init__(
        self,
        split: str = "train",
        *,
        particles: int = 32768,
        seed: int = 0,
        scene: str | os.PathLike[str] | None = None,
    ) -> None:
        check_choice("split", split, SPLITS)
        check_count("particles", particles)
        check_count("seed", seed, 0)
        self.split, self.particles, self.seed, self.scene = split, int(particles), int(seed), scene
        self._model = None if scene is None else load_model(scene)

    def episode(self, number: int) -> Episode:
        """Simulate one episode."""
        key = [number, SPLITS.index(self.split), self.seed]
        if self._model is None:
            return self._tabletop(key, number)
        try:
            return self._own(key)
        except (InputError, mujoco.FatalError) as error:
            raise InputError(f"{self.scene}, episode {number}: {error}") from error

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
        # MuJoCo releases the interpreter's lock, and threads leave no orphans when the process is killed.
        with (
            Recording(path, self._settings(), overwrite=overwrite) as file,
            ThreadPoolExecutor(workers) as pool,
        ):
            numbers = range(len(file), episodes)
            jobs = (pool.submit(self.episode, number) for number in numbers)
            running: deque[Future[Episode]] = deque(islice(jobs, workers))
            for _ in track(numbers, "episodes"):
                episode = running.popleft().result()
                running.extend(islice(jobs, 1))
                file.append(episode)
            return Recorded(path, len(file), len(numbers))

    def _settings(self) -> dict[str, Any]:
        scene = "tabletop"
        if self._model is not None:  # the compiled model covers included files and meshes
            compiled = np.zeros(mujoco.mj_sizeModel(self._model), np.uint8)
            mujoco.mj_saveModel(self._model, None, compiled)
            scene = hashlib.sha256(compiled.data).hexdigest()[:12]
        settings = {"scene": scene, "split": self.split, "seed": self.seed, "particles": self.particles}
        return settings | {"revision": REVISION}

    def _tabletop(self, key: list[int], number: int) -> Episode:
        world = Tabletop(self.particles, key)
        script = demonstrate(world.things, world.rope, number, np.random.default_rng(key))
        world.place(script[0])
        frames, actions = [world.positions()], [world.command]
        for command in script[1:]:
            frames.append(world.step(command))
            actions.append(world.command)
        return Episode(_rounded(frames), world.kinds, world.colors, world.bodies, np.array(actions), world.dt)

    def _own(self, key: list[int]) -> Episode:
        motion, sampling = np.random.default_rng(key).spawn(2)
        world = OwnScene(self._model, motion)
        particles = Particles(world.model, world.data, world.kinds, self.particles, sampling)
        frames, actions = [], []
        for frame in range(FRAMES):
            if frame:
                world.step()
            frames.append(particles.positions(world.data))
            actions.append(world.action)
        return Episode(
            _rounded(frames), particles.kinds, particles.colors, particles.bodies, np.array(actions), world.dt
        )


def _rounded(frames: list[np.ndarray]) -> np.ndarray:
    positions = np.stack(frames)
    positions /= GRID
    np.rint(positions, out=positions)
    positions *= GRID
    return positions
