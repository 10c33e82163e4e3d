"""Scripted gripper paths that push, topple, carry, drop and drag what is on the table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.distance import cdist

from pcloud.sim.objects import LOW, ROUND, Rope, SceneObject
from pcloud.sim.tabletop import HOME

FRAMES = 40
TOUCH = 0.005  # the fingertips' height when they work on the table
FINGER = 0.016  # the radius around closed fingers
SQUEEZE = 0.004  # how much narrower than its load the gripper closes
EDGE = np.array([0.37, 0.27])
APART = 0.15  # between the two grippers, and between the places where they work
TRIES = 60


@dataclass(frozen=True)
class Move:
    """One arm's part in an episode."""

    target: SceneObject | Rope
    path: np.ndarray  # (FRAMES, 5) commands
    room: np.ndarray  # (n, 3): x, y and radius of discs that must be free of all but the target


Skill = Callable[[Sequence[SceneObject], Rope, np.random.Generator], Move]


def push(objects: Sequence[SceneObject], rope: Rope, rng: np.random.Generator) -> Move:
    """Push a low object off centre along a bent line, and back away."""
    obj = _pick(objects, LOW, rng)
    heading = rng.uniform(-np.pi, np.pi)
    ahead = _towards(heading)
    bent = _towards(heading + rng.uniform(-0.6, 0.6))
    opening = rng.uniform(0.01, 0.03) if rng.random() < 0.5 else 0
    width = FINGER + opening / 2
    aim = obj.place + _towards(heading + np.pi / 2) * rng.uniform(-0.45, 0.45) * obj.size[:2].min()
    start = aim - ahead * (obj.radius + width + rng.uniform(0.003, 0.02))
    middle = aim + ahead * rng.uniform(0, 0.03)
    end = middle + bent * rng.uniform(0.04, 0.09)
    yaw = _nearest(heading + (rng.uniform(-0.2, 0.2) if opening else rng.uniform(-1.5, 1.5)))
    down, done = rng.integers(4, 9), rng.integers(24, 33)
    path = _through(
        (0, start, rng.uniform(0.04, 0.09), yaw, opening),
        (down, start, TOUCH, yaw, opening),
        ((down + done) / 2 + rng.uniform(-1, 2), middle, TOUCH, yaw, opening),
        (done, end, TOUCH, yaw, opening),
        (done + 4, end - bent * 0.02, TOUCH, yaw, opening),
        (done + 12, end - bent * 0.03, 0.1, yaw, opening),
    )
    # The last stretch is left unchecked, so that now and then one object is pushed into another.
    room = [_lane(start, middle, width + 0.005), _lane(obj.place, end, obj.radius * 0.7)]
    return Move(obj, path, np.vstack([*room, [*(end + bent * 1.5 * obj.radius), -0.01]]))


def topple(objects: Sequence[SceneObject], rope: Rope, rng: np.random.Generator) -> Move:
    """Press on a tall object near its top until it falls."""
    obj = _pick(objects, ("tower", "bottle"), rng)
    square = obj.yaw + np.pi * rng.integers(2) + rng.uniform(-0.25, 0.25)
    heading = rng.uniform(-np.pi, np.pi) if obj.shape in ROUND else square
    ahead, yaw = _towards(heading), _nearest(heading)
    start = obj.place - ahead * (obj.radius + FINGER + rng.uniform(0.01, 0.03))
    end = obj.place + ahead * rng.uniform(0.02, 0.04)
    height = obj.size[2] * rng.uniform(1.45, 1.7)
    ready, done = rng.integers(4, 10), rng.integers(22, 28)
    path = _through(
        (0, start, height + rng.uniform(0.01, 0.05), yaw, 0),
        (ready, start, height, yaw, 0),
        (done, end, height, yaw, 0),
        (FRAMES - 1, end + rng.uniform(-0.04, 0.04, 2), 0.15, yaw, 0),
    )
    fallen = obj.place + ahead * (2 * obj.size[2] + 0.01)
    return Move(obj, path, np.vstack([_lane(obj.place, fallen, obj.size[1] + 0.005), [*start, 0]]))


def carry(objects: Sequence[SceneObject], rope: Rope, rng: np.random.Generator) -> Move:
    """Grasp a small object, lift it, turn it and set it down elsewhere."""
    return _carried(objects, rng)


