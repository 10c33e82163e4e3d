"""`pcloud.read` on large binary PLY and LAS files, against the format's own library: time and memory."""

import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import laspy
import numpy as np
import trimesh
from timing import arguments, race, surface

import pcloud


def write_samples(folder: Path, count: int) -> None:
    """A coloured cloud as each peer writes it."""
    points = 100 * surface(count)
    colors = np.random.default_rng(0).integers(256, size=(count, 3), dtype=np.uint8)
    trimesh.PointCloud(points, colors).export(folder / "cloud.ply")
    las = laspy.LasData(laspy.LasHeader(version="1.2", point_format=3))
    las.xyz = points
    las.red, las.green, las.blue = colors.T * np.uint16(257)
    las.write(folder / "cloud.las")


def las_arrays(path: Path) -> dict[str, np.ndarray]:
    """The scaled coordinates and every other dimension, which laspy unpacks only when asked."""
    las = laspy.read(path)
    names = [name for name in las.point_format.dimension_names if name not in ("X", "Y", "Z")]
    return {"xyz": las.xyz, **{name: np.asarray(las[name]) for name in names}}


def report_memory(path: Path) -> None:
    """Print the peak of one read. A PLY file is mapped, which no allocator sees, so its size is added."""
    tracemalloc.start()
    cloud = pcloud.read(path)
    peak = tracemalloc.get_traced_memory()[1] + (path.stat().st_size if path.suffix == ".ply" else 0)
    tracemalloc.stop()
    held = sum(array.nbytes for array in (cloud.points, cloud.colors, *cloud.fields.values()))
    print(
        f"\npcloud's peak is {peak / 1e6:.0f} MB, {peak / held:.2f} times the {held / 1e6:.0f} MB of arrays."
    )


def compare(path: Path, peers: dict[str, Callable[[], object]], rounds: int) -> None:
    """Race against the peers, of which the first is the baseline and returns the points."""
    baseline = next(iter(peers))
    points = pcloud.read(path).points
    np.testing.assert_array_equal(points, peers[baseline]())
    title = f"{len(points):,} coloured points from {path.suffix}"
    del points
    race(title, {"pcloud": lambda: pcloud.read(path), **peers}, baseline, rounds)
    report_memory(path)


def main() -> None:
    parser = arguments(__doc__, rounds=5)
    parser.add_argument("--points", type=int, default=10_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_samples(Path(folder), options.points)
        ply, las = Path(folder, "cloud.ply"), Path(folder, "cloud.las")
        compare(ply, {"trimesh": lambda: trimesh.load(ply, process=False).vertices}, options.rounds)
        peers = {
            "laspy, coordinates only": lambda: laspy.read(las).xyz,
            "laspy, every dimension": lambda: las_arrays(las),
        }
        compare(las, peers, options.rounds)


if __name__ == "__main__":
    main()
