"""NumPy `.npz` archives, which hold every array of a cloud as it is."""

from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud


def write_npz(path: Path, cloud: PointCloud) -> None:
    """Store `points`, any `colors`, `normals` and `faces`, and each field under its own name."""
    arrays = {name: getattr(cloud, name) for name in ("points", "colors", "normals", "faces")} | cloud.fields
    with path.open("wb") as file:
        np.savez(file, **{name: values for name, values in arrays.items() if values is not None})
