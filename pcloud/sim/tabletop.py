"""The built-in scene, stepped a frame at a time by commands to its two grippers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE
from pcloud.sim.engine import FRAME_TIME, SCENES, check_stable, mujoco
from pcloud.sim.objects import Rope, SceneObject, furnish, lay_out
from pcloud.sim.particles import Particles
from pcloud.sim.roles import body_kinds
from pcloud.sim.textures import Textures
from pcloud.sim.variety import rearranged, vary_physics

# A command has a row for each arm, left then right: the fingertips' x, y and z, their yaw, their opening.
HOME = np.array([[-0.2, 0, 0.16, 0, 0], [0.2, 0, 0.16, 0, 0]])
LOWEST = np.array([-0.38, -0.28, 0.003, -np.inf, 0])
HIGHEST = np.array([0.38, 0.28, 0.25, np.inf, 0.09])
STRIDE = np.array([0.04, 0.04, 0.04, 0.4, 0.03])  # the most that one frame can change
ELBOWS = np.array([1, -1])  # both point outwards
SETTLING_FRAMES = 4


class Tabletop:
    """Two arms over a table with objects and a rope, seen as particles. Lengths are in metres, with z up.

    After `reset`, `kinds`, `colors` and `bodies` describe the particles, `objects` and `rope` the layout,
    and `command` the grippers. `model` and `data` are MuJoCo's. A `varied` scene has objects that touch
    or are stacked, `textures`, and other fingers, frictions and masses. A `layout`
    takes the random one's place.
    """

    dt = FRAME_TIME

    def __init__(
        self,
        particles: int = 32768,
        seed: int | Sequence[int] = 0,
        *,
        varied: bool = False,
        layout: tuple[list[SceneObject], Rope] | None = None,
    ) -> None:
        self._count = particles
        self._varied = varied
        self._layout = layout
        self.reset(seed)

    def reset(self, seed: int | Sequence[int]) -> np.ndarray:
        """Lay out a new scene, which the number of particles does not affect, and return `positions()`."""
        layout, sampling, variety = np.random.default_rng(seed).spawn(3)
        spec = mujoco.MjSpec.from_file(str(SCENES / "tabletop.xml"))
        self.objects, self.rope = self._layout or lay_out(layout)
        if self._varied:
            self.objects = rearranged(self.objects, self.rope, variety)
        furnish(spec, self.objects, self.rope)
        if self._varied:
            vary_physics(spec, variety)
        self.things = self.objects  # its released name
        self.model = model = spec.compile()
        self.data, self._preview = mujoco.MjData(model), mujoco.MjData(model)
        self._addresses = model.jnt_qposadr[model.actuator_trnid[:, 0]]
        self._bases = np.array([model.body(f"{side}/base").pos[:2] for side in ("left", "right")])
        self._link = model.body("left/forearm").pos[0]
        self.place(HOME)
        for _ in range(SETTLING_FRAMES):
            self._advance(HOME)
        kinds = body_kinds(model)
        loose = np.flatnonzero(kinds[model.geom_bodyid] == FREE)
        self.textures = Textures(model, loose, variety) if self._varied else None
        self._particles = Particles(model, self.data, kinds, self._count, sampling, textures=self.textures)
        self.kinds = self._particles.kinds
        self.colors = self._particles.colors
        self.bodies = self._particles.bodies
        return self.positions()

    def positions(self) -> np.ndarray:
        """(N, 3) now."""
        return self._particles.positions(self.data)

    def step(self, command: ArrayLike) -> np.ndarray:
        """Move for one frame towards a (2, 5) command, cut to the arms' reach and speed; see `HOME`."""
        self._advance(self._limited(_checked(command), self.command))
        return self.positions()

    def place(self, command: ArrayLike) -> None:
        """Put the grippers somewhere at once, to start from there. The place must be free."""
        self.command = self._reachable(_checked(command))
        self.data.qpos[self._addresses] = self.data.ctrl[:] = self._joints(self.command)
        self.data.qvel[self.model.jnt_dofadr[self.model.actuator_trnid[:, 0]]] = 0
        mujoco.mj_forward(self.model, self.data)

    def hold(self, name: str, height: float, tilt: ArrayLike = (0, 0, 0)) -> None:
        """Raise an object by that much, turn it by a rotation vector, and let it hang until `release`."""
        body = self.model.body(name)
        pose = self.data.joint(body.jntadr[0])
        pose.qpos[2] += height
        pose.qvel[:] = 0
        mujoco.mju_quatIntegrate(pose.qpos[3:], np.asarray(tilt, float), 1)
        self.data.xfrc_applied[body.id, :3] = -body.mass * self.model.opt.gravity
        mujoco.mj_forward(self.model, self.data)

    def release(self) -> None:
        """Let fall what `hold` holds."""
        self.data.xfrc_applied[:] = 0

    def driven(self, commands: ArrayLike) -> np.ndarray:
        """Where commands would put the D driven particles if nothing were in the way. Nothing is stepped.

        One (2, 5) command gives (D, 3). Scripts (..., T, 2, 5), each starting now, give (..., T, D, 3).
        """
        commands = _checked(commands, many=True)
        if commands.ndim == 2:
            return self.driven(commands[None])[0]
        found = np.empty((*commands.shape[:-2], np.count_nonzero(self.kinds == DRIVEN), 3), np.float32)
        for script in np.ndindex(commands.shape[:-3]):
            reached = self.command
            for frame, command in enumerate(commands[script]):
                reached = self._limited(command, reached)
                self._preview.qpos[self._addresses] = self._joints(reached)
                mujoco.mj_kinematics(self.model, self._preview)
                found[script][frame] = self._particles.positions(self._preview, DRIVEN)
        return found

    def _advance(self, command: np.ndarray) -> None:
        model = self.model
        data = self.data
        start = self._joints(self.command)
        end = self._joints(command)
        steps = round(self.dt / model.opt.timestep)
        # A servo trails a moving target by kv / kp seconds, so the target runs ahead by as much.
        lead = model.actuator_biasprm[:, 2] / model.actuator_biasprm[:, 1] / self.dt
        for target in start + (np.arange(steps)[:, None] / steps + lead) * (end - start):
            data.ctrl[:] = target
            mujoco.mj_step(model, data)
        check_stable(data)
        mujoco.mj_kinematics(model, data)
        self.command = command

    def _limited(self, command: np.ndarray, last: np.ndarray) -> np.ndarray:
        return self._reachable(last + np.clip(self._reachable(command) - last, -STRIDE, STRIDE))

    def _reachable(self, command: np.ndarray) -> np.ndarray:
        command = np.clip(command, LOWEST, HIGHEST)
        offsets = command[:, :2] - self._bases
        excess = np.maximum(1 - 1.9 * self._link / np.linalg.norm(offsets, axis=1, keepdims=True), 0)
        command[:, :2] -= excess * offsets
        return command

    def _joints(self, command: np.ndarray) -> np.ndarray:
        x, y = (command[:, :2] - self._bases).T
        elbow = ELBOWS * 2 * np.arccos(np.hypot(x, y) / (2 * self._link))
        shoulder = np.arctan2(y, x) - elbow / 2
        _, _, height, yaw, opening = command.T
        return np.column_stack([shoulder, elbow, height, yaw - shoulder - elbow, *[opening / 2] * 2]).ravel()


def _checked(command: ArrayLike, *, many: bool = False) -> np.ndarray:
    command = np.asarray(command, float)
    if (command.shape[-2:] if many else command.shape) != HOME.shape or not np.isfinite(command).all():
        raise InputError(
            f"the command is {command.shape}; give finite x, y, z, yaw and opening for both arms"
        )
    return command
