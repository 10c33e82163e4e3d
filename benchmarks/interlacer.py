"""The Interlacer with every particle as a token: width 64, 16 features, 3 local and 3 global layers, k = 6.

Times a training step with each local layer, and the growth of time and memory with ten times the particles.
Each includes the graph.
"""

import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from particles import network_of, scene
from timing import arguments, race

from pcloud.core.training.machine import keep_freed_memory
from pcloud.dynamics.geometry.features import State
from pcloud.dynamics.model.integrator import roll


def training_step(local: str, state: State) -> Callable[[], None]:
    network = network_of(local)
    optimiser, truth = torch.optim.AdamW(network.parameters(), 1e-5), state.history[:, -1] + 1e-3

    def step() -> None:
        optimiser.zero_grad()
        next(roll(network, state, [truth])).sub(truth).div(1e-3).square().mean().backward()
        optimiser.step()

    return step


def cost(count: int) -> tuple[float, float]:
    """Seconds of a GRF training step, and the GB that it adds to the peak of a fresh process."""
    keep_freed_memory()
    training_step("grf", scene(256))()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    step, times = training_step("grf", scene(count)), []
    for _ in range(3):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 2**20


def main() -> None:
    parser = arguments(__doc__, rounds=5)
    parser.add_argument("--particles", type=int, default=32768)
    options = parser.parse_args()
    costs = []
    for count in (options.particles, 10 * options.particles):  # first, while this process is small
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            costs.append(pool.apply(cost, (count,)))
        print(f"A training step on {count:,} particles: {costs[-1][0]:.2f} s and {costs[-1][1]:.2f} GB")
    print(
        "Ten times the particles: {:.1f} times the time, {:.1f} times the memory".format(
            *np.divide(*costs[::-1])
        )
    )

    keep_freed_memory()  # as the train command does; it helps every rival alike
    state = scene(options.particles)
    steps = {local: training_step(local, state) for local in ("grf", "message", "unmasked")}
    race(f"A training step, {options.particles:,} particles", dict(steps), "unmasked", options.rounds)


if __name__ == "__main__":
    main()
