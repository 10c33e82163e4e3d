"""What a depth sensor does to a shape, as an augmentation. Shapes lie in the unit ball, with z up."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter

from pcloud.errors import InputError, check_count, check_share
from pcloud.shapes.geometry.surface import UNPACK

Random = np.random.Generator
CLUTTER = -1  # the source row of a point that is not the shape's
FEWEST_VISIBLE = 32  # a view that shows fewer points, such as along a rod, is not taken


@dataclass
class Sensor:
    """Each effect is applied to its own random share of the shapes. Lengths are in radii of the shape.

    Args:
        view: the share that is seen from one viewpoint, so that the shape hides its far side.
        elevation: the lowest and the highest viewpoint, in degrees over the horizon.
        dense: the share of those views that is filled up to as many points as a whole shape has.
        noisy: the share that gets noise, which is largest along the line of sight.
        noise: its largest standard deviation.
        uneven: the share whose density falls off from one side to the other, by up to ten times.
        sparse: the share that keeps few points.
        fewest: the least that those keep.
        floor: the share that stands on a patch of floor.
        wall: the share that has a patch of wall behind it.
        strays: the share that gets up to 20 stray points, within twice its radius.
    """

    view: float = 0.0
    elevation: tuple[float, float] = (0.0, 60.0)
    dense: float = 0.3
    noisy: float = 0.0
    noise: float = 0.025
    uneven: float = 0.0
    sparse: float = 0.0
    fewest: int = 160
    floor: float = 0.0
    wall: float = 0.0
    strays: float = 0.0

    def __post_init__(self) -> None:
        for name in ("view", "dense", "noisy", "noise", "uneven", "sparse", "floor", "wall", "strays"):
            check_share(f"augmentation.sensor.{name}", getattr(self, name))
        check_count("augmentation.sensor.fewest", self.fewest)
        if not -90 <= self.elevation[0] <= self.elevation[1] <= 90:
            raise InputError(f"augmentation.sensor.elevation must rise within ±90, not be {self.elevation}")

    @property
    def active(self) -> bool:
        """Whether it changes any shape."""
        return any((self.view, self.noisy, self.uneven, self.sparse, self.floor, self.wall, self.strays))

    def __call__(
        self, shape: np.ndarray, planes: np.ndarray, random: Random
    ) -> tuple[np.ndarray, np.ndarray]:
        """A scan of (n, 3) points with (n, 6) tangent planes, and the row that each point came from."""
        camera = _camera(random.uniform(0, 2 * np.pi), np.radians(random.uniform(*self.elevation)))
        viewed = random.random() < self.view
        rows = _visible(shape, planes, camera, random) if viewed else np.arange(len(shape))
        points = shape[rows]
        if viewed and random.random() < self.dense:
            added = random.choice(rows, len(shape) - len(rows))
            points = np.vstack([points, _beside(shape[added], planes[added], len(shape), random)])
            rows = np.concatenate([rows, added])
        clutter = [_floor(shape, len(rows), random)] if random.random() < self.floor else []
        clutter += [_wall(shape, camera, len(rows), random)] if random.random() < self.wall else []
        points = np.vstack([points, *clutter])
        rows = np.pad(rows, (0, len(points) - len(rows)), constant_values=CLUTTER)
        kept = self._thinned(points, random)
        points = points[kept]
        if random.random() < self.noisy:
            sideways = min(1.0, random.uniform(0, 1.5))
            spread = random.uniform(0, self.noise) * np.array([sideways, sideways, 1])
            points = points + (random.normal(size=points.shape) * spread) @ camera
        strays = random.uniform(
            -1.5, 1.5, (random.integers(1, 21) if random.random() < self.strays else 0, 3)
        )
        strays = strays[np.linalg.norm(strays, axis=1) < 2]
        return np.vstack([points, strays]), np.pad(rows[kept], (0, len(strays)), constant_values=CLUTTER)

    def _thinned(self, points: np.ndarray, random: Random) -> np.ndarray:
        """The rows that uneven density and sparseness leave."""
        rows = random.permutation(len(points))
        if len(rows) > self.fewest and random.random() < self.uneven:
            along = points[rows] @ random.normal(size=3)
            chances = random.uniform(1, 10) ** ((along.min() - along) / (np.ptp(along) or 1))
            rows = rows[random.random(len(rows)) < np.maximum(chances, self.fewest / len(rows))]
        if len(rows) > self.fewest and random.random() < self.sparse:
            rows = rows[: round(self.fewest * (len(rows) / self.fewest) ** random.uniform(0, 0.7))]
        return rows


def _camera(azimuth: float, elevation: float) -> np.ndarray:
    """Rows: the image's right, its up, and the direction towards the camera."""
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    back = np.array(
        [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    )
    return np.stack([right, np.cross(back, right), back])


def _visible(points: np.ndarray, planes: np.ndarray, camera: np.ndarray, random: Random) -> np.ndarray:
    """The rows that lie near the front of a pinhole camera's depth buffer, whose splats close the gaps."""
    distance = random.uniform(2, 5)
    seen = points @ camera.T
    depths = distance - seen[:, 2]
    pixel = random.uniform(0.7, 1.6) / np.sqrt(len(points))
    pixels = np.floor(seen[:, :2] * (distance / pixel / depths[:, None])).astype(np.intp)
    cells = tuple((pixels - pixels.min(axis=0)).T)
    buffer = np.full([axis.max() + 1 for axis in cells], np.inf)
    np.minimum.at(buffer, cells, depths)
    # A surface that is seen at a slant must not hide itself.
    facing = (planes[:, UNPACK] @ np.outer(camera[2], camera[2]).ravel()).clip(0.05, 1)
    bias = pixel * (random.uniform(1, 3) + random.uniform(0.5, 1.5) * np.sqrt(1 / facing - 1))
    rows = np.flatnonzero(depths <= minimum_filter(buffer, 3)[cells] + bias)
    return rows if len(rows) >= FEWEST_VISIBLE else np.arange(len(points))


def _beside(points: np.ndarray, planes: np.ndarray, count: int, random: Random) -> np.ndarray:
    """New points in the tangent planes of these, about as far off as their neighbours among `count`."""
    steps = random.normal(0, 0.5 / np.sqrt(count), (len(points), 3, 1))
    return points + (steps - planes[:, UNPACK].reshape(-1, 3, 3) @ steps)[..., 0]


def _patch(spans: np.ndarray, count: int, random: Random) -> np.ndarray:
    """Points of a plane around the (n, 2) `spans` of a shape on it: a rectangle, a square or a disc."""
    low, high = spans.min(axis=0), spans.max(axis=0)
    sizes = [(high - low) / 2 * random.uniform(1, 1.5), random.uniform(0.6, 1.2)][random.integers(2)]
    places = random.uniform(-1, 1, (round(count * random.uniform(0.1, 0.45)), 2))
    if random.random() < 0.3:
        places = places[np.linalg.norm(places, axis=1) < 1]
    return (low + high) / 2 + sizes * (places + random.normal(0, 0.08, 2))


def _floor(shape: np.ndarray, count: int, random: Random) -> np.ndarray:
    return np.pad(_patch(shape[:, :2], count, random), ((0, 0), (0, 1)), constant_values=shape[:, 2].min())


def _wall(shape: np.ndarray, camera: np.ndarray, count: int, random: Random) -> np.ndarray:
    axes = np.stack([camera[0], [0, 0, 1], np.cross(camera[0], [0, 0, 1])])
    along = shape @ axes.T
    behind = along[:, 2].min() - random.uniform(0, 0.15)
    return np.pad(_patch(along[:, :2], count, random), ((0, 0), (0, 1)), constant_values=behind) @ axes
