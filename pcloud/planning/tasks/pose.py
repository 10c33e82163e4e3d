"""Push an object to a place and a heading, on the tabletop or in a user's scene."""

from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from pcloud.dynamics.poses import pose_errors
from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE, SPLITS, STATIC
from pcloud.planning.contacts import Contacts, Pusher
from pcloud.planning.costs import GoalPose
from pcloud.planning.environments import PARKED
from pcloud.planning.tasks.scripts import toward_pose
from pcloud.planning.tasks.trial import Figures, Trial
from pcloud.sim import Scene, Tabletop
from pcloud.sim.demonstrations import EDGE, TOUCH
from pcloud.sim.objects import lay_out

SHAPES = ("block", "slab", "tee")  # the others have no heading, or topple
DISTANCES = (0.08, 0.12)
TURNS = (np.pi / 4, 3 * np.pi / 4)
TOLERANCE, DEGREES = 0.015, 10.0
TURNING = 2.5  # a heading's weight, at which both tolerances cost about the same on a small object
ARRIVED = 0.7  # of both
ROOM = 0.05  # around the object's lane, for the fingers
PARTICLES = 4096
TRIES = 200


class PoseTrial(Trial):
    """The goal is `target`, which has a place for each of the object's particles."""

    contacts = Contacts(clearance=0.012, speeds=(0.004, 0.016), standoff=0.006)
    speed = 0.035
    touching = 0.006
    search: ClassVar = {"horizon": 6, "candidates": 32, "reach": 0.06}
    titles: ClassVar = {"distances": "distance: {:.3f} m", "degrees": "angle: {:.0f}°"}

    def __init__(
        self, world: Any, hand: np.ndarray, chosen: np.ndarray, shift: np.ndarray, turn: float
    ) -> None:
        self.world = world
        self.kinds, self.colors, self.bodies, self.dt = world.kinds, world.colors, world.bodies, world.dt
        self.seen = hand | (self.kinds != DRIVEN)
        self.chosen = chosen
        points = self.positions().astype(np.float64)
        middle = points[chosen].mean(0)
        points[chosen] = Rotation.from_euler("z", turn).apply(points[chosen] - middle) + middle + [*shift, 0]
        self.target = points[chosen]
        self.goal = np.column_stack([self.target[:, :2], np.full(chosen.sum(), self.target[:, 2].min())])
        self.cost = GoalPose(points[self.seen], TURNING)

    def positions(self) -> np.ndarray:
        return self.world.positions()

    def figures(self) -> Figures:
        distance, degrees = map(float, pose_errors(self.positions()[self.chosen], self.target))
        return {
            "distances": distance,
            "degrees": degrees,
            "success": distance <= TOLERANCE and degrees <= DEGREES,
        }

    def arrived(self) -> bool:
        figures = self.figures()
        return figures["distances"] <= ARRIVED * TOLERANCE and figures["degrees"] <= ARRIVED * DEGREES

    def script(self, pusher: Pusher) -> np.ndarray:
        points = self.positions()[self.chosen]
        return toward_pose(pusher, points, self.target, self.contacts.speeds[1], self.contacts.gap, TURNING)


class TabletopPose(PoseTrial):
    """A layout that no recorded episode has, without the objects that would stand in the way."""

    def __init__(self, seed: int, number: int) -> None:
        for attempt in count():
            key = [number, len(SPLITS) + 1, seed, attempt]
            random = np.random.default_rng(key)
            objects, rope = lay_out(random)
            if not (suitable := [obj for obj in objects if obj.shape in SHAPES]):
                continue
            own = suitable[-1]
            shift, turn = _goal(random)
            lane, width = own.place + np.linspace(0, 1, 8)[:, None] * shift, own.radius + ROOM
            if cdist(lane, rope.nodes).min() > width + rope.radius and (np.abs(lane) + width < EDGE).all():
                break
        clear = [obj for obj in objects if obj is own or cdist(lane, [obj.place]).min() > width + obj.radius]
        world = Tabletop(PARTICLES, key, layout=(clear, rope))
        self._arm = int(lane[:, 0].mean() > 0)
        command = PARKED.copy()
        command[self._arm, :3] = *(own.place + _direction(random) * (own.radius + ROOM / 2)), TOUCH
        world.place(command)
        side = ("left", "right")[self._arm]
        fingers = [world.model.body(f"{side}/finger_{end}").id for end in "ab"]
        chosen = world.bodies == world.model.body(own.name).id
        super().__init__(world, np.isin(world.bodies, fingers), chosen, shift, turn)

    def step(self, action: np.ndarray) -> None:
        command = self.world.command.copy()
        command[self._arm, :3] += action
        self.world.step(command)


