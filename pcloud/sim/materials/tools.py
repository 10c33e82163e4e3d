"""Tools that push, plough, press and pinch: their shapes, their paths and their particles."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from pcloud.sim.materials.properties import FRAMES, SPACING

STROKE = 38  # frames of steady work. The rest slow down, stop, turn back or lift
TRAVEL = 18 * SPACING  # the least that a tool covers in its first 30 frames
TALL = 0.05  # half the height of a blade or a finger
GAP = 1.2 * SPACING  # a tool is either in the table or this far above it, so that no particle is trapped
SUNK = -0.015  # the bottom of one that is in the table


@dataclass(frozen=True)
class Tool:
    """A box with rounded edges."""

    half: np.ndarray  # (3,): half the sides of its core, of which at least one is 0
    rounding: float  # how far its surface is from the core
    poses: np.ndarray  # (FRAMES, 4): its middle and its yaw

    @property
    def radius(self) -> float:
        """Of the circle around its footprint."""
        return float(np.hypot(*self.half[:2]) + self.rounding)

    def distances(self, points: np.ndarray, frame: int) -> np.ndarray:
        """From (N, 3) points to its surface; negative inside."""
        local = (points - self.poses[frame, :3]) @ self.turns()[frame]
        return np.linalg.norm(local - local.clip(-self.half, self.half), axis=1) - self.rounding

    def particles(self, pitch: float) -> np.ndarray:
        """(FRAMES, n, 3) points about `pitch` apart on its surface, but for what stays in the table."""
        sides = self.half + self.rounding
        axes = [np.linspace(-side, side, max(round(2 * side / pitch), 2) + 1) for side in sides]
        box = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
        core = box.clip(-self.half, self.half)
        faces = np.isclose(np.abs(box), sides).sum(1)
        rows = (faces == 1) | ((faces == 2) & (self.rounding > 1.2 * pitch))  # rounding crowds the edges
        outwards = (box - core)[rows]
        local = core[rows] + self.rounding * outwards / np.linalg.norm(outwards, axis=1, keepdims=True)
        places = local @ self.turns().mT + self.poses[:, None, :3]
        return places[:, places[..., 2].max(0) > 0]

    def turns(self) -> np.ndarray:
        """(FRAMES, 3, 3) from its own frame to the world's."""
        return Rotation.from_euler("z", self.poses[:, 3:]).as_matrix()


# A skill works around the origin, where the material's top is that high, and heads along x.
Skill = Callable[[float, np.random.Generator], list[Tool]]


def push(top: float, rng: np.random.Generator) -> list[Tool]:
    """A blade scrapes along the table."""
    path = _path(0, -rng.uniform(0.07, 0.12), rng)
    yaw = path[:, 2] + _smooth(rng.uniform(-0.3, 0.3, 3))
    half = np.array([0, rng.uniform(0.015, 0.05), TALL])
    return [_upright(half, rng.uniform(0.01, 0.014), path[:, :2], np.full(FRAMES, SUNK), yaw)]


def plough(top: float, rng: np.random.Generator) -> list[Tool]:
    """A finger or a slanted blade cuts a furrow, and may rise out of it."""
    path = _path(0, -rng.uniform(0.06, 0.11), rng)
    yaw = path[:, 2] + _smooth(rng.uniform(-1, 1) + rng.uniform(-0.4, 0.4, 3))
    blade = rng.random() < 0.5
    depths = [*rng.uniform(GAP, max(GAP, 0.4 * top), 3), rng.uniform(GAP, top + 0.04)]
    bottom = _smooth(np.array(depths)) if rng.random() < 0.7 else np.full(FRAMES, SUNK)
    half = np.array([0, blade * rng.uniform(0.01, 0.035), TALL])
    return [_upright(half, rng.uniform(0.01, 0.014 if blade else 0.024), path[:, :2], bottom, yaw)]


