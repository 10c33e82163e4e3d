"""Make any model's actuators follow joint targets."""

import numpy as np

from pcloud.sim.engine import mujoco
from pcloud.sim.robot import SIMPLE_JOINTS

BANDWIDTH = 30  # radians a second, of the controller that stands in for a missing position servo


class Servos:
    """Actuators on one hinge or slide follow `targets`. Others swing slowly through their control range."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, rng: np.random.Generator) -> None:
        self._model = model
        self._data = data
        on_joints = np.flatnonzero(model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT))
        simple = np.isin(model.jnt_type[model.actuator_trnid[on_joints, 0]], SIMPLE_JOINTS)
        own = on_joints[simple & (model.actuator_gainprm[on_joints, 0] != 0)]
        joints = model.actuator_trnid[own, 0]
        self.dofs, self.addresses = model.jnt_dofadr[joints], model.jnt_qposadr[joints]
        self._controls = model.actuator_ctrladr[own]
        self._gain, self._gear = model.actuator_gainprm[own, 0], model.actuator_gear[own, 0]
        affine = model.actuator_biastype[own] == int(mujoco.mjtBias.mjBIAS_AFFINE)
        self._bias = (model.actuator_biasprm[own, :3] * affine[:, None]).T
        self._range = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], [-np.inf, np.inf]).T
        self._others = np.setdiff1d(np.flatnonzero(model.actuator_ctrllimited), self._controls)
        self._rest = data.ctrl[self._others]
        self._rates = rng.uniform(0.5, 1.5, len(self._others))
        self._far = rng.uniform(*model.actuator_ctrlrange[self._others].T)
        self.targets = data.qpos[self.addresses]

    def limited(self, targets: np.ndarray, slack: float) -> np.ndarray:
        """Within the joints' ranges, and within `slack` of where they are, lest a blocked arm wind up."""
        angles = self._data.qpos[self.addresses]
        return np.clip(np.clip(targets, angles - slack, angles + slack), *self._range)

    def drive(self, targets: np.ndarray) -> None:
        """Set the controls for one step of the physics."""
        data = self._data
        offset, stiffness, damping = self._bias
        self.targets = targets
        error = targets - data.qpos[self.addresses]
        speed = data.qvel[self.dofs]
        rate = min(BANDWIDTH, 0.2 / self._model.opt.timestep)
        torque = (rate**2 * error - 2 * rate * speed) / self._model.dof_invweight0[self.dofs]
        torque += data.qfrc_bias[self.dofs] - data.qfrc_gravcomp[self.dofs]
        wanted = np.where(
            stiffness < 0,
            -stiffness * self._gear * targets,
            torque / self._gear - damping * self._gear * speed,
        )
        data.ctrl[self._controls] = (wanted - offset) / self._gain
        swing = (1 - np.cos(self._rates * data.time)) / 2
        data.ctrl[self._others] = self._rest + swing * (self._far - self._rest)
