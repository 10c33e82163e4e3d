"""Time and peak memory on large scenes. Each measurement runs in a process of its own.

`predict` labels a LAS or LAZ file with `pcloud predict lidarhd`, and then ten copies of it side by side.
`step` is one training step of a GPS network, with k-MIP attention over all of 500,000 points.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def copies(source: Path, target: Path, count: int) -> None:
    """Write `count` copies of a file in a row along x."""
    import laspy

    las = laspy.read(source)
    step = int(las.X.max()) - int(las.X.min()) + 1
    with laspy.open(target, "w", header=las.header) as writer:
        for _ in range(count):
            writer.write_points(las.points)
            las.X += step


def predict(source: Path, target: Path) -> str:
    import laspy

    from pcloud.cli import main

    if status := main(["predict", "lidarhd", str(source), "-o", str(target)]):
        sys.exit(status)
    with laspy.open(target) as file:
        return f"`pcloud predict lidarhd`, {file.header.point_count:,} points, from LAZ to LAZ"


def step(count: int) -> str:
    import torch
    from timing import surface

    from pcloud.geometry import Topology
    from pcloud.models import GpsNetwork, GpsSettings

    torch.manual_seed(0)
    points = torch.from_numpy(surface(count))
    network = GpsNetwork(3, 2, GpsSettings(width=56, depth=4, heads=4), edge_channels=4)
    optimiser = torch.optim.AdamW(network.parameters())
    logits = network(points, Topology.from_points(points))
    torch.nn.functional.cross_entropy(logits, (points[:, 2] > 0).long()).backward()
    optimiser.step()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())
    return f"a training step on {count:,} points, graph and spectrum included"


def _report(work: Callable[..., str], arguments: tuple[Any, ...], started: float) -> None:
    title = work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"| {title} | {time.time() - started:.1f} s | {peak / 1e9:.2f} GB |")


def measure(work: Callable[..., str], *arguments: Any) -> None:
    """Print a row for `work`, from the start of its process."""
    process = multiprocessing.get_context("spawn").Process(
        target=_report, args=(work, arguments, time.time())
    )
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"the measurement ended with code {process.exitcode}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    tasks = parser.add_subparsers(dest="task", required=True)
    tasks.add_parser("predict").add_argument("file", type=Path)
    tasks.add_parser("step").add_argument("--points", type=int, default=500_000)
    options = parser.parse_args()
    if options.task == "step":
        measure(step, options.points)
        return
    with tempfile.TemporaryDirectory() as folder:
        measure(predict, options.file, Path(folder, "labelled.laz"))
        copies(options.file, Path(folder, "ten.laz"), 10)
        measure(predict, Path(folder, "ten.laz"), Path(folder, "ten-labelled.laz"))


if __name__ == "__main__":
    main()
