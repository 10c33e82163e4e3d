"""PyTorch3D's side of against_pytorch3d.py. It runs in PyTorch3D's environment, which has no pcloud.

Each line on stdin is a call in JSON: an operation, a .npy file of clouds, a count, and where to save
the result, if anywhere. One line on stdout says that it is done.
"""

import json
import sys
from functools import cache

import numpy as np
import torch
from pytorch3d.ops import knn_points, sample_farthest_points

OPERATIONS = {
    "knn": lambda clouds, k: knn_points(clouds, clouds, K=k).dists,
    "farthest": lambda clouds, count: sample_farthest_points(clouds, K=count)[1],
}


@cache
def clouds_in(file: str) -> torch.Tensor:
    return torch.from_numpy(np.load(file))


def main() -> None:
    torch.set_num_threads(int(sys.argv[1]))
    for line in sys.stdin:
        operation, file, count, out = json.loads(line)
        result = OPERATIONS[operation](clouds_in(file), count)
        if out:
            np.save(out, result.numpy())
        print("done", flush=True)


if __name__ == "__main__":
    main()
