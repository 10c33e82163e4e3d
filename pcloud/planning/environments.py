"""A task on the tabletop: push one object to a goal."""

from itertools import count

import numpy as np
from scipy.spatial.distance import cdist

from pcloud.errors import check_count
from pcloud.io.episodes import SPLITS
from pcloud.sim.demonstrations import EDGE, FINGER, TOUCH
from pcloud.sim.objects import LOW, SceneObject
from pcloud.sim.tabletop import HOME, Tabletop

DISTANCES = (0.10, 0.15)  # from the object to its goal
TOLERANCE = 0.03
ASIDE = np.pi / 3  # the least angle between the gripper's start and straight behind the object
PARKED = HOME * [1.85, 1, 1, 1, 1]
TRIES = 200


class PushingTrial:
    """A layout that no recorded episode has, a low object in it, and a goal with a clear lane to it.

    An action shifts one gripper's closed fingertips over the table by (x, y). The other arm is parked.

    Attributes:
        world: the scene.
        object: what is to be pushed, as it stands at the start.
        color: (3,) its colour.
        goal: (2,) where its centre of mass should end.
    """

    def __init__(self, seed: int, number: int, particles: int = 4096) -> None:
        check_count("seed", seed, 0)
        for attempt in count():
            key = [number, len(SPLITS), seed, attempt]  # episodes have their split's number second
            self.world = Tabletop(particles, key)
            if self._set_task(np.random.default_rng(key)):
                break

    def centre(self) -> np.ndarray:
        """(2,) the object's true centre of mass."""
        return self.world.data.body(self.obj.name).xipos[:2].copy()

    def distance(self) -> float:
        """From there to the goal."""
        return float(np.linalg.norm(self.centre() - self.goal))

    def step(self, action: np.ndarray) -> np.ndarray:
        """Take one (2,) action, and return the particles' positions."""
        return self.world.step(self._commands(action))

    def script(self, driven: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Where (B, T, 2) actions would put the driven particles, by the arms' kinematics alone."""
        return self.world.driven(self._commands(actions.cumsum(1)))

    def _commands(self, shifts: np.ndarray) -> np.ndarray:
        commands = np.tile(self.world.command, (*shifts.shape[:-1], 1, 1))
        commands[..., self._arm, :2] += shifts
        return commands

    def _set_task(self, rng: np.random.Generator) -> bool:
        low = [obj for obj in self.world.objects if obj.shape in LOW]
        self.obj = obj = low[rng.integers(len(low))]
        centre = self.centre()
        circle = obj.radius + FINGER
        for _ in range(TRIES):
            heading = rng.uniform(-np.pi, np.pi)
            aside = rng.uniform(ASIDE, 2 * np.pi - ASIDE)
            ahead, bearing = (np.array([np.cos(a), np.sin(a)]) for a in (heading, heading + np.pi + aside))
            self.goal = centre + ahead * rng.uniform(*DISTANCES)
            start = obj.place + bearing * (circle + rng.uniform(0.01, 0.03))
            lane = np.linspace([*centre, obj.radius], [*self.goal, obj.radius], 8)
            if self._clear(np.vstack([lane, [*start, FINGER], [*(centre - ahead * circle), FINGER]]), obj):
                self._arm = int(centre[0] + self.goal[0] > 0)
                command = PARKED.copy()
                command[self._arm, :3] = *start, TOUCH
                self.world.place(command)
                self.color = self.world.model.geom_rgba[self.world.model.body(obj.name).geomadr[0], :3]
                return True
        return False

    def _clear(self, discs: np.ndarray, own: SceneObject) -> bool:
        """Whether discs of x, y and radius lie on the table and touch nothing else."""
        others = [[*node, 2 * self.world.rope.radius] for node in self.world.rope.nodes]
        taken = np.array(others + [[*obj.place, obj.radius] for obj in self.world.objects if obj is not own])
        apart = cdist(discs[:, :2], taken[:, :2]) > discs[:, 2:] + taken[:, 2]
        return bool(apart.all() and (np.abs(discs[:, :2]) + discs[:, 2:] < EDGE).all())
