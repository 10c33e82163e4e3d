"""Solid patterns of colour, which particles and cameras see alike."""

import numpy as np

from pcloud.sim.engine import mujoco

WAVELENGTHS = (0.015, 0.09)
TEXTURED = 0.75  # the share of the geoms that get a pattern


class Textures:
    """Stripes, checks and blotches in two more colours, for some of the `geoms`."""

    def __init__(self, model: mujoco.MjModel, geoms: np.ndarray, rng: np.random.Generator) -> None:
        shape = model.ngeom, 2  # a layer for each colour
        self._colors = rng.uniform(0.05, 0.95, (*shape, 3))
        directions = rng.standard_normal((*shape, 2, 3))
        shortest, longest = np.log(WAVELENGTHS)
        lengths = np.exp(rng.uniform(shortest, longest, (*shape, 2, 1)))
        self._waves = 2 * np.pi * directions / np.linalg.norm(directions, axis=3, keepdims=True) / lengths
        self._phases = rng.uniform(0, 2 * np.pi, (*shape, 2))
        self._covers = np.zeros(shape)
        self._covers[geoms] = (rng.random((len(geoms), 1)) < TEXTURED) * rng.uniform(0.3, 1, (len(geoms), 2))

    def paint(self, colors: np.ndarray, geoms: np.ndarray, local: np.ndarray) -> np.ndarray:
        """(n, 3) `colors` under the patterns of (n,) geoms, at (n, 3) places in their frames."""
        waves = np.sin(np.einsum("nlwd,nd->nlw", self._waves[geoms], local) + self._phases[geoms])
        covers = self._covers[geoms] * (4 * waves.prod(2)).clip(0, 1)
        for layer in range(covers.shape[1]):
            colors = colors + covers[:, layer, None] * (self._colors[geoms, layer] - colors)
        return colors
