"""`knn_graph`, weights included, against other exact searches. Every rival builds its index anew."""

from collections.abc import Callable

import faiss
import numpy as np
import torch
from scipy.spatial import cKDTree
from timing import arguments, race, surface

from pcloud import ops


def optional_rivals(points: np.ndarray, k: int) -> dict[str, Callable[[], object]]:
    """pykdtree and Open3D, where they are installed."""
    rivals: dict[str, Callable[[], object]] = {}
    try:
        from pykdtree.kdtree import KDTree

        rivals["pykdtree"] = lambda: KDTree(points).query(points, k + 1)
    except ImportError as error:
        print(f"pykdtree is left out: {error}")
    try:
        from open3d import core

        def with_open3d() -> object:
            tensor = core.Tensor.from_numpy(points)
            search = core.nns.NearestNeighborSearch(tensor)
            search.knn_index()
            return search.knn_search(tensor, k + 1)

        rivals["Open3D"] = with_open3d
    except (ImportError, OSError) as error:
        print(f"Open3D is left out: {error}")
    return rivals


def main() -> None:
    parser = arguments(__doc__, rounds=7)
    parser.add_argument("--points", type=int, default=32768)
    parser.add_argument("-k", type=int, default=16)
    options = parser.parse_args()
    points, k = surface(options.points), options.k
    tensor = torch.from_numpy(points)

    # The peers find each point itself too, hence k + 1; none of them computes weights.
    rivals = {
        "pcloud": lambda: ops.knn_graph(tensor, k),
        "SciPy": lambda: cKDTree(points).query(points, k + 1, workers=torch.get_num_threads()),
        **optional_rivals(points, k),
        "FAISS flat": lambda: faiss.knn(points, points, k + 1),
        "pcloud, FAISS back end": lambda: ops.knn_graph(tensor, k, "faiss"),
    }
    np.testing.assert_allclose(rivals["pcloud"]().distances, rivals["SciPy"]()[0][:, 1:], rtol=1e-6)
    race(f"{len(points):,} surface points, k = {k}", rivals, "SciPy", options.rounds)


if __name__ == "__main__":
    main()
