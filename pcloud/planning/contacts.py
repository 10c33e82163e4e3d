"""Pushes as a search draws them: where a pusher touches things, how it gets there, and how it goes on."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE, STATIC
from pcloud.planning.routes import Gaps, Routes

ONWARD = 0.15  # the share of first pushes that set off from where the pusher is
SWERVE = 0.3  # the deviation from an elite: of the heading in radians, and of the speed's logarithm
SAMPLES = 8  # to a clearance, along the line on which a push's start is sought
HOLES = 1.5  # in clearances: the usual gap between particles at which a pusher may slip through
SPARE = 8  # so many times the pushes that are wanted may be drawn, since some cannot be reached


class BlockedError(InputError):
    """The pusher cannot get at the goal's particles from where it is."""


@dataclass(frozen=True)
class Contacts:
    """How a pusher may move. All driven particles move as one; in 3-D, z is up and pushes are level.

    Gaps are measured from particle to particle, in the scene's unit.

    Args:
        clearance: the gap that it keeps on its way to a push.
        speeds: of the gentlest and the fastest push, per frame.
        standoff: the gap at which a push starts; by default 0.6 of the clearance.
        bounds: the lowest and the highest (x, y) that the mean of its particles may reach.
        lift: how far it may rise, to pass over things.
        turn: the most that it turns about z in a frame, in radians. A blade then pushes with its broad
            side, and an action ends with its turn about the particles' mean. It turns only when lifted.
    """

    clearance: float
    speeds: tuple[float, float]
    standoff: float | None = None
    bounds: tuple[ArrayLike, ArrayLike] | None = None
    lift: float = 0.0
    turn: float = 0.0

    def __post_init__(self) -> None:
        try:
            slowest, fastest = np.array(self.speeds, float).reshape(2)
            low, high = self.box
        except (TypeError, ValueError) as error:
            raise InputError("speeds must be two numbers, and bounds two (x, y) corners") from error
        sizes = self.clearance, self.lift, self.turn, 0 if self.standoff is None else self.standoff
        if not all(isinstance(size, Real) and 0 <= float(size) < math.inf for size in sizes):
            raise InputError("clearance, standoff, lift and turn must be finite numbers of at least 0")
        if not 0 < self.gap <= self.clearance:
            raise InputError("the standoff must be above 0, and no larger than the clearance")
        if not (0 < slowest <= fastest < math.inf and (low < high).all()):
            raise InputError("speeds must be above 0; and both they and the bounds must go from low to high")
        if self.turn and not self.lift:
            raise InputError("a pusher turns only when it is lifted; give lift too")

    @property
    def gap(self) -> float:
        """The standoff."""
        return 0.6 * self.clearance if self.standoff is None else self.standoff

    @property
    def box(self) -> np.ndarray:
        """(2, 2) the bounds."""
        bounds = ([-math.inf] * 2, [math.inf] * 2) if self.bounds is None else self.bounds
        return np.array(bounds, float).reshape(2, 2)


class Stroke(NamedTuple):
    """A straight push. Places are (2,) shifts of the pusher from where it is now."""

    aim: np.ndarray  # a place on its line
    heading: float
    speed: float
    start: np.ndarray
    entry: np.ndarray | None = None  # the clear place behind the start; None if it is there already
    yaw: float = 0.0
    travel: float = 0.0  # about the frames that the way takes
    lifted: bool = False


