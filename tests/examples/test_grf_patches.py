import gzip
import runpy
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("frames", [0, 2])
def test_it_learns_from_images_and_from_videos(tmp_path, frames):
    labels = np.arange(40, dtype=np.uint8) % 2
    images = np.zeros((40, 28, 28), np.uint8)
    images[labels == 0, ::2], images[labels == 1, :, ::2] = 255, 255
    for split in ("train", "t10k"):
        for name, header, array in (("images-idx3", 16, images), ("labels-idx1", 8, labels)):
            (tmp_path / f"{split}-{name}-ubyte.gz").write_bytes(
                gzip.compress(bytes(header) + array.tobytes())
            )
    example = runpy.run_path(EXAMPLES / "grf_patches.py")
    assert example["accuracy"]("grf", 0, Namespace(root=tmp_path, frames=frames, steps=12)) == 1
    assert example["grid_graph"]((2, 3, 4)).adjacency().nnz == 2 * (12 + 2 * 2 * 4 + 2 * 3 * 3)
