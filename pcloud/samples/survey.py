"""A village on a hillside, as an airborne scanner sees it."""

from pathlib import Path

import laspy
import numpy as np
import pyproj

from pcloud.cloud import PointCloud

SIDE = 120.0  # metres
DENSITY = 6  # pulses on a square metre
CORNER = np.array([500_000, 5_200_000, 400])
SYSTEM = "EPSG:32632"  # UTM zone 32 north
GROUND = 2
TREE = 5
BUILDING = 6
HOUSES = [(20, 22), (45, 18), (72, 26), (100, 20), (26, 52), (58, 50), (92, 56)]
TREES = 70


def terrain(places: np.ndarray) -> np.ndarray:
    """The true height of the ground at (..., 2) places. Both are in metres from `CORNER`."""
    x, y = places[..., 0], places[..., 1]
    return 0.15 * y + 2 * np.sin(x / 19) + 7 * np.exp(-((x - 75) ** 2 + (y - 95) ** 2) / 600)


def village() -> tuple[PointCloud, np.ndarray]:
    """The returns in map coordinates, and their true LAS classes."""
    random = np.random.default_rng(0)
    places = random.uniform(0, SIDE, (round(DENSITY * SIDE**2), 2))
    heights = terrain(places)
    classes = np.full(len(places), GROUND)
    for centre in np.array(HOUSES):
        angle = random.uniform(-0.5, 0.5)
        along, across = np.abs(
            (places - centre) @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        ).T
        roof = (along < random.uniform(6, 9)) & (across < random.uniform(4, 5.5))
        heights[roof] = terrain(centre) + random.uniform(7, 10) - 0.6 * across[roof]
        classes[roof] = BUILDING
    for centre in random.uniform([0, 68], SIDE, (TREES, 2)):
        radius = random.uniform(2.5, 5)
        offset = np.linalg.norm(places - centre, axis=1) / radius
        crown = (offset < 1) & (random.random(len(places)) < 0.75)  # the other pulses pass through
        top = terrain(centre) + radius * (2 + np.sqrt(1 - offset[crown] ** 2))
        heights[crown] = top - random.exponential(1.0, crown.sum()).clip(max=radius)
        classes[crown] = TREE
    split = (classes == TREE) & (random.random(len(places)) < 0.2)  # these return from the ground too
    points = np.r_[np.c_[places, heights], np.c_[places, terrain(places)][split]]
    second = np.full(split.sum(), 2)
    fields = {
        "return_number": np.r_[np.ones(len(places), int), second],
        "number_of_returns": np.r_[1 + split, second],
    }
    cloud = PointCloud(CORNER + random.normal(points, [0, 0, 0.03]), fields=fields)
    return cloud, np.r_[classes, np.full(split.sum(), GROUND)]


def write_sample(folder: Path) -> None:
    """Two unclassified tiles."""
    cloud, _ = village()
    west = cloud.points[:, 0] < CORNER[0] + SIDE / 2
    for name, rows in {"west": west, "east": ~west}.items():
        header = laspy.LasHeader(version="1.4", point_format=6)
        header.offsets = CORNER
        header.add_crs(pyproj.CRS(SYSTEM))
        tile = laspy.LasData(header)
        tile.xyz = cloud.points[rows]
        for field, values in cloud.fields.items():
            tile[field] = values[rows]
        tile.write(folder / f"{name}.laz")
