"""Which bodies of a model are scenery, robots, grippers and loose objects."""

import numpy as np

from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.sim.engine import mujoco


def body_kinds(model: mujoco.MjModel) -> np.ndarray:
    """A kind for each body. A jointed tree is driven if an actuator or a mocap body acts on any of it."""
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    mocap = model.body_mocapid[model.body_rootid] >= 0
    trees = list(model.body_treeid[mocap_handles(model) >= 0])
    for start, count in zip(data.moment_rowadr, data.moment_rownnz, strict=True):
        trees += list(model.dof_treeid[data.moment_colind[start : start + count]])
    kinds = np.where(model.body_treeid < 0, STATIC, np.where(np.isin(model.body_treeid, trees), DRIVEN, FREE))
    return np.where(mocap, DRIVEN, kinds)


def mocap_handles(model: mujoco.MjModel) -> np.ndarray:
    """For each body, the id of the mocap body that carries it or is welded to its tree, or else -1."""
    carried = model.body_mocapid[model.body_rootid]
    handles = carried.copy()
    ties = [int(mujoco.mjtEq.mjEQ_WELD), int(mujoco.mjtEq.mjEQ_CONNECT)]
    for tie in np.flatnonzero(np.isin(model.eq_type, ties)):
        ends = np.array([model.eq_obj1id[tie], model.eq_obj2id[tie]])
        ends = model.site_bodyid[ends] if model.eq_objtype[tie] == int(mujoco.mjtObj.mjOBJ_SITE) else ends
        for handle, held in (ends, ends[::-1]):
            if carried[handle] >= 0 and model.body_treeid[held] >= 0:
                handles[model.body_treeid == model.body_treeid[held]] = carried[handle]
    return handles


def joints_beyond(model: mujoco.MjModel) -> np.ndarray:
    """For each body, the most jointed bodies on a path to a tip: 0 for a finger and 1 for a palm."""
    beyond = np.zeros(model.nbody, int)
    for body in range(model.nbody - 1, 0, -1):
        parent = model.body_parentid[body]
        beyond[parent] = max(beyond[parent], beyond[body] + (model.body_jntnum[body] > 0))
    return beyond[model.body_weldid]


def gripper_bodies(model: mujoco.MjModel, kinds: np.ndarray) -> np.ndarray:
    """Which bodies are a robot's last two links."""
    return (kinds == DRIVEN) & (joints_beyond(model) <= 1)
