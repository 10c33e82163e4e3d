"""What the speed benchmarks share: their clouds, and a fair way to time rivals in one process."""

import argparse
import platform
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch


def surface(count: int, seed: int = 0) -> np.ndarray:
    """(count, 3) float32 random points on a lumpy ring, whose shape also depends on the seed."""
    random = np.random.default_rng(seed)
    around, across = random.uniform(0, 2 * np.pi, (2, count))
    tube = random.uniform(0.3, 0.5) + 0.1 * np.sin(3 * around + across)
    ring = 1 + tube * np.cos(across)
    points = np.stack([ring * np.cos(around), ring * np.sin(around), tube * np.sin(across)], axis=1)
    return (points * random.uniform(0.7, 1.3, 3)).astype(np.float32)


def arguments(description: str | None, rounds: int) -> argparse.ArgumentParser:
    """A parser with the options that every benchmark has."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=rounds, help="timed calls of each rival")
    return parser


def race(title: str, rivals: dict[str, Callable[[], object]], baseline: str, rounds: int) -> None:
    """Print each rival's median time, and its speed as a multiple of the baseline's.

    The rivals take turns, so that a slow minute hits them all. Each turn starts with a pause, in
    which the last rival's threads stop spinning, and an untimed call.
    """
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, call in rivals.items():
            time.sleep(0.1)
            call()
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(values) for name, values in times.items()}
    print(f"\n{title} ({platform.machine()}, {torch.get_num_threads()} threads, median of {rounds})\n")
    print(f"| | ms | times as fast as {baseline} |\n|---|---|---|")
    for name, median in medians.items():
        print(f"| {name} | {1000 * median:.1f} | {medians[baseline] / median:.2f} |")
