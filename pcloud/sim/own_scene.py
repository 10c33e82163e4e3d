"""Run a user's MJCF scene: its robots reach for its loose objects and sweep through them."""

from collections.abc import Iterator

import numpy as np

from pcloud.io.episodes import DRIVEN, FREE
from pcloud.sim.engine import FRAME_TIME, check_stable, mujoco
from pcloud.sim.roles import body_kinds, joints_beyond, mocap_handles
from pcloud.sim.servos import Servos

SETTLING_FRAMES = 8
SPEED = 0.025  # of a hand, in metres a frame
TURN = 0.15  # the most that a joint's target changes in a frame
BEFORE, BEYOND = 0.08, 0.08  # where a sweep starts and ends, in metres from its object


class OwnScene:
    """One run of a model from its first keyframe, if any, with its loose objects moved a little."""

    def __init__(self, model: mujoco.MjModel, rng: np.random.Generator) -> None:
        self.model = model
        self.data = mujoco.MjData(model)
        self.kinds = body_kinds(model)
        self._rng = rng
        self._steps = max(1, round(FRAME_TIME / model.opt.timestep))
        self.dt = round(self._steps * model.opt.timestep, 9)
        if model.nkey:
            mujoco.mj_resetDataKeyframe(model, self.data, 0)
        self._scatter()
        self.servos = Servos(model, self.data, rng)
        # Without a robot, falling into place is all that happens.
        for _ in range(SETTLING_FRAMES if (self.kinds == DRIVEN).any() else 0):
            self.advance(self.servos.targets, self.data.mocap_pos.copy())
        self.handles = mocap_handles(model)
        self._hands = [(geoms, self._goals(geoms)) for geoms in self.fingertips()]

    @property
    def action(self) -> np.ndarray:
        """The actuators' controls, then the mocap bodies' positions."""
        return np.r_[self.data.ctrl, self.data.mocap_pos.ravel()]

    def step(self) -> None:
        """Advance by one frame."""
        targets = self.servos.targets.copy()
        mocap = self.data.mocap_pos.copy()
        for geoms, goals in self._hands:
            way = next(goals) - self.data.geom_xpos[geoms].mean(0)
            way *= min(1, SPEED / (np.linalg.norm(way) + 1e-9))
            if (handle := self.handles[self.model.geom_bodyid[geoms[0]]]) >= 0:
                mocap[handle] += way
                continue
            jacobian = np.zeros((3, self.model.nv))
            for geom in geoms:
                part = np.zeros_like(jacobian)
                mujoco.mj_jacGeom(self.model, self.data, part, None, geom)
                jacobian += part / len(geoms)
            arm = jacobian[:, self.servos.dofs]
            change = arm.T @ np.linalg.solve(arm @ arm.T + 1e-3 * np.eye(3), way)
            targets += change * min(1, TURN / (np.abs(change).max(initial=0) + 1e-9))
        self.advance(self.servos.limited(targets, 2 * TURN), mocap)

    def advance(self, targets: np.ndarray, mocap: np.ndarray) -> None:
        """Take a frame, in which the joints' targets and the mocap bodies go there."""
        data = self.data
        joints = np.linspace(self.servos.targets, targets, self._steps + 1)[1:]
        handles = np.linspace(data.mocap_pos, mocap, self._steps + 1)[1:]
        for joint, handle in zip(joints, handles, strict=True):
            self.servos.drive(joint)
            data.mocap_pos[:] = handle
            mujoco.mj_step(self.model, data)
        check_stable(data)
        mujoco.mj_fwdPosition(self.model, data)

    def coast(self) -> None:
        """Take a frame under the controls as they are."""
        mujoco.mj_step(self.model, self.data, self._steps)
        check_stable(self.data)
        mujoco.mj_fwdPosition(self.model, self.data)
        self.servos.targets = self.data.qpos[self.servos.addresses]

    def _scatter(self) -> None:
        """Shift each free body by up to 3 cm, unless that drives it into something."""
        model = self.model
        data = self.data
        loose = (model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)) & (self.kinds[model.jnt_bodyid] == FREE)
        allowed = self._overlap() + 1e-4
        for address in model.jnt_qposadr[loose]:
            before = data.qpos[address : address + 2].copy()
            data.qpos[address : address + 2] += self._rng.uniform(-0.03, 0.03, 2)
            if self._overlap() > allowed:
                data.qpos[address : address + 2] = before
        mujoco.mj_forward(model, data)

    def _overlap(self) -> float:
        mujoco.mj_fwdPosition(self.model, self.data)
        return float(np.maximum(-self.data.contact.dist, 0).sum())

    def fingertips(self) -> list[np.ndarray]:
        """For each robot or mocap body, the geoms of its last links that have any."""
        bodies = self.model.geom_bodyid
        robots = self.model.body_rootid[bodies]
        beyond = joints_beyond(self.model)[bodies]
        driven = self.kinds[bodies] == DRIVEN
        members = (driven & (robots == robot) for robot in np.unique(robots[driven]))
        return [np.flatnonzero(own & (beyond == beyond[own].min())) for own in members]

    def _goals(self, geoms: np.ndarray) -> Iterator[np.ndarray]:
        """A goal for each frame. A hand leaves an object alone if another is nearer to it."""
        data = self.data
        rng = self._rng
        loose = np.flatnonzero((self.kinds == FREE) & (self.model.body_mass > 0))
        home = data.geom_xpos[geoms].mean(0)
        while True:
            stops = [home + rng.uniform(-0.08, 0.08, 3) * [1, 1, 0.3]]
            hand = data.geom_xpos[geoms].mean(0)
            if len(loose):
                obj = data.xipos[rng.choice(loose)].copy()
                distances = [np.linalg.norm(data.geom_xpos[own].mean(0) - obj) for own, _ in self._hands]
                if np.linalg.norm(hand - obj) <= min(distances) + 1e-9:
                    heading = np.arctan2(*(obj - hand)[1::-1]) + rng.uniform(-0.8, 0.8)
                    ahead = np.array([np.cos(heading), np.sin(heading), 0])
                    stops = [obj - BEFORE * ahead, obj + BEYOND * ahead, *stops]
            for stop in stops:
                yield from np.linspace(hand, stop, int(np.linalg.norm(stop - hand) / (0.8 * SPEED)) + 3)[1:]
                hand = stop
