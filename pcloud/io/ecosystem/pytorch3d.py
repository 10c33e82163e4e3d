"""PyTorch3D's `Pointclouds`: a batch of clouds with normals and one table of features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.ecosystem.arrays import as_numbers, as_origin, from_tensor, positions, rounded, warn_left_out
from pcloud.io.ecosystem.libraries import require


def to_pytorch3d(
    clouds: PointCloud | Sequence[PointCloud],
    *,
    fields: Sequence[str] = (),
    origin: ArrayLike | None = None,
    dtype: Any = None,
) -> Any:
    """A copy of one cloud or several as `Pointclouds`, whose features are the colours and then `fields`.

    Colours and normals are kept if every cloud has them. `Pointclouds` has no place for faces.

    Args:
        clouds: of any sizes.
        fields: the names of fields with one number per point.
        origin: a point to subtract from every cloud. Give it to `from_pytorch3d` too.
        dtype: `torch.float32` (the default, which PyTorch3D's kernels need) or `torch.float64`.

    Raises:
        ImportError: PyTorch3D is missing.
        InputError: a field is missing, or float32 would blur it or the points, as at map coordinates.
    """
    structures = require("pytorch3d.structures")
    import torch

    clouds = [clouds] if isinstance(clouds, PointCloud) else list(clouds)
    points = [positions(cloud.points, as_origin(origin), dtype) for cloud in clouds]
    triples = {}
    partial = []
    for name in ("colors", "normals"):
        arrays = [array for cloud in clouds if (array := getattr(cloud, name)) is not None]
        if arrays and len(arrays) == len(clouds):
            triples[name] = [torch.from_numpy(np.array(a, np.float64)).to(points[0].dtype) for a in arrays]
        elif arrays:
            partial.append(name)
    warn_left_out(partial, "only some of the clouds have them")
    blocks = [triples["colors"]] if "colors" in triples else []
    blocks += [[_column(cloud, name, dtype) for cloud in clouds] for name in _names(fields)]
    features = [torch.cat(columns, dim=1) for columns in zip(*blocks, strict=True)]
    return structures.Pointclouds(points, triples.get("normals"), features or None)


def from_pytorch3d(
    batch: Any, *, fields: Sequence[str] = (), origin: ArrayLike | None = None
) -> list[PointCloud]:
    """A copy of each cloud of a `Pointclouds` on any device, without its padding.

    Args:
        batch: the clouds.
        fields: names for the last columns of the features. The columns before them become the colours
            if they are three and lie in 0..1, and otherwise the field `features`.
        origin: a point to add to every cloud.

    Raises:
        InputError: this is another type, or it has fewer columns of features than `fields` names.
    """
    if not isinstance(batch, require("pytorch3d.structures").Pointclouds):
        raise InputError(f"from_pytorch3d takes PyTorch3D's Pointclouds, not {type(batch)}")
    fields = _names(fields)
    points = [from_tensor(tensor) + as_origin(origin) for tensor in batch.points_list()]
    normals = [from_tensor(tensor) for tensor in batch.normals_list() or []]
    tables = [from_tensor(tensor) for tensor in batch.features_list() or []]
    tables = tables or [np.empty((len(rows), 0)) for rows in points]
    unnamed = (tables[0].shape[1] if tables else len(fields)) - len(fields)
    if unnamed < 0:
        raise InputError(f"fields names {len(fields)} columns, but the features have {tables[0].shape[1]}")
    colored = unnamed == 3 and not any(((table[:, :3] < 0) | (table[:, :3] > 1)).any() for table in tables)
    clouds = []
    for number, table in enumerate(tables):
        rest = table[:, :unnamed]
        named = {"features": rest} if unnamed and not colored else {}
        named |= zip(fields, table[:, unnamed:].T, strict=True)
        normal = normals[number] if normals else None
        clouds.append(PointCloud(points[number], rest if colored else None, normal, fields=named))
    return clouds


def _names(fields: Sequence[str]) -> Sequence[str]:
    return [fields] if isinstance(fields, str) else fields


def _column(cloud: PointCloud, name: str, dtype: Any) -> Any:
    if name not in cloud.fields:
        raise InputError(f"a cloud has no field {name!r}; it has {', '.join(cloud.fields) or 'none'}")
    values = as_numbers(cloud.fields[name])
    if values is None or values.size != len(cloud):
        raise InputError(f"the field {name!r} does not hold one number per point; leave it out")
    return rounded(values.reshape(-1, 1), dtype, f"field {name!r}", "shift it, or pass dtype=torch.float64")
