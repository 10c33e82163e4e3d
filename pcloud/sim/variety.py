"""What makes a tabletop less tidy: objects that touch or are stacked, other fingers, frictions and masses."""

from dataclasses import replace

import numpy as np

from pcloud.sim.engine import mujoco
from pcloud.sim.objects import AREA, ROUND, Rope, SceneObject

TOUCHING = 0.5  # the share of the layouts in which some objects touch
STACKED = 0.3
FLAT = ("block", "slab", "puck", "can")
CONTACT = 0.0005  # the gap between objects that touch


def rearranged(objects: list[SceneObject], rope: Rope, rng: np.random.Generator) -> list[SceneObject]:
    """The layout with perhaps one object set on another, and some set against others."""
    objects = list(objects)
    bases = [obj for obj in objects[2:] if obj.shape in FLAT]
    if bases and rng.random() < STACKED:
        base = bases[rng.integers(len(bases))]
        place = base.place + rng.uniform(-0.3, 0.3, 2) * base.size[:2].min()
        objects[1] = replace(objects[1], place=place, lift=2 * base.size[2], group=base.group)
    for _ in range(rng.integers(1, 4) if rng.random() < TOUCHING else 0):
        one, other = rng.choice(len(objects), 2, replace=False)
        if sum(obj.group == objects[one].group for obj in objects) == 1 and not objects[other].lift:
            rest = [obj for obj in objects if obj is not objects[one] and obj is not objects[other]]
            tries = (_against(objects[one], objects[other], rng) for _ in range(8))
            objects[one] = next((obj for obj in tries if _has_room(obj, rest, rope)), objects[one])
    return objects


def vary_physics(spec: mujoco.MjSpec, rng: np.random.Generator) -> None:
    """Give the table, each object and each gripper other properties, and half the grippers other fingers."""
    table = rng.uniform(0.3, 0.7)
    spec.geom("table").friction[0] = table
    for body in spec.worldbody.bodies:
        geoms = body.find_all("geom")
        if body.name.endswith("/base"):
            _vary_fingers([geom for geom in geoms if "finger" in geom.parent.name], rng)
            continue
        friction, density = table * rng.uniform(0.8, 1.2), 500 * np.exp(rng.uniform(-1, 1.2))
        for geom in geoms:
            geom.friction[0], geom.density = friction, density


def _vary_fingers(fingers: list[mujoco.MjsGeom], rng: np.random.Generator) -> None:
    """Paddles, thin blades or rods. Their inner faces and their tips stay where they were."""
    friction, form = rng.uniform(0.6, 1), rng.choice(["usual", "box", "rod"], p=[0.5, 0.3, 0.2])
    width, thickness = rng.uniform(0.005, 0.025), rng.uniform(0.003, 0.009)
    for finger in fingers:
        finger.friction[0] = friction
        if form == "usual":
            continue
        finger.pos[1] = np.copysign(thickness, finger.pos[1])
        if form == "box":
            finger.size[:2] = width, thickness
        else:
            finger.type = mujoco.mjtGeom.mjGEOM_CAPSULE
            finger.size = [thickness, finger.size[2] - thickness, 0]


def _against(obj: SceneObject, other: SceneObject, rng: np.random.Generator) -> SceneObject:
    """Slid towards the other's middle until it touches: half of the time, face to face."""
    square = rng.random() < 0.5
    heading = other.yaw + (np.pi / 2 * rng.integers(4) if square else rng.uniform(-np.pi, np.pi))
    way = np.array([np.cos(heading), np.sin(heading)])
    place = other.place + way * (obj.radius + other.radius + 0.01)
    obj = replace(obj, place=place, yaw=other.yaw if square else obj.yaw, group=other.group)
    for _ in range(8):
        gap = min(_distances(obj, _outline(other)).min(), _distances(other, _outline(obj)).min())
        obj = replace(obj, place=obj.place - way * (gap - CONTACT))
    return obj


def _has_room(obj: SceneObject, others: list[SceneObject], rope: Rope) -> bool:
    points = np.concatenate([rope.nodes, *map(_outline, others)])
    return bool((np.abs(obj.place) < AREA).all() and _distances(obj, points).min() > rope.radius + 0.005)


def _turn(obj: SceneObject) -> np.ndarray:
    cosine, sine = np.cos(obj.yaw), np.sin(obj.yaw)
    return np.array([[cosine, -sine], [sine, cosine]])


def _outline(obj: SceneObject) -> np.ndarray:
    """Points around its footprint."""
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    ring = ring if obj.shape in ROUND else ring / np.abs(ring).max(1, keepdims=True)
    return ring * obj.size[:2] @ _turn(obj).T + obj.place


def _distances(obj: SceneObject, points: np.ndarray) -> np.ndarray:
    """From (n, 2) points to its footprint."""
    local = (points - obj.place) @ _turn(obj)
    if obj.shape in ROUND:
        return np.linalg.norm(local, axis=1) - obj.size[0]
    return np.linalg.norm((np.abs(local) - obj.size[:2]).clip(min=0), axis=1)
