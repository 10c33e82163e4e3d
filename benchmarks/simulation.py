"""What happens in tabletop episodes, and what it costs to record and read them."""

import argparse
import tempfile
import time
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pcloud.io.episodes import FREE, Episode, open_episodes
from pcloud.sim import Simulation


class Motion(NamedTuple):
    """Of one object between frames 8 and 28, in metres and degrees."""

    moved: float  # its particles' mean displacement
    turned: float  # by the best rigid fit
    deformed: float  # the root mean square distance from that fit


def motions(episode: Episode) -> list[Motion]:
    """One for each free object."""
    found = []
    for body in np.unique(episode.bodies[episode.kinds == FREE]):
        start, end = episode.positions[[8, 28]][:, episode.bodies == body].astype(float)
        rotation, misfit = Rotation.align_vectors(end - end.mean(0), start - start.mean(0))
        moved = np.linalg.norm(end - start, axis=1).mean()
        found.append(Motion(moved, np.degrees(rotation.magnitude()), misfit / np.sqrt(len(start))))
    return found


def main() -> None:
    """Print the shares, overall and in the worst six episodes in a row, and then the costs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=30)
    parser.add_argument("--particles", type=int, default=32768)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        simulation = Simulation("test", particles=options.particles, seed=1)
        wall, cpu = time.perf_counter(), time.process_time()
        path = simulation.record(folder, options.episodes).path
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        episodes = open_episodes(path)
        most = np.array([np.max(motions(episode), axis=0) for episode in episodes])
        moved, turned, deformed = (most >= Motion(0.05, 30, 0.01)).T
        shares = {"moved 5 cm": moved, "turned 30 degrees": turned, "deformed 1 cm": deformed}
        for name, hits in (shares | {"turned or deformed": turned | deformed}).items():
            worst = np.convolve(hits, np.ones(6, int), "valid").min()
            print(f"{name}: {hits.sum()} of {len(hits)}; at least {worst} of any 6 in a row")
        reading = time.process_time()
        for number in range(len(episodes)):
            episodes.read(number, 9, 15)
        reading = time.process_time() - reading
        count, megabytes = len(episodes), path.stat().st_size / 1e6
        print(f"an episode: {cpu / count:.2f} CPU s, {wall / count:.2f} s, {megabytes / count:.1f} MB")
        print(f"reading six frames: {1000 * reading / count:.0f} CPU ms")


if __name__ == "__main__":
    main()
