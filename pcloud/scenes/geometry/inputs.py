"""What a scene model reads from a cloud beside coordinates. A file's classification is never among it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.geometry.axes import turn_upright
from pcloud.io.crs import Units, units_of

FARTHEST = 1e12  # metres from the scene's middle; its square must fit in float32


class Input(NamedTuple):
    """`read` gives (N, channels) values of about unit size, or None if the cloud lacks them."""

    channels: int
    read: Callable[[PointCloud, np.ndarray, np.ndarray], np.ndarray | None]


class ScenePoints(NamedTuple):
    """A scene's finite rows, or a part of them."""

    points: np.ndarray  # (N, 3) float64 metres from the scene's middle, z up
    inputs: np.ndarray  # (N, channels) float32: for each input a 1 and its values, or zeros if it is absent

    def take(self, rows: np.ndarray | slice) -> "ScenePoints":
        """Some of the rows."""
        return ScenePoints(self.points[rows], self.inputs[rows])


def _field(cloud: PointCloud, rows: np.ndarray, *names: str) -> np.ndarray | None:
    """A numeric field by any of its usual spellings, with zero for values that are not finite."""
    for name, values in cloud.fields.items():
        plain = "".join(filter(str.isalnum, name.lower().removeprefix("scalar")))
        if plain in names and values.dtype.kind in "fiu" and values.size == len(cloud):
            return np.nan_to_num(values.ravel()[rows].astype(np.float32), posinf=0, neginf=0)
    return None


def _intensity(cloud: PointCloud, rows: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """Relative to the scene's mean, because every scanner and format has a unit of its own."""
    values = _field(cloud, rows, "intensity", "remission", "reflectance", "reflectivity", "i")
    if values is None or values.min() == values.max():
        return None
    values = values.astype(np.float64) - min(0.0, values.min())
    return (3 * np.log1p(values / values.mean()) - 2)[:, None]


def _returns(cloud: PointCloud, rows: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """How many echoes of the same pulse came before and after."""
    number, count = _field(cloud, rows, "returnnumber"), _field(cloud, rows, "numberofreturns")
    if number is None or count is None or count.max() <= 1:
        return None
    return np.sqrt(np.stack([number - 1, count - number], 1).clip(0, 4))


def _colors(cloud: PointCloud, rows: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    if cloud.colors is None:
        return None
    colors = np.nan_to_num(cloud.colors[rows].astype(np.float32)).clip(0, 1)
    return None if (colors == colors[0]).all() else 4 * colors - 2


def _sensor(cloud: PointCloud, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Range from the scanner and height over the ground at it, wherever the sweep has been moved to.

    A spinning scanner sends as many rays in each direction, so it stands at the geometric median.
    """
    flat = points[:, 0] + 1j * points[:, 1]
    centre = 0j
    for _ in range(12):  # Weiszfeld's iteration
        pulls = 1 / np.maximum(np.abs(flat - centre), 0.1)
        centre = (flat * pulls).sum() / pulls.sum()
    ranges = np.abs(flat - centre)
    ground = np.quantile(points[ranges <= np.quantile(ranges, 0.3), 2], 0.25)
    return np.stack([1.5 * np.log1p(ranges) - 3.5, np.arcsinh(2 * (points[:, 2] - ground))], 1)


INPUTS = {
    "intensity": Input(1, _intensity),
    "returns": Input(2, _returns),
    "colors": Input(3, _colors),
    "sensor": Input(2, _sensor),
}


def input_columns(names: Sequence[str]) -> dict[str, slice]:
    """Where each input lies in `ScenePoints.inputs`. Its first column says whether it is present."""
    ends = np.cumsum([0, *(1 + INPUTS[name].channels for name in names)]).tolist()
    return {name: slice(*ends[place : place + 2]) for place, name in enumerate(names)}


def input_channels(names: Sequence[str]) -> int:
    """The width of `ScenePoints.inputs`."""
    return sum(1 + INPUTS[name].channels for name in names)


def metres_per_unit(header: Any, scale: float | None) -> Units:
    """An explicit scale, or else the units of a LAS header's coordinate system, or else metres.

    Raises:
        InputError: `scale` is not a positive number.
    """
    if scale is None:
        return (header is not None and units_of(header)) or Units(1.0, 1.0)
    if not 0 < scale < math.inf:
        raise InputError(f"scale must be above zero, such as 0.001 for millimetres, not {scale}")
    return Units(scale, scale)


def scene_points(
    cloud: PointCloud,
    names: Sequence[str],
    up: str = "z",
    scale: float | None = None,
    rows: np.ndarray | None = None,
) -> ScenePoints:
    """The finite rows, or those of a mask, in metres and centred on their median, which strays cannot move.

    Raises:
        InputError: no row is finite, or `scale` is not a positive number.
    """
    horizontal, vertical = metres_per_unit(cloud.las and cloud.las.header, scale)
    rows = cloud.finite if rows is None else rows
    if not rows.any():
        raise InputError(f"none of the {len(cloud)} points has finite coordinates")
    points = np.ascontiguousarray(turn_upright(cloud.points.compress(rows, axis=0), up))
    points -= [np.median(axis) for axis in points.T]
    points *= (horizontal, horizontal, vertical)
    points.clip(-FARTHEST, FARTHEST, out=points)
    inputs = np.zeros((len(points), input_channels(names)), np.float32)
    for name, columns in input_columns(names).items():
        if (values := INPUTS[name].read(cloud, rows, points)) is not None:
            inputs[:, columns.start] = 1
            inputs[:, columns][:, 1:] = values
    return ScenePoints(points, inputs)


def available_inputs(cloud: PointCloud, names: Sequence[str]) -> list[str]:
    """Those of `names` that the cloud has. One that is the same in every row counts as absent."""
    rows = cloud.finite
    if not rows.any():
        return []
    return [
        name for name in names if name == "sensor" or INPUTS[name].read(cloud, rows, cloud.points) is not None
    ]
