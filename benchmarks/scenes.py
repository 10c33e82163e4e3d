"""Time and peak memory on large scenes. Each measurement runs in a process of its own.

`predict` labels a LAS or LAZ file with `pcloud predict lidarhd`, and then ten copies of it side by side.
`step` is one training step of a GPS network, with k-MIP attention over all of 500,000 points.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def copies(source: Path, target: Path, count: int) -> None:
    """Write `count` copies of a file in a row along x."""
    import laspy

    las = laspy.read(source)
    step = int(las.X.max()) - int(las.X.min()) + 1
    with laspy.open(target, "w", header=las.header) as writer:
        for _ in range(count):
            writer.write_points(las.points)
            las.X += step


def step(count: int) -> None:
    import torch
    from timing import surface

    from pcloud.geometry import Topology
    from pcloud.graphs.model import GpsNetwork, GpsSettings

    torch.manual_seed(0)
    points = torch.from_numpy(surface(count))
    network = GpsNetwork(3, 2, GpsSettings(width=56, depth=4, heads=4), edge_channels=4)
    optimiser = torch.optim.AdamW(network.parameters())
    logits = network(points, Topology.from_points(points))
    torch.nn.functional.cross_entropy(logits, (points[:, 2] > 0).long()).backward()
    optimiser.step()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())


def measure(title: str, *command: object) -> None:
    """Print a row for a Python command, from the start of its process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"| {title} | {time.perf_counter() - start:.1f} s | {peak / 1e9:.2f} GB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    tasks = parser.add_subparsers(dest="task", required=True)
    tasks.add_parser("predict").add_argument("file", type=Path)
    stepping = tasks.add_parser("step")
    stepping.add_argument("--points", type=int, default=500_000)
    stepping.add_argument("--unmeasured", action="store_true", help="only take the step, in this process")
    options = parser.parse_args()
    if options.task == "step" and options.unmeasured:
        step(options.points)
    elif options.task == "step":
        measure(
            f"a step on {options.points:,} points",
            __file__,
            "step",
            "--unmeasured",
            "--points",
            options.points,
        )
    else:
        with tempfile.TemporaryDirectory() as folder:
            ten, predict = Path(folder, "ten.laz"), ("-m", "pcloud", "predict", "lidarhd")
            measure("the file", *predict, options.file, "-o", Path(folder, "a.laz"))
            measure("the file, one vote", *predict, options.file, "-o", Path(folder, "b.laz"), "--votes", 1)
            copies(options.file, ten, 10)
            measure("ten copies, one vote", *predict, ten, "-o", Path(folder, "c.laz"), "--votes", 1)


if __name__ == "__main__":
    main()
