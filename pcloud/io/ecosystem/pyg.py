"""PyTorch Geometric's `Data`."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.ecosystem.arrays import (
    as_numbers,
    as_origin,
    from_tensor,
    positions,
    unit_colors,
    warn_left_out,
)
from pcloud.io.ecosystem.libraries import require

OWN = ("pos", "color", "normal", "face", "origin", "ptr", "num_nodes")


def to_pyg(cloud: PointCloud, *, origin: ArrayLike | None = None, dtype: Any = None) -> Any:
    """A copy as `Data`, with `pos`, `color`, `normal`, `face` (3, F), and each field under its name.

    Args:
        cloud: the cloud.
        origin: a point to subtract. It is kept as `data.origin`, (1, 3) float64, for `from_pyg`.
        dtype: of points, colours and normals: `torch.float32` (the default) or `torch.float64`.

    Raises:
        ImportError: PyTorch Geometric is missing.
        InputError: float32 would blur the points, as it does at map coordinates.
    """
    data = require("torch_geometric.data").Data()
    import torch

    data.pos = positions(cloud.points, as_origin(origin), dtype)
    if origin is not None:
        data.origin = torch.from_numpy(as_origin(origin)[None])
    for name, triples in (("color", cloud.colors), ("normal", cloud.normals)):
        if triples is not None:
            data[name] = torch.from_numpy(np.array(triples, np.float64, order="C")).to(data.pos.dtype)
    if cloud.faces is not None:
        data.face = torch.from_numpy(np.array(cloud.faces.T, np.int64, order="C"))
    left_out = []
    for name, field in cloud.fields.items():
        values = as_numbers(field)
        if values is None or name in OWN or name.startswith("_"):
            left_out.append(name)
            continue
        if "index" in name:
            message = f"PyTorch Geometric's batches offset {name} as if it held node numbers; rename it"
            warnings.warn(message, stacklevel=2)
        # torch can do little with unsigned types wider than a byte.
        if values.dtype.kind == "u" and values.itemsize > 1 and values.max(initial=0) < 2**63:
            values = values.astype(np.int64)
        data[name] = torch.from_numpy(values)
    warn_left_out(left_out, "PyTorch Geometric holds only numbers, under names that it has not reserved")
    return data


def from_pyg(data: Any) -> PointCloud:
    """A copy of a `Data` on any device, with `origin` added back if it has one.

    Every other tensor with a row per point becomes a field, such as `x`, `y` or `batch`. Edges and
    values per graph are left out. A `Batch` becomes one cloud.

    Raises:
        InputError: this is another type, or it has no `pos` of shape (N, 3).
    """
    if not isinstance(data, require("torch_geometric.data").Data):
        raise InputError(f"from_pyg takes PyTorch Geometric's Data, not {type(data)}")
    import torch

    arrays = {
        name: from_tensor(value)
        for name, value in data.to_dict().items()
        if isinstance(value, torch.Tensor) and value.layout == torch.strided and not name.startswith("edge_")
    }
    points, colors, normals, faces, origin, *_ = (arrays.pop(name, None) for name in OWN)
    if points is None:
        raise InputError("this Data has no pos; set it to the (N, 3) points")
    points = PointCloud(points).points
    if origin is not None:
        origin = origin.reshape(-1, 3)
        points = points + (origin[arrays["batch"]] if len(origin) > 1 else origin)
    return PointCloud(
        points,
        None if colors is None else unit_colors(colors),
        normals,
        None if faces is None else faces.T,
        {name: values for name, values in arrays.items() if values.shape[:1] == (len(points),)},
    )
