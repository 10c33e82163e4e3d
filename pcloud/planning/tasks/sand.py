"""Push scattered heaps of sand into a circle with a blade."""

from typing import ClassVar

import numpy as np

from pcloud.io.episodes import FREE
from pcloud.planning.contacts import Contacts, Pusher
from pcloud.planning.costs import Chamfer
from pcloud.planning.tasks.scripts import push
from pcloud.planning.tasks.trial import Figures, Trial
from pcloud.sim.materials.properties import SPACING
from pcloud.sim.materials.sandbox import BLADE, HALF, Sandbox

RADIUS = 0.1  # of the circle, whose middle is the origin
INSIDE = 0.02  # the planner and the script both aim this far inside it, since sand slumps
GRAINS = 300
HEAPS = 3
AWAY = (0.13, 0.18)  # of a heap's middle
ENOUGH, ARRIVED = 0.85, 0.98  # shares of the grains in the circle


class SandTrial(Trial):
    """Heaps of random sizes lie around the circle, and the blade starts in it."""

    contacts = Contacts(0.012, (0.007, 0.011), 0.009, ([-HALF] * 2, [HALF] * 2), lift=0.1, turn=0.2)
    speed = 0.02
    touching = 0.006
    search: ClassVar = {"horizon": 14, "candidates": 24, "reach": 0.02}
    titles: ClassVar = {"inside": "sand in the circle: {:.0%}"}

    def __init__(self, seed: int, number: int) -> None:
        random = np.random.default_rng([number, seed])
        bearings = random.uniform(0, 2 * np.pi) + np.cumsum(random.uniform(0.9, 2.1, HEAPS))
        middles = random.uniform(*AWAY, (HEAPS, 1)) * np.column_stack([np.cos(bearings), np.sin(bearings)])
        lattice = (
            np.mgrid[-HALF:HALF:SPACING, -HALF:HALF:SPACING, SPACING / 2 : 0.06 : SPACING].reshape(3, -1).T
        )
        lattice += SPACING * random.uniform(-0.25, 0.25, lattice.shape)
        cones = np.linalg.norm(lattice[:, None, :2] - middles, axis=2) + 1.7 * lattice[:, 2:]
        order = (cones * random.uniform(0.85, 1.15, HEAPS)).min(1).argsort()
        self.world = world = Sandbox(lattice[order[:GRAINS]], np.zeros(2))
        self.kinds, self.colors, self.bodies, self.dt = world.kinds, world.colors, world.kinds, world.dt
        self.seen = np.ones(len(self.kinds), bool)
        self.chosen = self.kinds == FREE
        self.cost = Chamfer(lattice[np.linalg.norm(lattice[:, :2], axis=1) < RADIUS - INSIDE], cover=0)
        angles = np.linspace(0, 2 * np.pi, 120)
        self.goal = RADIUS * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        self._bearing = 0.0

    def positions(self) -> np.ndarray:
        return self.world.positions()

    def step(self, action: np.ndarray) -> None:
        self.world.step(action)

    def figures(self) -> Figures:
        inside = float((np.abs(self._grains()) <= RADIUS).mean())
        return {"inside": inside, "success": inside >= ENOUGH}

    def arrived(self) -> bool:
        return self.figures()["inside"] >= ARRIVED

    def script(self, pusher: Pusher) -> np.ndarray:
        """Go round and round, and sweep the sand of each bearing that has any to the circle."""
        for _ in range(100):
            self._bearing += BLADE[1] / RADIUS
            outwards = np.exp(1j * self._bearing)
            along = self._grains() / outwards
            ahead = along.real[(np.abs(along.imag) < BLADE[1]) & (along.real > RADIUS)]
            if len(ahead) > 0.02 * GRAINS:
                way = (RADIUS - INSIDE - ahead.max()) * outwards
                return push(pusher, ahead.max() * outwards, way, self.contacts.speeds[1], self.contacts.gap)
        return np.zeros((0, pusher.actions))

    def _grains(self) -> np.ndarray:
        return self.positions()[self.chosen, :2] @ [1, 1j]