class Pusher:
    """What the driven particles can do to the chosen ones in one frame of a scene, at a top `speed`.

    Attributes:
        actions: how many numbers an action has.
        middle: (2,) of the part of it that is as low as the chosen particles.
    """

    def __init__(
        self, contacts: Contacts, speed: float, points: np.ndarray, kinds: np.ndarray, chosen: np.ndarray
    ) -> None:
        if contacts.lift and points.shape[1] == 2:
            raise InputError("nothing can be lifted in 2-D; leave out contacts.lift")
        self._contacts = contacts
        self._speed = speed
        points = points.astype(np.float64)
        self._own = tip = points[kinds == DRIVEN]
        self._chosen = points[chosen]
        self.actions = points.shape[1] + bool(contacts.turn)
        solid = kinds != DRIVEN
        self._rise = math.inf
        if points.shape[1] == 3:
            solid &= (kinds != STATIC) | (points[:, 2] > self._chosen[:, 2].min() + contacts.gap)  # no floor
            tip = tip[tip[:, 2] <= self._chosen[:, 2].max()]
            if not len(tip):
                raise BlockedError("the pusher is above the goal's particles; lower it to their height first")
            self._rise = points[solid, 2].max() + contacts.clearance - tip[:, 2].min()
        self._obstacles = points[solid]
        self._loose = KDTree(points[kinds == FREE])
        self.middle = tip[:, :2].mean(0)
        arms = (tip[:, :2] - self.middle) @ [1, 1j]
        self._facing = np.angle(np.square(arms).sum()) / 2 + np.pi / 2
        self._gaps = self._gaps_to(self._obstacles, 0)
        self._walls = points[solid & (kinds == STATIC)]
        for obstacles in (self._walls, self._chosen):
            _note_holes(obstacles, contacts.clearance)
        self._wall_gaps = self._gaps_to(self._walls, 0)
        self._bounds = contacts.box - self._own[:, :2].mean(0)
        around = np.vstack([self._chosen[:, :2] - self.middle, [0, 0]])
        size = np.linalg.norm(np.ptp(self._chosen[:, :2], axis=0))
        self._depth = size + np.abs(arms).max() + 3 * contacts.clearance
        low, high = around.min(0) - self._depth, around.max(0) + self._depth
        self._routes = Routes(
            self._gaps, contacts.clearance, low.clip(*self._bounds), high.clip(*self._bounds)
        )

    def draw(self, count: int, elites: list[Stroke], random: np.random.Generator) -> list[Stroke]:
        """Up to `count` pushes that it can reach: near the elites, or anywhere if there are none."""
        found: list[Stroke] = []
        slowest, fastest = np.log(self._contacts.speeds)
        for _ in range(SPARE):
            wanted = count - len(found)
            if elites:
                near = [elites[row] for row in random.integers(len(elites), size=wanted)]
                aims, headings, speeds = (np.array(part) for part in list(zip(*near, strict=True))[:3])
                headings = random.normal(headings, SWERVE)
                speeds = (speeds * random.lognormal(0, SWERVE, wanted)).clip(*self._contacts.speeds)
                onward = np.array([push.entry is None for push in near])
            else:
                aims = random.choice(self._chosen[:, :2], wanted) - self.middle
                headings = random.uniform(-np.pi, np.pi, wanted)
                speeds = np.exp(random.uniform(slowest, fastest, wanted))
                onward = random.random(wanted) < ONWARD
            aims = random.normal(aims, self._contacts.clearance / 4)
            here = np.zeros(2)
            found += [Stroke(here, *own, here) for own in zip(headings[onward], speeds[onward], strict=True)]
            found += self.strokes(aims[~onward], headings[~onward], speeds[~onward])
            if len(found) == count:
                break
        return found

    def strokes(self, aims: np.ndarray, headings: np.ndarray, speeds: np.ndarray) -> list[Stroke]:
        """Pushes through (n, 2) places, each from where it first has room behind one, if it can get there."""
        contacts = self._contacts
        rows = np.arange(len(aims))
        backs = np.arange(0, self._depth, contacts.clearance / SAMPLES)
        lines = aims[:, None] - backs[:, None] * _directions(headings)[:, None]
        yaws = bool(contacts.turn) * ((headings - self._facing + np.pi / 2) % np.pi - np.pi / 2)
        if contacts.turn:
            gaps = np.reshape(
                [self._gaps_to(self._obstacles, yaw)(line) for yaw, line in zip(yaws, lines, strict=True)],
                lines.shape[:2],
            )
        else:
            gaps = self._gaps(lines)
        clear = (gaps >= contacts.clearance) & self._inside(lines)
        lengths = np.full(gaps.shape, np.inf)
        if not contacts.turn:
            lengths[clear] = self._routes.lengths(lines[clear])
        over = np.maximum(
            np.linalg.norm(lines, axis=2), np.abs(yaws[:, None]) * self._speed / (contacts.turn or 1)
        )
        over = np.where(clear & (self._rise <= contacts.lift), over + 2 * self._rise, np.inf)
        lifted, lengths = over < lengths, np.minimum(over, lengths)
        entries = np.isfinite(lengths).argmax(1)
        touching = (gaps < contacts.gap) & (np.arange(len(backs)) < entries[:, None])
        starts = (touching * np.arange(1, len(backs) + 1)).max(1, initial=0)
        return [
            Stroke(
                lines[row, start],
                headings[row],
                speeds[row],
                lines[row, start],
                lines[row, entry],
                yaws[row],
                (lengths[row, entry] + backs[entry] - backs[start]) / self._speed + 2,
                lifted[row, entry],
            )
            for row, entry, start in zip(rows, entries, starts, strict=True)
            if np.isfinite(lengths[row, entry])
        ]

    def path(self, push: Stroke, frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A push's actions, its particles from the start on, and which frames keep off bounds and walls."""
        step = min(push.speed, self._speed) * _directions(push.heading)
        places = push.start + np.arange(frames + 1)[:, None] * step
        particles = np.repeat(self._turned(push.yaw)[None], frames + 1, 0)
        particles[..., :2] += places[:, None]
        gaps = (self._gaps_to(self._walls, push.yaw) if push.yaw else self._wall_gaps)(places)
        allowed = self._inside(places[1:]) & (gaps[1:] >= min(self._contacts.gap, gaps[0]))
        actions = np.tile(np.pad(step, (0, self.actions - 2)), (frames, 1))
        return actions, particles, np.logical_and.accumulate(allowed)

    def has_touched(self, paths: np.ndarray) -> np.ndarray:
        """(B, T) whether (B, T, D, axes) particles have by then come near a free one."""
        gaps, _ = self._loose.query(paths, distance_upper_bound=2 * self._contacts.clearance)
        return np.logical_or.accumulate(np.isfinite(gaps).any(2), axis=1)

    def way(self, push: Stroke) -> np.ndarray:
        """The actions that lead to a push's start."""
        if push.entry is None:
            return np.zeros((0, self.actions))
        if push.lifted:
            poses = [[0, 0, self._rise, 0], [*push.entry, self._rise, push.yaw], [*push.entry, 0, push.yaw]]
        else:
            poses = [[*place, 0, 0] for place in self._routes.waypoints(push.entry, self._speed)]
        legs = np.diff([np.zeros(4), *poses, [*push.start, 0, push.yaw]], axis=0)
        shares = (
            np.linalg.norm(legs[:, :3], axis=1) / self._speed,
            np.abs(legs[:, 3]) / (self._contacts.turn or 1),
        )
        frames = np.ceil(np.maximum(*shares) - 1e-9).astype(int)
        return np.repeat(legs / frames[:, None].clip(min=1), frames, 0)[:, : self.actions]

    def _turned(self, yaw: float) -> np.ndarray:
        points = self._own.copy()
        arms = points[:, :2] - points[:, :2].mean(0)
        points[:, :2] += arms @ _directions(yaw + np.array([0, np.pi / 2])) - arms
        return points

    def _gaps_to(self, obstacles: np.ndarray, yaw: float) -> Gaps:
        return Gaps(obstacles, self._turned(yaw), self._contacts.clearance, self._contacts.lift > 0)

    def _inside(self, places: np.ndarray) -> np.ndarray:
        return ((places >= self._bounds[0]) & (places <= self._bounds[1])).all(-1)


def _note_holes(obstacles: np.ndarray, clearance: float) -> None:
    if len(obstacles) > 3 and np.median(KDTree(obstacles).query(obstacles, [2])[0]) > HOLES * clearance:
        warnings.warn(
            "the particles of some obstacles lie so far apart that a way may lead between them; give more "
            "particles, or raise contacts.clearance",
            stacklevel=4,
        )


def _directions(headings: ArrayLike) -> np.ndarray:
    return np.stack([np.cos(headings), np.sin(headings)], -1)
