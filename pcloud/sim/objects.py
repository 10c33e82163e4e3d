"""Random objects and a rope, laid out on the table."""

import colorsys
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from pcloud.sim.engine import mujoco

Shape = mujoco.mjtGeom
AREA = np.array([0.28, 0.19])  # half the width and depth within which objects start
GAP = 0.035  # between any two objects
LINKS = 14
LOW = ("block", "slab", "can", "puck", "ball", "tee")
ROUND = ("can", "puck", "ball", "bottle")


@dataclass(frozen=True)
class SceneObject:
    """An object as it stands at the start. Its body in the model has the same name."""

    name: str
    shape: str
    size: np.ndarray  # (3,): half its length, width and height
    place: np.ndarray  # (2,)
    yaw: float
    lift: float = 0.0  # the height of what it stands on
    group: int = 0  # the same for objects that touch
    color: tuple[float, ...] = (0.5, 0.5, 0.5, 1)

    @property
    def radius(self) -> float:
        """Of the circle around its footprint."""
        return float(self.size[0] if self.shape in ROUND else np.hypot(*self.size[:2]))


@dataclass(frozen=True)
class Rope:
    """A chain of capsules as it lies at the start."""

    nodes: np.ndarray  # (LINKS + 1, 2)
    radius: float
    color: tuple[float, ...] = (0.5, 0.5, 0.5, 1)


def lay_out(rng: np.random.Generator) -> tuple[list[SceneObject], Rope]:
    """A rope and four or five objects, of which one is tall and one fits between the fingers."""
    shapes = [rng.choice(["tower", "bottle"], p=[0.7, 0.3]), rng.choice(["block", "can"], p=[0.7, 0.3])]
    shapes += list(rng.choice(LOW, rng.integers(2, 4), replace=False))
    rope = _lay_rope(rng)
    taken = np.column_stack([rope.nodes, np.full(len(rope.nodes), rope.radius)])
    objects: list[SceneObject] = []
    for number, shape in enumerate(map(str, shapes)):
        size = _size(shape, rng)
        obj = SceneObject(f"{shape}{number}", shape, size, np.zeros(2), rng.uniform(-np.pi, np.pi))
        places = rng.uniform(-AREA, AREA, (500, 2))
        room = (cdist(places, taken[:, :2]) > taken[:, 2] + obj.radius + GAP).all(1)
        if not room.any():  # only the last objects can find the table full
            break
        obj = replace(obj, place=places[room.argmax()], group=number, color=_color(rng))
        taken = np.vstack([taken, [*obj.place, obj.radius]])
        objects.append(obj)
    return objects, replace(rope, color=_color(rng))


def furnish(spec: mujoco.MjSpec, objects: list[SceneObject], rope: Rope) -> None:
    """Add a layout to a scene."""
    for obj in objects:
        _add_object(spec, obj)
    _add_rope(spec, rope)


def _size(shape: str, rng: np.random.Generator) -> np.ndarray:
    least, most = {
        "block": ((20, 16, 16), (36, 27, 28)),
        "slab": ((35, 28, 12), (52, 42, 24)),
        "can": ((19, 19, 18), (28, 28, 30)),
        "puck": ((32, 32, 10), (46, 46, 18)),
        "ball": ((22, 22, 22), (30, 30, 30)),
        "tee": ((36, 34, 12), (48, 46, 18)),
        "tower": ((14, 20, 46), (19, 30, 58)),
        "bottle": ((16, 16, 46), (21, 21, 58)),
    }[shape]
    size = rng.uniform(least, most) / 1000
    return size[[0, 0, 0 if shape == "ball" else 2]] if shape in ROUND else size


def _color(rng: np.random.Generator) -> tuple[float, ...]:
    return (*colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.55, 0.95), rng.uniform(0.6, 0.95)), 1)


def _turned(yaw: float) -> list[float]:
    return [np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]


def _add_object(spec: mujoco.MjSpec, obj: SceneObject) -> None:
    color = obj.color
    length, width, height = obj.size
    body = spec.worldbody.add_body(name=obj.name, pos=[*obj.place, obj.lift + height], quat=_turned(obj.yaw))
    body.add_freejoint()
    if obj.shape in ROUND:
        shape = Shape.mjGEOM_SPHERE if obj.shape == "ball" else Shape.mjGEOM_CYLINDER
        body.add_geom(spec.find_default("round"), type=shape, size=[length, height, 0], rgba=color)
    elif obj.shape == "tee":
        bar = length / 3
        body.add_geom(type=Shape.mjGEOM_BOX, size=[bar, width, height], pos=[2 * bar, 0, 0], rgba=color)
        # The stem reaches a little into the bar, so that the faces between them count as hidden.
        stem = [2 * bar + 0.001, bar, height]
        body.add_geom(type=Shape.mjGEOM_BOX, size=stem, pos=[0.001 - bar, 0, 0], rgba=color)
    else:
        body.add_geom(type=Shape.mjGEOM_BOX, size=obj.size, rgba=color)


def _lay_rope(rng: np.random.Generator) -> Rope:
    link, radius = rng.uniform(0.023, 0.028), rng.uniform(0.007, 0.0095)
    while True:
        bends = rng.uniform(0.12, 0.3) * np.sin(np.linspace(0, rng.uniform(2, 8), LINKS) + rng.uniform(0, 7))
        headings = rng.uniform(-np.pi, np.pi) + np.cumsum(bends)
        steps = link * np.column_stack([np.cos(headings), np.sin(headings)])
        nodes = np.cumsum([rng.uniform(-AREA, AREA), *steps], axis=0)
        if (np.abs(nodes) < AREA + 0.02).all():
            return Rope(nodes, radius)


def _add_rope(spec: mujoco.MjSpec, rope: Rope) -> None:
    style = spec.find_default("rope")
    steps = np.diff(rope.nodes, axis=0)
    bends = np.diff(np.unwrap(np.arctan2(steps[:, 1], steps[:, 0])), prepend=0)
    link = np.linalg.norm(steps[0])
    body = spec.worldbody.add_body(name="rope", pos=[*rope.nodes[0], rope.radius], quat=_turned(bends[0]))
    body.add_freejoint()
    for number, bend in enumerate(bends):
        if number:
            body = body.add_body(pos=[link, 0, 0], quat=_turned(bend))
            body.add_joint(style, axis=[0, 1, 0])
            body.add_joint(style, axis=[0, 0, 1], ref=bend)
        body.add_geom(style, fromto=[0, 0, 0, link, 0, 0], size=[rope.radius, 0, 0], rgba=rope.color)
