"""Particles through time."""

from dataclasses import dataclass

import numpy as np

from pcloud.errors import InputError

FREE = 0
STATIC = 1
DRIVEN = 2
KINDS = ("free", "static", "driven")


@dataclass(eq=False)
class Episode:
    """T frames of the same N particles. Its length is T.

    Raises:
        InputError: the arrays' shapes disagree, a position is not finite, or a kind is unknown.
    """

    positions: np.ndarray  # (T, N, 2 or 3): float32 if given so, else float64
    kinds: np.ndarray  # (N,): 0 free, 1 static, 2 driven
    colors: np.ndarray | None = None  # (N, 3) in 0..1
    bodies: np.ndarray | None = None  # (N,): the same id for all particles of one object
    actions: np.ndarray | None = None  # (T, ...): row t is the command that led to frame t
    dt: float | None = None  # seconds between frames
    materials: np.ndarray | None = None  # (N,): the same id for all free particles of one material

    def __post_init__(self) -> None:
        positions = np.asarray(self.positions)
        check_positions(positions.shape, positions.dtype)
        self.positions = positions if positions.dtype == np.float32 else np.asarray(positions, np.float64)
        if not np.isfinite(self.positions).all():
            raise InputError("some positions are not finite; fill the gaps or drop those particles")
        frames, count, _ = positions.shape

        kinds = _shaped("kinds", self.kinds, (count,))
        if not np.isin(kinds, (FREE, STATIC, DRIVEN)).all():
            raise InputError("some kinds are unknown; use 0 for free, 1 for static and 2 for driven")
        self.kinds = kinds.astype(np.int64)
        if self.colors is not None:
            self.colors = _shaped("colors", self.colors, (count, 3)).astype(np.float32)
            if not ((self.colors >= 0) & (self.colors <= 1)).all():
                raise InputError("some colors are outside 0..1; divide bytes by 255")
        if self.bodies is not None:
            self.bodies = _shaped("bodies", self.bodies, (count,)).astype(np.int64)
        if self.materials is not None:
            self.materials = whole_ids("materials", self.materials, count)
        if self.actions is not None:
            self.actions = _shaped("actions", self.actions, (frames, *np.shape(self.actions)[1:]))
        if self.dt is not None and not 0 < self.dt < np.inf:
            raise InputError(f"dt is {self.dt}; give the seconds between frames, above 0")

    def __len__(self) -> int:
        return len(self.positions)


def check_positions(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse an array that cannot be an episode's positions, without reading it."""
    if len(shape) != 3 or shape[2] not in (2, 3) or 0 in shape or dtype.kind not in "fiu":
        raise InputError(f"positions are {shape} of {dtype}; give numbers as (frames, particles, 2 or 3)")


def whole_ids(name: str, values: np.ndarray, count: int) -> np.ndarray:
    """A whole number for each of `count` particles."""
    values = _shaped(name, values, (count,))
    if not (np.isfinite(values).all() and np.array_equal(values, values.astype(np.int64))):
        raise InputError(f"some {name} are not whole numbers; give each particle an id")
    return values.astype(np.int64)


def _shaped(name: str, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != shape or values.dtype.kind not in "fiub":
        raise InputError(f"{name} are {values.shape} of {values.dtype}; give numbers of shape {shape}")
    return values
