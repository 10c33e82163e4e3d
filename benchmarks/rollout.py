"""A rollout step of a shipped model of matter, graph included, against a GNS-style network.

The scene is the first test episode of a recording, in mid-stroke. Ten copies of it side by side then give the
growth of the time.
"""

from collections.abc import Callable
from itertools import cycle

import numpy as np
import torch
from gns import Gns
from timing import arguments, race

import pcloud
from pcloud.core.training.machine import keep_freed_memory
from pcloud.dynamics.datasets.windows import stack_windows
from pcloud.dynamics.model.integrator import roll
from pcloud.io.episodes import Episode

START, STEPS = 10, 20


def copies(episode: Episode, count: int) -> Episode:
    width = np.ptp(episode.positions[..., 0])
    places = [episode.positions + np.float32([width * copy, 0, 0]) for copy in range(count)]
    return Episode(np.concatenate(places, 1), np.tile(episode.kinds, count))


def stepper(network: torch.nn.Module, episode: Episode) -> Callable[[], object]:
    """Each call takes the next step. The tools go to and fro."""
    state, future = stack_windows([episode], [0], 3, STEPS)
    frames = future.transpose(0, 1)
    return roll(network, state, cycle([*frames, *frames.flip(0)])).__next__


def main() -> None:
    parser = arguments(__doc__, rounds=7)
    parser.add_argument("model", nargs="?", default="sand")
    parser.add_argument("--data.root", dest="root", default="datasets/sand")
    parser.add_argument("--keep-memory", action="store_true", help="tell glibc to, as pcloud train does")
    options = parser.parse_args()
    if options.keep_memory:
        keep_freed_memory()
    network = pcloud.load(options.model).network
    episode = pcloud.open_episodes(options.root, "test").read(0, START - 2, START + STEPS + 1)
    with torch.inference_mode():
        rivals = {
            options.model: stepper(network, episode),
            "GNS": stepper(Gns(network.motion), episode),
            "ten times the particles": stepper(network, copies(episode, 10)),
        }
        race(f"A rollout step, {len(episode.kinds):,} particles", rivals, "GNS", options.rounds)


if __name__ == "__main__":
    main()
