"""Random landforms to lay under a crop, as heights in metres over (N, 2) places."""

import numpy as np
from scipy.ndimage import binary_dilation, label

Random = np.random.Generator
Range = tuple[float, float]
STEEPEST_TOWN = 0.4  # metres of rise in a metre
DEEPEST_PIT = 10.0  # metres
BLOCK = 20.0  # metres; a longer row of houses steps down a slope


def log_uniform(bounds: Range, random: Random) -> float:
    """A number whose logarithm is uniform between those of the bounds."""
    return float(np.exp(random.uniform(*np.log(bounds))))


def frame(places: np.ndarray, origin: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """How far each place lies along and across a line through `origin`."""
    x, y = places[:, 0] - origin[0], places[:, 1] - origin[1]
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def hills(places: np.ndarray, slope: float, waves: Range, random: Random) -> np.ndarray:
    """A plane of up to `slope` degrees, with waves of those lengths, of which some have sharp crests."""
    along, _ = _line(places, random)
    steepest = np.tan(np.radians(slope))
    heights = along * steepest * random.random() ** 1.5
    roughness = steepest * random.random() / 2
    for _ in range(random.integers(7)):
        length = log_uniform(waves, random) / (2 * np.pi)
        wave = np.sin(_winding(places, random)[1] / length)
        if random.random() < 0.25:
            wave = np.abs(wave) * random.choice([-1, 1])
        heights += wave * length * roughness * random.random()
    return heights


def breaks(places: np.ndarray, steps: Range, random: Random) -> np.ndarray:
    """A step or cliff, a flight of terraces, an embankment or a ditch, of such a height."""
    along, across = _winding(places, random)
    height = log_uniform(steps, random)
    face = height * log_uniform((0.01, 2.0), random)
    kind = random.integers(4)
    if kind == 0:  # terraces, or the benches of a quarry
        tread = face + height * log_uniform((0.5, 10), random)
        flights, within = np.divmod(across.clip(0, tread * random.integers(2, 7)), tread)
        profile = flights + (within / face).clip(max=1)
    elif kind == 1:  # its sides slant, or it would be a building
        face = height * random.uniform(0.8, 2.5)
        profile = ((random.uniform(0.5, 9) - np.abs(across)) / face + 1).clip(0, 1)
    else:
        profile = (across / face).clip(0, 1)
    if random.random() < 0.5:  # it runs out into a ramp
        profile = profile * (along / (height * random.uniform(2, 15)) + 1).clip(0, 1)
    return profile * height * random.choice([-1, 1])


def parcels(places: np.ndarray, steps: Range, random: Random) -> np.ndarray:
    """A hillside town's level plots and sloping streets, with retaining walls of about such a height."""
    along, across = _line(places, random)
    size = random.uniform(12, 60, 2)
    gradient = min(log_uniform(steps, random) / size[0], STEEPEST_TOWN) * np.array([1, random.random() / 2])
    rows, within_row = np.divmod(along, size[0])
    shifts = random.uniform(0, size[1], 16)[rows.astype(np.intp) % 16]
    columns, within_column = np.divmod(across + shifts, size[1])
    level = random.random((16, 16))[rows.astype(np.intp) % 16, columns.astype(np.intp) % 16] < 0.75
    offsets = np.stack([within_row, within_column], 1) - size / 2
    return np.stack([along, across], 1) @ gradient - level * (offsets @ gradient)


def pit(places: np.ndarray, steps: Range, random: Random) -> np.ndarray:
    """A sunken yard, a dock or a cutting between walls, which a ramp may lead out of."""
    along, across = _line(places, random)
    depth = min(log_uniform(steps, random), DEEPEST_PIT)
    ramp = depth * (random.uniform(5, 20) if random.random() < 0.5 else 0.01)
    inside = (np.abs(across) < log_uniform((3, 40), random)) & (along < log_uniform((5, 150), random))
    return -depth * inside * (along / ramp + 1).clip(0, 1)


def levelled(heights: np.ndarray, places: np.ndarray, roofs: np.ndarray, random: Random) -> np.ndarray:
    """The heights, with one value for each building among the `roofs`: about that of its uphill side."""
    if not roofs.any():
        return heights
    spacing = np.sqrt(np.ptp(places, axis=0).prod() / len(places))
    corners = places[roofs] - places[roofs].min(axis=0)
    cells = tuple((corners / max(spacing, 0.7, corners.max() / 1000)).astype(np.intp).T)
    plan = np.zeros([axis.max() + 1 for axis in cells], bool)
    plan[cells] = True
    blocks = ((corners + random.uniform(0, BLOCK, 2)) // BLOCK).astype(np.int64) @ [1 << 16, 1]
    buildings = label(binary_dilation(plan))[0][cells].astype(np.int64)
    _, groups = np.unique((buildings << 32) + blocks, return_inverse=True)
    highest = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(highest, groups, heights[roofs])
    mean = np.bincount(groups, heights[roofs]) / np.bincount(groups)
    heights = heights.copy()
    heights[roofs] = np.maximum(mean, highest - random.uniform(0, 2, len(mean)))[groups]
    return heights


def _line(places: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    return frame(places, places[random.integers(len(places))], random.uniform(0, 2 * np.pi))


def _winding(places: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """The frame of a random line that bends now widely and now tightly."""
    along, across = _line(places, random)
    for _ in range(random.integers(4)):
        length = log_uniform((2, 60), random)
        across = across + np.sin(along / length + random.uniform(0, 7)) * length * random.uniform(0, 0.6)
    return along, across
