"""`spectral_coordinates` against SciPy's shift-invert `eigsh`.

SciPy is handed a finished Laplacian; pcloud's time includes building it from the neighbour graph.
"""

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import eigsh
from timing import arguments, race, surface

from pcloud import ops
from pcloud.core.datasets.source import Source

K, M = 20, 10


def compare(title: str, points: np.ndarray, rounds: int) -> None:
    """Time both on a batch of clouds, and compare the eigenvalues."""
    graph = ops.knn_graph(torch.from_numpy(points), K)
    adjacencies = [graph.adjacency(item) for item in range(len(points))]
    problems = [(laplacian(matrix).tocsc(), connected_components(matrix)[0]) for matrix in adjacencies]

    def with_scipy() -> list[np.ndarray]:
        return [np.sort(eigsh(matrix, M + pieces, sigma=-1e-4)[0])[pieces:] for matrix, pieces in problems]

    rivals = {"pcloud": lambda: ops.spectral_coordinates(graph, M), "eigsh": with_scipy}
    race(title, rivals, "eigsh", rounds)
    error = np.abs(ops.spectral_coordinates(graph, M).values.numpy() / with_scipy() - 1).max()
    print(f"\nLargest relative error of an eigenvalue: {error:.1e}")


def main() -> None:
    parser = arguments(__doc__, rounds=5)
    parser.add_argument(
        "--data.root", dest="root", help="take the small clouds from ModelNet40's HDF5 release"
    )
    options = parser.parse_args()
    if options.root:
        shapes = Source("modelnet40", options.root).open("train")
        small = [shapes.cloud(item).points[:1024].astype(np.float32) for item in range(32)]
    else:
        small = [surface(1024, seed) for seed in range(32)]
    compare(f"32 clouds of 1,024 points, m = {M}", np.stack(small), options.rounds)
    compare(f"One cloud of 32,768 points, m = {M}", surface(32768)[None], options.rounds)


if __name__ == "__main__":
    main()