class ScenePose(PoseTrial):
    """A user's scene, whose loose objects take turns. The hand first comes down beside the object."""

    def __init__(self, seed: int, number: int, path: Path, name: str | None, hand: str | None) -> None:
        world = Scene(path, PARTICLES, [number, len(SPLITS), seed], hand=hand)
        if not world.objects or not world.hand.any():
            raise InputError(f"{path}: a trial needs a loose body, and a robot or a mocap body to push it")
        if name not in (None, *world.objects):
            raise InputError(f"{path}: {name!r} is no loose body; choose among {', '.join(world.objects)}")
        name = name or world.objects[number % len(world.objects)]
        chosen = world.rows(name)
        self._come_down(world, chosen)
        points = world.positions()
        low = points[:, 2] < points[chosen, 2].min() + self.contacts.gap
        floor = KDTree(points[low & (world.kinds == STATIC), :2])
        others = KDTree(points[~chosen & ((world.kinds == FREE) | (~low & (world.kinds == STATIC))), :2])
        middle = points[chosen, :2].mean(0)
        radius = np.linalg.norm(points[chosen, :2] - middle, axis=1).max()
        pitch = np.median(floor.query(floor.data, [4])[0]) if floor.n else 0
        random = np.random.default_rng([number, seed])
        for _ in range(TRIES):
            shift, turn = _goal(random)
            if others.query(middle + shift)[0] > radius and floor.query(middle + shift)[0] < pitch:
                super().__init__(world, world.hand, chosen, shift, turn)
                return
        raise InputError(
            f"{path}: {name} has no free floor 8 to 12 cm away; make room, or name another object"
        )

    def step(self, action: np.ndarray) -> None:
        self.world.move(action)

    def recover(self) -> np.ndarray:
        points = self.positions()
        return _descent(points[self.world.hand], points[self.chosen]).clip(-self.speed, self.speed)[None]

    def _come_down(self, world: Scene, chosen: np.ndarray) -> None:
        points = world.positions()
        hand, obj = points[world.hand], points[chosen]
        tip = hand[hand[:, 2] < hand[:, 2].min() + np.ptp(obj[:, 2]), :2]
        apart = tip.mean(0) - obj[:, :2].mean(0) + 1e-6
        room = (
            sum(np.linalg.norm(np.ptp(part, axis=0)) / 2 for part in (tip, obj[:, :2]))
            + self.contacts.clearance
        )
        aside = apart * max(room / np.linalg.norm(apart) - 1, 0)
        for leg in (np.r_[aside, 0], _descent(hand, obj)):
            frames = int(np.linalg.norm(leg) / self.speed) + 1
            for shift in [leg / frames] * frames + [0 * leg] * 2:
                world.move(shift)


def _descent(hand: np.ndarray, obj: np.ndarray) -> np.ndarray:
    """To just above the object's foot, and no higher than a third of it."""
    return np.array([0, 0, obj[:, 2].min() + min(TOUCH, np.ptp(obj[:, 2]) / 3) - hand[:, 2].min()])


def _direction(random: np.random.Generator) -> np.ndarray:
    angle = random.uniform(-np.pi, np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


def _goal(random: np.random.Generator) -> tuple[np.ndarray, float]:
    return _direction(random) * random.uniform(*DISTANCES), random.choice([-1, 1]) * random.uniform(*TURNS)
