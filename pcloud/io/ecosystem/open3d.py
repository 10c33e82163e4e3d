"""Open3D's clouds and triangle meshes, of the legacy and the tensor kind."""

from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.ecosystem.arrays import as_numbers, unit_colors, warn_left_out
from pcloud.io.ecosystem.libraries import require

OWN = ("positions", "colors", "normals")


def to_open3d(cloud: PointCloud, *, tensor: bool = False) -> Any:
    """A copy as Open3D's `PointCloud`, or as its `TriangleMesh` if there are faces. Points stay float64.

    Args:
        cloud: the cloud.
        tensor: use `open3d.t.geometry`, which also holds the fields; a field of shape (N,) becomes
            (N, 1), as in Open3D's own readers. The legacy kind has no place for fields.

    Raises:
        ImportError: Open3D is missing or does not load.
    """
    open3d = require("open3d")
    if not tensor:
        return _to_legacy(open3d, cloud)
    if cloud.faces is None:
        geometry = open3d.t.geometry.PointCloud()
        attributes = geometry.point
    else:
        geometry = open3d.t.geometry.TriangleMesh()
        geometry.triangle.indices = open3d.core.Tensor(np.array(cloud.faces, np.int64, order="C"))
        attributes = geometry.vertex
    # Open3D's kernels want colours and normals of the points' own type.
    for name, triples in zip(OWN, (cloud.points, cloud.colors, cloud.normals), strict=True):
        if triples is not None:
            attributes[name] = open3d.core.Tensor(np.array(triples, np.float64, order="C"))
    left_out = []
    for name, field in cloud.fields.items():
        values = as_numbers(field)
        if values is None or name in OWN:
            left_out.append(name)
            continue
        values = values.astype(np.float32) if values.dtype == np.float16 else values
        try:
            attributes[name] = open3d.core.Tensor(values[:, None] if values.ndim == 1 else values)
        except KeyError:
            left_out.append(name)
    warn_left_out(left_out, "Open3D holds only numbers, under names that it has not reserved")
    return geometry


def from_open3d(geometry: Any) -> PointCloud:
    """A copy of an Open3D cloud or triangle mesh of either kind, on any device.

    The tensor kind's other attributes per point become fields, those of shape (N, 1) as (N,).

    Raises:
        InputError: this is another type.
    """
    open3d = require("open3d")
    if isinstance(geometry, open3d.geometry.PointCloud):
        return PointCloud(np.array(geometry.points), _filled(geometry.colors), _filled(geometry.normals))
    if isinstance(geometry, open3d.geometry.TriangleMesh):
        parts = (geometry.vertex_colors, geometry.vertex_normals, geometry.triangles)
        colors, normals, faces = map(_filled, parts)
        return PointCloud(np.array(geometry.vertices), colors, normals, faces)
    if isinstance(geometry, open3d.t.geometry.PointCloud):
        return _from_attributes(geometry.point, None)
    if isinstance(geometry, open3d.t.geometry.TriangleMesh):
        faces = _filled(geometry.triangle.indices.cpu().numpy()) if "indices" in geometry.triangle else None
        return _from_attributes(geometry.vertex, faces)
    raise InputError(f"from_open3d takes Open3D's PointCloud or TriangleMesh, not {type(geometry)}")


def _to_legacy(open3d: Any, cloud: PointCloud) -> Any:
    names: tuple[str, ...]
    if cloud.faces is None:
        geometry = open3d.geometry.PointCloud()
        names = ("points", "colors", "normals")
    else:
        geometry = open3d.geometry.TriangleMesh()
        names = ("vertices", "vertex_colors", "vertex_normals")
        geometry.triangles = open3d.utility.Vector3iVector(np.array(cloud.faces, np.int32, order="C"))
    for name, triples in zip(names, (cloud.points, cloud.colors, cloud.normals), strict=True):
        if triples is not None:
            # Open3D refuses a read-only array, and copies any but a packed float64 one row by row.
            setattr(
                geometry, name, open3d.utility.Vector3dVector(np.require(triples, np.float64, ["C", "W"]))
            )
    return geometry


def _from_attributes(attributes: Any, faces: np.ndarray | None) -> PointCloud:
    arrays = {name: tensor.cpu().numpy().copy() for name, tensor in sorted(attributes.items())}
    points, colors, normals = (arrays.pop(name, None) for name in OWN)
    return PointCloud(
        np.empty((0, 3)) if points is None else points,
        None if colors is None else unit_colors(colors[:, :3]),
        normals,
        faces,
        {name: values[:, 0] if values.shape[1:] == (1,) else values for name, values in arrays.items()},
    )


def _filled(values: Any) -> np.ndarray | None:
    return np.array(values) if len(values) else None
