"""`knn_graph` and `farthest_points` against PyTorch3D's `knn_points` and `sample_farthest_points`.

PyTorch3D's kernels are compiled for another Python, so they run in a second process that holds the
same clouds. Its times include one line through a pipe each way, which the last table measures.
"""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timing import arguments, race, surface

from pcloud import ops

WORKER = Path(__file__).with_name("pytorch3d_worker.py")
K = 16
SIZES = ((32, 1024, 256), (1, 32768, 1024))  # clouds, points in each, and points to pick


def ask(worker: subprocess.Popen[str], operation: str, file: Path, count: int, out: str = "") -> None:
    """Have the worker make one call, and wait for it."""
    print(json.dumps([operation, str(file), count, out]), file=worker.stdin, flush=True)
    if not worker.stdout.readline():
        raise SystemExit("PyTorch3D's process ended early; its error is above")


def covering_radius(clouds: torch.Tensor, picks: torch.Tensor) -> torch.Tensor:
    """(B,) how far a point can be from the nearest pick."""
    centres = clouds.take_along_dim(picks[..., None], dim=1)
    return torch.cdist(clouds, centres).amin(dim=2).amax(dim=1)


def compare(worker: subprocess.Popen[str], folder: Path, size: tuple[int, int, int], rounds: int) -> None:
    """Check that both libraries give the same answers, and time them."""
    batch, points, count = size
    file, out = folder / f"{batch}x{points}.npy", str(folder / "result.npy")
    np.save(file, np.stack([surface(points, seed) for seed in range(batch)]))
    clouds, title = torch.from_numpy(np.load(file)), f"{batch} x {points:,} surface points"

    # PyTorch3D finds each point itself too, gives squared distances, and computes no weights.
    ours, theirs = partial(ops.knn_graph, clouds, K), partial(ask, worker, "knn", file, K + 1)
    theirs(out)
    np.testing.assert_allclose(ours().distances, np.sqrt(np.load(out)[..., 1:]), rtol=1e-4)
    race(f"{title}, k = {K}", {"pcloud": ours, "PyTorch3D": theirs}, "PyTorch3D", rounds)

    # Both start from the first point. They part ways at the first near tie, but cover equally well.
    ours = partial(ops.farthest_points, clouds, count, priority=-torch.arange(points).expand(batch, -1))
    theirs = partial(ask, worker, "farthest", file, count)
    theirs(out)
    radii = (covering_radius(clouds, picks) for picks in (ours(), torch.from_numpy(np.load(out))))
    np.testing.assert_allclose(*radii, rtol=0.03)
    race(f"{title}, the {count:,} farthest", {"pcloud": ours, "PyTorch3D": theirs}, "PyTorch3D", rounds)


def main() -> None:
    parser = arguments(__doc__, rounds=5)
    parser.add_argument("python", help="the Python of an environment with PyTorch3D")
    options = parser.parse_args()
    command = [options.python, str(WORKER), str(torch.get_num_threads())]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker,
    ):
        for size in SIZES:
            compare(worker, Path(folder), size, options.rounds)
        np.save(one := Path(folder, "one.npy"), surface(1)[None])
        race("One point", {"PyTorch3D": partial(ask, worker, "knn", one, 1)}, "PyTorch3D", options.rounds)


if __name__ == "__main__":
    main()
