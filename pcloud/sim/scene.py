"""A user's MJCF scene as particles, stepped a frame at a time."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE
from pcloud.sim.engine import load_model, mujoco
from pcloud.sim.own_scene import OwnScene
from pcloud.sim.particles import Particles
from pcloud.sim.roles import gripper_bodies

ITERATIONS = 6  # of the inverse kinematics in a frame
LEVER = 0.02  # in metres: what a radian of a fingertip's turn weighs beside its place
DAMPING = 1e-5
SHORT = 0.003  # an arm that stays this far from its aim cannot reach it


class Scene:
    """An MJCF file that a planner can act in. Lengths are in metres, with z up.

    Args:
        path: the file. Its bodies get their kinds as in `pcloud simulate --scene`.
        particles: how many stand for it.
        seed: of the particles, and of the shifts of up to 3 cm that loose objects start with.
        hand: the name of any body of the robot that `move` moves; by default the first robot's.

    Attributes:
        kinds: (N,) of the particles; `colors` and `bodies` are theirs too.
        hand: (N,) whether a particle is on that robot's last two links.
        objects: the names of the loose bodies.
        dt: the seconds of a frame.
        model: MuJoCo's, and `data` likewise.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        particles: int = 4096,
        seed: int | Sequence[int] = 0,
        *,
        hand: str | None = None,
    ) -> None:
        self.model = load_model(path)
        self._count = particles
        self._robot = None if hand is None else self.model.body_rootid[self._body(hand)]
        self.reset(seed)

    def reset(self, seed: int | Sequence[int]) -> np.ndarray:
        """Start again, and return `positions()`."""
        model = self.model
        motion, sampling = np.random.default_rng(seed).spawn(2)
        self._world = world = OwnScene(model, motion)
        self.data, self.dt = world.data, world.dt
        self._particles = Particles(model, self.data, world.kinds, self._count, sampling)
        self.kinds, self.colors, self.bodies = (
            getattr(self._particles, name) for name in ("kinds", "colors", "bodies")
        )
        loose = np.unique(self.bodies[(self.kinds == FREE) & (self.bodies < model.nbody)])
        self.objects = [model.body(body).name or str(body) for body in loose]
        tips = [np.unique(model.geom_bodyid[geoms]) for geoms in world.fingertips()]
        tips = [own for own in tips if self._robot in (None, model.body_rootid[own[0]])]
        if self._robot is not None and not tips:
            raise InputError(
                "the hand's body is on no robot; name one that an actuator or a mocap body moves"
            )
        self._tips = tips[0] if tips else np.empty(0, int)
        ours = gripper_bodies(model, world.kinds) & np.isin(model.body_rootid, model.body_rootid[self._tips])
        self.hand = (self.kinds == DRIVEN) & np.isin(self.bodies, np.flatnonzero(ours))
        self._scratch = mujoco.MjData(model)
        self._aim: tuple[np.ndarray, Rotation] | None = None
        return self.positions()

    def positions(self) -> np.ndarray:
        """(N, 3) now."""
        return self._particles.positions(self.data)

    def rows(self, name: str) -> np.ndarray:
        """(N,) whether a particle is on the body of that name."""
        return self.bodies == self._body(name)

    def step(self, controls: ArrayLike | None = None) -> np.ndarray:
        """Advance by a frame under the actuators' controls, by default the last, and return `positions()`."""
        if controls is not None:
            self.data.ctrl[:] = _numbers("controls", controls, len(self.data.ctrl))
        self._world.coast()
        self._aim = None
        return self.positions()

    def move(self, shift: ArrayLike) -> np.ndarray:
        """Shift the hand in a frame, turning it as little as its joints allow, and return `positions()`.

        An arm stops at the edge of its reach.
        """
        shift = _numbers("shift", shift, 3)
        if not len(self._tips):
            raise InputError("the scene has no robot; add actuators, or a mocap body")
        world = self._world
        targets, mocap = world.servos.targets, self.data.mocap_pos.copy()
        if (handle := world.handles[self._tips[0]]) >= 0:
            mocap[handle] += shift
        else:
            if self._aim is None:
                targets = self.data.qpos[world.servos.addresses]
                self._aim = self._posed(targets)
            places, turns = self._aim
            allowed = max(SHORT, self._shortfall(targets, places))
            for share in (1, 0.5, 0.25):
                angles = self._reaching(targets, places + share * shift, turns)
                if self._shortfall(angles, places + share * shift) <= allowed:
                    targets = angles
                    self._aim = places + share * shift, turns
                    break
        world.advance(targets, mocap)
        return self.positions()

    def _posed(self, angles: np.ndarray) -> tuple[np.ndarray, Rotation]:
        """The fingertips' places and turns with the joints at those angles."""
        scratch = self._scratch
        scratch.qpos[:] = self.data.qpos
        scratch.qpos[self._world.servos.addresses] = angles
        mujoco.mj_kinematics(self.model, scratch)
        mujoco.mj_comPos(self.model, scratch)
        return scratch.xipos[self._tips], Rotation.from_matrix(scratch.xmat[self._tips].reshape(-1, 3, 3))

    def _shortfall(self, angles: np.ndarray, places: np.ndarray) -> float:
        return float(np.linalg.norm((places - self._posed(angles)[0]).mean(0)))

    def _reaching(self, angles: np.ndarray, places: np.ndarray, turns: Rotation) -> np.ndarray:
        """Damped least squares."""
        servos = self._world.servos
        weights = np.array([1, LEVER])[:, None]
        for _ in range(ITERATIONS):
            here, turned = self._posed(angles)
            misses = np.stack([places - here, (turns * turned.inv()).as_rotvec()], 1) * weights
            jacobians = np.zeros((len(self._tips), 2, 3, self.model.nv))
            for body, own in zip(self._tips, jacobians, strict=True):
                mujoco.mj_jacBodyCom(self.model, self._scratch, *own, body)
            arm = (jacobians * weights[..., None]).reshape(misses.size, -1)[:, servos.dofs]
            damping = DAMPING + np.square(misses[:, 0]).sum()  # which calms an arm that cannot get there
            change = arm.T @ np.linalg.solve(arm @ arm.T + damping * np.eye(len(arm)), misses.ravel())
            angles = servos.limited(angles + change, 0.5)
        return angles

    def _body(self, name: str) -> int:
        names = [self.model.body(body).name or str(body) for body in range(self.model.nbody)]
        if name not in names:
            raise InputError(f"the scene has no body {name!r}; choose among {', '.join(names[1:])}")
        return names.index(name)


def _numbers(name: str, values: ArrayLike, count: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (count,) or array.dtype.kind not in "fiu" or not np.isfinite(array).all():
        raise InputError(f"{name} must be {count} finite numbers, not {array.shape}")
    return array
