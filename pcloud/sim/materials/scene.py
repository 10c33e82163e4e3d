"""Lay out any amount of a material at one density, set tools to work all over it, and record them."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from pcloud.io.episodes import DRIVEN, FREE, STATIC, Episode
from pcloud.sim.materials.mpm import Continuum
from pcloud.sim.materials.properties import CLEARANCE, FRAME_TIME, FRAMES, SPACING, Material
from pcloud.sim.materials.tools import SKILLS, Skill, Tool, placed

SHARE = 1280  # particles for each site, at which one skill works
DEPTH = 0.04  # of a bed, on average
SLOPE = 0.5  # of its rim
LUMP_PITCH = 0.27
JITTER = 0.25  # of the spacing
SETTLING_FRAMES = 8
TRIES = 200
TABLE_MARGIN = 0.11  # the table has particles this far around the material and the tools' paths
CHECK, DYE = 0.08, 0.3  # the material starts in checks of two shades, so that pictures show how it flows
TABLE_COLOR = (0.45, 0.5, 0.55)
TOOL_COLOR = (0.16, 0.3, 0.6)


def simulate(material: Material, count: int, number: int, rng: np.random.Generator) -> Episode:
    """An episode with `count` free particles. Skills take turns over the sites, from the `number`-th."""
    sites = math.ceil(count / SHARE)
    places, middles = (_lumps if material.lumps else _bed)(count, sites, rng)
    tools: list[Tool] = []
    surface = KDTree(places[:count, :2])
    for turn, middle in enumerate(middles, number):
        top = places[surface.query_ball_point(middle, 0.09), 2].max(initial=0) + CLEARANCE
        tools += _with_room(SKILLS[turn % len(SKILLS)], middle, top, tools, rng)
    for tool in tools:
        places = places[tool.distances(places, 0) > CLEARANCE]
    places = places[:count]
    places = places[np.lexsort(np.floor(places / (4 * SPACING)).T)]  # neighbours then share the cache

    continuum = Continuum(material, places, tools)
    settled = [continuum.advance(0, 0) for _ in range(SETTLING_FRAMES)][-1]
    free = np.stack([settled, *(continuum.advance(frame, frame + 1) for frame in range(FRAMES - 1))])
    table = _table(places, tools, rng)
    pitch = SPACING * rng.uniform(0.85, 1.25)
    parts = [free, np.tile(table, (FRAMES, 1, 1)), *(tool.particles(pitch) for tool in tools)]
    bodies = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    kinds = np.array([FREE, STATIC, *[DRIVEN] * len(tools)])[bodies]
    colors = np.array([material.color, TABLE_COLOR, TOOL_COLOR])[kinds]
    colors[:count] *= 1 - DYE * (np.floor(places[:, :2] / CHECK).sum(1, keepdims=True) % 2)
    return Episode(
        np.concatenate(parts, 1, dtype=np.float32),
        kinds,
        colors,
        bodies,
        np.stack([tool.poses for tool in tools], 1),
        FRAME_TIME,
        np.where(kinds == FREE, material.number, 0),
    )


def _bed(count: int, sites: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Places in the order in which they fill an uneven bed, and its sites."""
    aspect = rng.uniform(1, 1.3)
    half = np.sqrt(count * SPACING**3 / (DEPTH * rng.uniform(0.85, 1.2))) / 2 * np.array([aspect, 1 / aspect])
    lattice = _lattice(half + 0.1, 0.1, rng)
    waves = gaussian_filter(rng.standard_normal(lattice.shape[:2]), 5, mode="wrap")[..., None]
    outside = np.linalg.norm((np.abs(lattice[..., :2]) - half + 0.05).clip(min=0), axis=3) - 0.05
    heights = DEPTH + 0.15 * waves - SLOPE * (outside + DEPTH / SLOPE / 2).clip(min=0)
    order = np.argsort((lattice[..., 2] - heights).ravel())[: 2 * count + SHARE]
    return lattice.reshape(-1, 3)[order], _spread(sites, rng) * half


def _lumps(count: int, sites: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The same for a lump at each site, from a dome to a slab."""
    middles = _spread(sites, rng) * math.ceil(math.sqrt(sites)) * LUMP_PITCH / 2
    places, ranks = [], []
    for middle in middles:
        lattice = _lattice(np.full(2, 0.2), 0.14, rng).reshape(-1, 3)
        aspect, flatness, power = rng.uniform(1, 1.3), rng.uniform(1.3, 2.8), rng.uniform(2, 5)
        order = np.argsort(np.linalg.norm(lattice * [1 / aspect, aspect, flatness], power, axis=1))
        cosine, sine = np.cos(yaw := rng.uniform(0, np.pi)), np.sin(yaw)
        turn = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
        places.append(lattice[order[: 2 * SHARE]] @ turn + [*middle, 0])
        ranks.append(np.arange(2 * SHARE) * rng.uniform(0.8, 1.25))
    return np.concatenate(places)[np.argsort(np.concatenate(ranks))], middles


def _lattice(half: np.ndarray, height: float, rng: np.random.Generator) -> np.ndarray:
    """(X, Y, Z, 3) jittered places over the table."""
    axes = [*(np.arange(-side, side, SPACING) for side in half), np.arange(SPACING / 2, height, SPACING)]
    lattice = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    return lattice + SPACING * rng.uniform(-JITTER, JITTER, lattice.shape)


def _spread(count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 2) middles of cells that tile the square from -1 to 1, in a random order."""
    columns = math.ceil(math.sqrt(count))
    shape = columns, math.ceil(count / columns)
    return (2 * rng.permutation(np.indices(shape).reshape(2, -1).T)[:count] + 1) / shape - 1


def _with_room(
    skill: Skill, site: np.ndarray, top: float, others: list[Tool], rng: np.random.Generator
) -> list[Tool]:
    """The skill's tools on a path that never meets the others, or none if there is no such path."""
    near = [other for other in others if np.linalg.norm(other.poses[0, :2] - site) < 1]
    for _ in range(TRIES):
        heading = rng.uniform(-np.pi, np.pi)
        tools = [placed(tool, site, heading) for tool in skill(top, rng)]
        if all(
            np.hypot(*(tool.poses - other.poses).T[:2]).min() > tool.radius + other.radius + 2 * SPACING
            for tool in tools
            for other in near
        ):
            return tools
    return []


def _table(places: np.ndarray, tools: list[Tool], rng: np.random.Generator) -> np.ndarray:
    """Its particles depend on the start and the tools' paths alone, and so give nothing away."""
    covered = np.concatenate([places[:, :2], *(tool.poses[:, :2] for tool in tools)])
    pitch = SPACING * rng.uniform(2, 3)
    low, high = covered.min(0) - TABLE_MARGIN, covered.max(0) + TABLE_MARGIN
    grid = np.mgrid[low[0] : high[0] : pitch, low[1] : high[1] : pitch].reshape(2, -1).T
    return np.pad(grid[KDTree(covered).query(grid)[0] < TABLE_MARGIN], ((0, 0), (0, 1)))
