"""MuJoCo on the real tosses, with its friction and contact tuned on training tosses, beside `cube`.

Both start from the third frame and the data's own velocities. Figures are means of each toss's mean error.
"""

import argparse
from collections.abc import Callable

import mujoco
import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

import pcloud
from pcloud.core import Source
from pcloud.dynamics.datasets.tosses import CORNERS, GIVEN, RATE, WIDTH
from pcloud.dynamics.poses import pose_errors

SUBSTEPS = 4
SCENE = f"""
<mujoco><option timestep="{1 / RATE / SUBSTEPS}" cone="elliptic"/><worldbody>
  <geom type="plane" size="1 1 1" pos="0 0 -0.0012"/>
  <body><freejoint/><geom type="box" size="{WIDTH / 2} {WIDTH / 2} {WIDTH / 2}"/>
    <inertial pos="0 0 0" mass="0.37" diaginertia="0.00081 0.00081 0.00081"/></body>
</worldbody></mujoco>"""


def simulated(history: np.ndarray, steps: int, friction: float, time: float, damping: float) -> np.ndarray:
    model = mujoco.MjModel.from_xml_string(SCENE)
    model.geom_friction[:, 0], model.geom_solref[:] = friction, (time, damping)
    data = mujoco.MjData(model)
    places = history[-2:, :8].mean(1)
    before, now = (Rotation.align_vectors(own - own.mean(0), CORNERS)[0] for own in history[-2:, :8])
    data.qpos[:] = *places[1], *now.as_quat(scalar_first=True)
    data.qvel[:] = RATE * np.r_[places[1] - places[0], (before.inv() * now).as_rotvec()]
    poses = np.empty((steps, 7))
    for pose in poses:
        mujoco.mj_step(model, data, SUBSTEPS)
        pose[:] = data.qpos
    return CORNERS @ Rotation.from_quat(poses[:, 3:], scalar_first=True).as_matrix().mT + poses[:, None, :3]


def errors(predict: Callable[[np.ndarray, int], np.ndarray], tosses: list[pcloud.Episode]) -> np.ndarray:
    """In percent of the width, and in degrees."""
    found = [
        np.mean(pose_errors(predict(own.positions[:GIVEN], len(own) - GIVEN), own.positions[GIVEN:, :8]), 1)
        for own in tosses
    ]
    return np.mean(found, 0) * [100 / WIDTH, 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="cube")
    parser.add_argument("--data.root", dest="root", default="datasets/cube_toss")
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    train, tosses = (
        list(Source("cube_toss", options.root).open(split)) for split in ("train", options.split)
    )
    tuned = np.exp(
        minimize(
            lambda logs: errors(lambda *toss: simulated(*toss, *np.exp(logs)), train[::4]).sum(),
            np.log([0.2, 0.02, 0.7]),
            method="Nelder-Mead",
            options={"maxfev": 80},
        ).x
    )
    model = pcloud.load(options.model)
    methods = {
        options.model: lambda history, steps: model.rollout(history, train[0].kinds, [[]] * steps)[:, :8],
        f"MuJoCo, tuned to {tuned.round(3)}": lambda *toss: simulated(*toss, *tuned),
        "nothing moves": lambda history, steps: history[-1, :8],
    }
    print("| | position, % of the width | rotation, degrees |\n|---|---|---|")
    for title, predict in methods.items():
        print(f"| {title} | {' | '.join(f'{error:.1f}' for error in errors(predict, tosses))} |")


if __name__ == "__main__":
    main()
