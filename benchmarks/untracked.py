"""`from_clouds` on what two simulated depth cameras see of the tabletop, against the true tracks.

It prints how far the particles that truly moved 1 cm are off, and how far the others drift, in cm.
"""

import argparse

import numpy as np
from scipy.spatial import KDTree

import pcloud
from pcloud.io.episodes import FREE, SPLITS
from pcloud.sim import Simulation

FIRST, STEPS = 8, 20
NOISE = 0.001


def nearest_points(start: np.ndarray, clouds: list[np.ndarray]) -> np.ndarray:
    """The simplest rule: each particle jumps to the nearest point of the next cloud."""
    for cloud in clouds[1:]:
        start = cloud[KDTree(cloud).query(start)[1]]
    return start


def errors(simulation: Simulation, number: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each method's error by particle, and which of them moved."""
    video = simulation.video(number)[FIRST : FIRST + STEPS + 1]
    episode = simulation.episode(number)
    truth = episode.positions[[FIRST, FIRST + STEPS]][:, episode.kinds == FREE]
    random = np.random.default_rng(number)
    clouds = [random.normal(video.cloud(frame).points, NOISE) for frame in range(len(video))]
    ends = {}
    for title, bending in {"rigid": None, "bending over 5 cm": 0.05}.items():
        found = pcloud.from_clouds(clouds, robot=video.robot, table=0, within=0.4, bending=bending)
        start, ends[title] = found.positions[[0, -1]][:, found.kinds == FREE]
    gaps, rows = KDTree(truth[0]).query(start)
    ways = (truth[1] - truth[0])[rows]
    ends |= {"the nearest point": nearest_points(start, clouds), "nothing moves": start}
    objects = gaps < 0.01  # the arms' columns are followed too
    misses = {title: np.linalg.norm(end - start - ways, axis=1)[objects] for title, end in ends.items()}
    return misses, np.linalg.norm(ways[objects], axis=1) >= 0.01


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--episodes", type=int, default=8)
    options = parser.parse_args()
    simulation = Simulation(options.split, particles=16384, cameras=2, image_size=192)
    results = [errors(simulation, number) for number in range(options.episodes)]
    moved = np.concatenate([own for _, own in results])
    print("| | moved, mean | median | still, mean |\n|---|---|---|---|")
    for title in results[0][0]:
        misses = 100 * np.concatenate([own[title] for own, _ in results])
        figures = misses[moved].mean(), np.median(misses[moved]), misses[~moved].mean()
        print(f"| {title} | {' | '.join(f'{figure:.2f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