def press(top: float, rng: np.random.Generator) -> list[Tool]:
    """A plate, a roller or a ball comes straight down, smears sideways, lifts and presses again."""
    down = int(rng.integers(6, 10))
    path = _path(down, -rng.uniform(0.02, 0.07), rng)
    shape = rng.integers(3)
    half = np.r_[rng.uniform(0.01, 0.035, 2) * [shape == 0, 1.4 * (shape < 2)], 0]
    rounding = rng.uniform(*[(0.01, 0.014), (0.016, 0.026), (0.022, 0.035)][shape])
    low = rng.uniform(GAP, max(GAP, 0.5 * top), 3)
    lifted = top + rng.uniform(0, 0.02)
    times = [0, down + 1, rng.uniform(22, 30), STROKE, STROKE + 10, FRAMES - 1]
    heights = [top + SPACING, low[0], low[1], lifted, low[2], rng.uniform(low[2], lifted)]
    return [
        _upright(half, rounding, path[:, :2], PchipInterpolator(times, heights)(range(FRAMES)), path[:, 2])
    ]


def pinch(top: float, rng: np.random.Generator) -> list[Tool]:
    """Two fingers close, pull what they hold away, and open."""
    closed = int(rng.integers(6, 10))
    path = _path(closed, -rng.uniform(-0.02, 0.07), rng)
    yaw = path[:, 2] + _smooth(rng.uniform(-0.8, 0.8) + rng.uniform(-0.3, 0.3, 3))
    rounding = rng.uniform(0.01, 0.018)
    wide, narrow = rounding + rng.uniform(0.035, 0.055), rounding + rng.uniform(0.008, 0.018)
    times = [0, closed + 2, STROKE, STROKE + 8, FRAMES - 1]
    opening = np.interp(range(FRAMES), times, [wide, narrow, narrow, wide, rng.uniform(narrow, wide)])
    across = opening[:, None] * np.column_stack([-np.sin(yaw), np.cos(yaw)])
    half = np.array([rng.choice([0, 0.012]), 0, TALL])
    bottom = np.full(FRAMES, SUNK)
    return [_upright(half, rounding, path[:, :2] + side * across, bottom, yaw) for side in (-1, 1)]


SKILLS: tuple[Skill, ...] = (push, plough, press, pinch)


def placed(tool: Tool, site: np.ndarray, heading: float) -> Tool:
    """A skill's tool, at work around (2,) `site`."""
    poses = tool.poses.copy()
    poses[:, :3] = Rotation.from_euler("z", heading).apply(poses[:, :3])
    return Tool(tool.half, tool.rounding, poses + np.r_[site, 0, heading])


def _path(dwell: int, start: float, rng: np.random.Generator) -> np.ndarray:
    """(FRAMES, 3) x, y and heading of a bent stroke that begins after `dwell` frames."""
    frames = np.arange(FRAMES)
    afterwards = rng.choice([0, 0, 0.3, 0.6, -0.5, -1], 2)
    times = [dwell - 1, dwell + 1, 20, STROKE - 4, STROKE + 1, STROKE + 8, STROKE + 11]
    pace = np.interp(frames, times, [0, *rng.uniform(0.7, 1.3, 3), *afterwards[[0, 0, 1]]])
    headings = _smooth(np.r_[0, rng.uniform(-0.7, 0.7, 3).cumsum()])
    steps = pace[:, None] * np.column_stack([np.cos(headings), np.sin(headings)])
    places = steps.cumsum(0) - steps[0]
    places *= TRAVEL * rng.uniform(1, 1.15) / np.linalg.norm(places[30])
    return np.column_stack([places[:, 0] + start, places[:, 1] + rng.uniform(-0.03, 0.03), headings])


def _smooth(keys: np.ndarray) -> np.ndarray:
    """A value for each frame, through evenly spaced keys."""
    return PchipInterpolator(np.linspace(0, FRAMES - 1, len(keys)), keys)(range(FRAMES))


def _upright(
    half: np.ndarray, rounding: float, places: np.ndarray, bottom: np.ndarray, yaw: np.ndarray
) -> Tool:
    return Tool(half, rounding, np.column_stack([places, bottom + half[2] + rounding, yaw]))
