"""`PointCloud`: points as a file stores them, and what came with them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcloud.errors import InputError

MOST_COLUMNS = 16  # a wider array is an image, or has a row for each axis,
TALL = 4  # unless it is so many times as long as it is wide


class LasSource(NamedTuple):
    """What it takes to write a LAS file back as it came."""

    header: Any  # a laspy.LasHeader, with its VLRs and EVLRs
    white: int  # the stored value of a full colour: 65535 by the standard, 255 in many files


class PcdSource(NamedTuple):
    """What a PCD header says beyond its fields."""

    width: int
    height: int  # more than 1 if the points are the pixels of an image
    viewpoint: tuple[float, ...]  # the sensor's position, and its rotation as a quaternion


@dataclass(eq=False)
class PointCloud:
    """Points in file order and at full precision. Rows that hold NaN are kept.

    Attributes:
        points: (N, 3) float64. Anything that NumPy can convert is accepted. Masked values become NaN.
        colors: (N, 3) in 0..1, or None.
        normals: (N, 3), or None.
        faces: (F, 3) triangles as rows of `points`, or None if this is not a mesh.
        fields: any other values per point, each (N, ...).
        source: the file that the cloud was read from, which `write` does not replace unasked.
        las: the header of a LAS or LAZ source, which `write` carries into LAS and LAZ.
        pcd: the grid and viewpoint of a PCD source, which `write` carries into PCD.
        unread: what else the source holds, such as "textures". `write` warns that it is left out.
    """

    points: np.ndarray
    colors: np.ndarray | None = None
    normals: np.ndarray | None = None
    faces: np.ndarray | None = None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    source: Path | None = None
    las: LasSource | None = field(default=None, repr=False)
    pcd: PcdSource | None = field(default=None, repr=False)
    unread: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.points, np.ma.MaskedArray) and self.points.dtype.kind in "fiu":
            self.points = np.ma.filled(self.points.astype(np.float64), np.nan)
        self.points = _triples("points", self.points).astype(np.float64, copy=False)
        if self.colors is not None:
            self.colors = _triples("colors", self.colors)
        if self.normals is not None:
            self.normals = _triples("normals", self.normals)
        self.fields = {name: _field(name, values) for name, values in self.fields.items()}
        for name, values in [("colors", self.colors), ("normals", self.normals), *self.fields.items()]:
            if values is not None and len(values) != len(self):
                raise InputError(f"{name} has {len(values)} rows, but there are {len(self)} points")
        if self.faces is not None:
            self.faces = _triples("faces", self.faces)
            if self.faces.dtype.kind == "f":
                raise InputError(f"faces must be whole numbers, not {self.faces.dtype}")
            outside = self.faces[(self.faces < 0) | (self.faces >= len(self))]
            if outside.size:
                raise InputError(f"a face uses vertex {outside[0]}, but there are {len(self)} vertices")

    def __len__(self) -> int:
        return len(self.points)

    @property
    def finite(self) -> np.ndarray:
        """(N,) which rows have three finite coordinates."""
        x, y, z = np.isfinite(self.points).T
        return x & y & z


def as_cloud(values: Any) -> PointCloud:
    """What `predict` takes: a cloud, or an array or tensor whose rows become its points.

    That is (N, 3 or more) with x, y and z first, an organised (H, W, 3 or more), or a structured array or
    data frame with the fields x, y and z, whose other fields are kept.
    """
    if isinstance(values, PointCloud):
        return values
    if getattr(values, "is_floating_point", bool)():  # a tensor, perhaps of a type that NumPy lacks
        values = values.detach().cpu().double()
    if hasattr(values, "to_records") and {*"xyz"} <= {str(name).lower() for name in values.columns}:  # pandas
        values = values.to_records(index=False)
    array = values if isinstance(values, np.ndarray) else as_array("points", values)
    if array.dtype.kind not in "fiuV":
        raise InputError(f"points must be an (N, 3) array of real numbers, not {array.dtype} values")
    if names := {name.lower(): name for name in array.dtype.names or ()}:
        if not names.keys() >= {*"xyz"}:
            raise InputError(f"points need the fields x, y and z, but have {', '.join(names.values())}")
        array = array.reshape(-1)
        points = np.ma.stack([array[names.pop(axis)] for axis in "xyz"], axis=1)
        return PointCloud(points, fields={name: array[name] for name in names.values()})
    widest = max(MOST_COLUMNS, len(array) // TALL) if array.ndim == 2 else MOST_COLUMNS
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= widest:
        raise InputError(
            f"points must be an (N, 3) array, a wider one with x, y and z first, or an organised (H, W, 3), "
            f"not one of shape {array.shape}"
        )
    return PointCloud(array[..., :3].reshape(-1, 3))


def as_array(name: str, values: Any) -> np.ndarray:
    """Anything that NumPy can convert, or a torch tensor on any device."""
    try:
        return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except ValueError as error:
        raise InputError(f"{name} must be an array, but its rows differ in length") from error


def _field(name: str, values: Any) -> np.ndarray:
    array = as_array(name, values)
    if array.ndim == 0:
        raise InputError(f"{name} must have a row for each point, but it is a single value")
    return array


def _triples(name: str, values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # a torch tensor, on any device
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an (N, 3) array, but its rows differ in length") from error
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} must be an (N, 3) array of real numbers, not {array.dtype} values")
    if array.ndim != 2 or array.shape[1] != 3:
        raise InputError(f"{name} must be an (N, 3) array, not one of shape {array.shape}")
    return array