def drop(objects: Sequence[SceneObject], rope: Rope, rng: np.random.Generator) -> Move:
    """Carry an object, and let go of it in the air."""
    return _carried(objects, rng, high=rng.uniform(0.02, 0.14))


def fumble(objects: Sequence[SceneObject], rope: Rope, rng: np.random.Generator) -> Move:
    """Try to carry an object with fingers that close too little, or off its middle."""
    if rng.random() < 0.5:
        return _carried(objects, rng, slack=rng.uniform(0.007, 0.025))
    return _carried(objects, rng, aside=rng.uniform(0.015, 0.05))


def _carried(
    objects: Sequence[SceneObject],
    rng: np.random.Generator,
    high: float = 0,
    slack: float = 0,
    aside: float = 0,
) -> Move:
    obj = _pick(objects, ("block", "can", "ball"), rng)
    yaw = _nearest(rng.uniform(-np.pi, np.pi) if obj.shape in ROUND else obj.yaw)
    end = obj.place + _towards(rng.uniform(-np.pi, np.pi)) * rng.uniform(0.08, 0.15)
    turn = rng.choice([-1, 1]) * rng.uniform(0.7, 1.3)
    width = 2 * obj.size[1]
    start = obj.place + aside * _towards(yaw)
    lift = obj.lift + max(high, rng.uniform(0.04, 0.08))
    path = _fetch(start, end, yaw, turn, width + slack, obj.lift + TOUCH, lift, rng, high)
    return Move(obj, path, _lane(obj.place, end, max(obj.radius, width / 2 + 0.026) + 0.004))


def drag(objects: Sequence[SceneObject], rope: Rope, rng: np.random.Generator) -> Move:
    """Pinch the rope and pull it aside."""
    link = rng.integers(len(rope.nodes) - 1)
    start = rope.nodes[link : link + 2].mean(0)
    x, y = rope.nodes[link + 1] - rope.nodes[link]
    along = np.arctan2(y, x)
    end = start + _towards(along + rng.choice([-1, 1]) * rng.uniform(0.9, 2.2)) * rng.uniform(0.09, 0.15)
    turn = rng.uniform(-0.4, 0.4)
    lift = rng.uniform(0.012, 0.04)
    path = _fetch(start, end, _nearest(along), turn, 2 * rope.radius, 0.003, lift, rng)
    return Move(rope, path, _lane(start, end, 0.04))


def sweep(objects: Sequence[SceneObject], rope: Rope, rng: np.random.Generator) -> Move:
    """Push into the rope's side with closed fingers."""
    node = rng.integers(3, len(rope.nodes) - 3)
    x, y = rope.nodes[node + 1] - rope.nodes[node - 1]
    heading = np.arctan2(y, x) + rng.choice([-1, 1]) * rng.uniform(1.2, 1.9)
    ahead, yaw = _towards(heading), _nearest(heading)
    start = rope.nodes[node] - ahead * rng.uniform(0.035, 0.05)
    end = rope.nodes[node] + ahead * rng.uniform(0.07, 0.11)
    done = rng.integers(25, 31)
    path = _through(
        (0, start, rng.uniform(0.04, 0.09), yaw, 0),
        (rng.integers(4, 9), start, 0.003, yaw, 0),
        (done, end, 0.003, yaw, 0),
        (done + 4, end - ahead * 0.02, 0.003, yaw, 0),
        (done + 12, end - ahead * 0.03, 0.1, yaw, 0),
    )
    return Move(rope, path, _lane(start, end, 0.03))


# Episodes take these in turn, so that any six in a row show every skill.
PAIRS: tuple[tuple[Skill, Skill], ...] = (
    (topple, push),
    (drag, push),
    (carry, push),
    (push, push),
    (sweep, topple),
    (carry, push),
)
VARIED_PAIRS = (*PAIRS, (drop, push), (fumble, topple), (drop, sweep), (drag, fumble), (carry, topple))


