"""A robot's description and joint angles, as driven particles."""

import os
import warnings
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from pcloud.errors import InputError, check_choice
from pcloud.io.episodes import DRIVEN, FREE
from pcloud.io.paths import expanded
from pcloud.sim.engine import load_model, mujoco
from pcloud.sim.particles import Particles, Patch, dense_patches
from pcloud.sim.roles import body_kinds
from pcloud.sim.urdf import read_links

SIMPLE_JOINTS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
NO_PARTICLES = -1
SKIN = 0.003  # between the points that stand for its whole surface


class Robot:
    """`particles` fixed points on the moving links of an MJCF or URDF robot, four fifths on its last two.

    `joints` names its hinges and slides in the file's order; `colors` is (particles, 3). In a whole scene,
    the robot is what the actuators drive.

    Raises:
        InputError: the file cannot be loaded, or has no such joints.
    """

    def __init__(self, path: str | os.PathLike[str], particles: int = 2048, *, seed: int = 0) -> None:
        self._model = model = load_model(path)
        self._data = mujoco.MjData(model)
        mujoco.mj_forward(model, self._data)
        kinds = body_kinds(model)
        moving = kinds == (DRIVEN if (kinds == DRIVEN).any() else FREE)  # URDF has no actuators
        joints = np.flatnonzero(np.isin(model.jnt_type, SIMPLE_JOINTS) & moving[model.jnt_bodyid])
        if not len(joints):
            raise InputError(f"{path}: it has no hinge or slide joints; name a robot's file")
        self.joints = [model.joint(joint).name or f"joint{joint}" for joint in joints]
        self._addresses = model.jnt_qposadr[joints]
        self._kinds = np.where(moving, DRIVEN, kinds)
        kinds = np.where(moving, DRIVEN, NO_PARTICLES)
        rng = np.random.default_rng(seed)
        self._particles = Particles(model, self._data, kinds, particles, rng, flexes=False)
        self.colors = self._particles.colors
        self._path = expanded(path)

    @property
    def base(self) -> str:
        """The frame that the points are in: a URDF's root link, or `world`."""
        return read_links(self._path).root

    def logged(self, angles: Mapping[str, np.ndarray]) -> np.ndarray:
        """(T, joints) for `positions`, from a log's (T,) angles by name, which may be of other joints too.

        A joint that the log lacks follows the one that it mimics. Without one it stays, with a warning.
        """
        own = {name: np.asarray(angles[name], float) for name in self.joints if name in angles}
        if not own:
            raise InputError(
                f"the log's joints ({', '.join(angles) or 'none'}) are not the robot's "
                f"({', '.join(self.joints)}); name the description that it was recorded with"
            )
        mimics = read_links(self._path).mimics
        for name, mimic in [*mimics.items()] * len(mimics):  # a leader may itself mimic
            if name not in own and mimic.leader in own:
                own[name] = mimic.multiplier * own[mimic.leader] + mimic.offset
        if missing := [name for name in self.joints if name not in own]:
            warnings.warn(
                f"the log lacks {', '.join(missing)}, so that stays at its reference pose", stacklevel=2
            )
        return self._in_order(own)

    def _in_order(self, angles: Mapping[str, ArrayLike]) -> np.ndarray:
        rest = zip(self.joints, self._model.qpos0[self._addresses], strict=True)
        return np.stack(np.broadcast_arrays(*(angles.get(name, usual) for name, usual in rest)), axis=-1)

    def positions(self, angles: ArrayLike | Mapping[str, ArrayLike]) -> np.ndarray:
        """(..., particles, 3) for angles of shape (..., joints), in radians, or metres for slides.

        Angles may also be given by name; joints left out keep the file's reference pose.
        """
        if isinstance(angles, Mapping):
            for name in angles:
                check_choice("a joint", name, self.joints)
            if len({np.shape(values) for values in angles.values()} - {()}) > 1:
                raise InputError("the joints' angles differ in shape; give each joint one value per pose")
            angles = self._in_order(angles)
        poses = np.asarray(angles, float)
        if poses.shape[-1:] != (len(self.joints),) or not np.isfinite(poses).all():
            raise InputError(
                f"angles are {poses.shape}; give a finite one for each of {', '.join(self.joints)}"
            )
        found = np.empty((*poses.shape[:-1], len(self.colors), 3), np.float32)
        for place in np.ndindex(poses.shape[:-1]):
            self._data.qpos[self._addresses] = poses[place]
            mujoco.mj_kinematics(self._model, self._data)
            found[place] = self._particles.positions(self._data)
        return found

    def covers(
        self, points: ArrayLike, angles: ArrayLike | Mapping[str, ArrayLike], margin: float = 0.007
    ) -> np.ndarray:
        """(n,) whether a point lies within `margin` of the robot in one pose, its fixed parts included."""
        if self.positions(angles).ndim != 2:
            raise InputError(f"angles must be of one pose: one for each of {', '.join(self.joints)}")
        surface = np.concatenate([patch.positions(self._data) for patch in self._skin])
        tree = KDTree(surface, balanced_tree=False, compact_nodes=False)
        return np.isfinite(tree.query(points, distance_upper_bound=margin)[0])

    @cached_property
    def _skin(self) -> list[Patch]:
        return dense_patches(self._model, self._kinds, SKIN)