def demonstrate(
    objects: Sequence[SceneObject], rope: Rope, number: int, rng: np.random.Generator, varied: bool = False
) -> np.ndarray:
    """(FRAMES, 2, 5) commands for the `number`-th pair of skills.

    A skill for which the layout has no room gives way to another. An arm with nothing to do waits aside.
    """
    pairs = VARIED_PAIRS if varied else PAIRS
    first, second = pairs[number % len(pairs)]
    alone = None
    for wanted in ((first, second), (first, push), (carry, push), (drag, push), (push, push)):
        leads, follows = (_feasible(skill, objects, rope, rng) for skill in wanted)
        for lead in leads:
            alone = alone or lead
            for follow in follows:
                if (both := _together(lead, follow)) is not None:
                    return both
    script = np.tile(HOME * [1.85, 1, 1, 1, 1], (FRAMES, 1, 1))
    if alone:
        script[:, int(alone.path[:, 0].mean() > 0)] = alone.path
    return script


def _feasible(
    skill: Skill, objects: Sequence[SceneObject], rope: Rope, rng: np.random.Generator
) -> list[Move]:
    discs = [(rope, *node, rope.radius) for node in rope.nodes] + [(t, *t.place, t.radius) for t in objects]
    moves = []
    for move in (skill(objects, rope, rng) for _ in range(TRIES)):
        others = np.array([disc for owner, *disc in discs if not _touch(owner, move.target)])
        clear = cdist(move.room[:, :2], others[:, :2]) > move.room[:, 2:] + others[:, 2]
        if clear.all() and (np.abs(move.room[:, :2]) < EDGE).all():
            moves.append(move)
            if len(moves) == 8:
                break
    return moves


def _touch(one: SceneObject | Rope, other: SceneObject | Rope) -> bool:
    """What touches a skill's target is not in its way, and so gets pushed along."""
    return one is other or (
        isinstance(one, SceneObject) and isinstance(other, SceneObject) and one.group == other.group
    )


def _together(one: Move, other: Move) -> np.ndarray | None:
    left, right = sorted((one, other), key=lambda move: move.path[:, 0].mean())
    crossing = (right.path[:, 0] - left.path[:, 0]).min() < APART
    if (
        _touch(one.target, other.target)
        or crossing
        or cdist(one.room[:, :2], other.room[:, :2]).min() < APART * 0.8
    ):
        return None
    return np.stack([left.path, right.path], axis=1)


def _fetch(
    start: np.ndarray,
    end: np.ndarray,
    yaw: float,
    turn: float,
    width: float,
    low: float,
    lift: float,
    rng: np.random.Generator,
    above: float = 0,
) -> np.ndarray:
    """The fingers open that far `above` the height at which they closed."""
    wide = width + 0.026
    tight = width - SQUEEZE
    down = rng.integers(5, 9)
    there = rng.integers(24, 29) - (5 if above else 0)
    return _through(
        (0, start, max(low + 0.05, rng.uniform(0.06, 0.1)), yaw, wide),
        (down, start, low, yaw, wide),
        (down + 3, start, low, yaw, tight),
        (down + 4, start, low, yaw, tight),
        (down + 9, start + 0.1 * (end - start), lift, yaw + 0.1 * turn, tight),
        (there, end, lift, yaw + turn, tight),
        (there + 5, end, low + above, yaw + turn, tight),
        (there + 8, end, low + above, yaw + turn, wide),
        (there + 15, end, 0.09 + above, yaw + turn, wide),
    )


def _through(*keys: tuple[float | np.integer, np.ndarray, float, float, float]) -> np.ndarray:
    """A smooth path through keys of frame, place, height, yaw and opening, which overshoots none."""
    rows = np.array([[frame, *place, *rest] for frame, place, *rest in keys])
    # Repeating the first and last pose makes the path start and end at rest.
    times = np.r_[-1, rows[:, 0], 2 * FRAMES]
    poses = rows[[0, *range(len(rows)), -1], 1:]
    return PchipInterpolator(times, poses)(np.arange(FRAMES))


def _pick(objects: Sequence[SceneObject], shapes: Sequence[str], rng: np.random.Generator) -> SceneObject:
    fitting = [obj for obj in objects if obj.shape in shapes]
    return fitting[rng.integers(len(fitting))]


def _lane(start: np.ndarray, end: np.ndarray, radius: float) -> np.ndarray:
    return np.linspace([*start, radius], [*end, radius], 8)


def _towards(heading: float) -> np.ndarray:
    return np.array([np.cos(heading), np.sin(heading)])


def _nearest(yaw: float) -> float:
    """The gripper looks the same after half a turn."""
    return (yaw + np.pi / 2) % np.pi - np.pi / 2
