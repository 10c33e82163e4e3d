"""What a camera and a tracker do to windows of exact particles, with z up."""

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

PIXELS = 1 << 12  # along each side of the widest image


def seen_from_above(
    points: Float[Tensor, "n 3"], pixel: float, random: np.random.Generator
) -> Bool[Tensor, " n"]:
    """Which points a distant camera sees from any side, 20 to 70 degrees up, with pixels of that size."""
    around, above = random.uniform(-np.pi, np.pi), np.radians(random.uniform(20, 70))
    towards = np.array([np.cos(around) * np.cos(above), np.sin(around) * np.cos(above), np.sin(above)])
    right = np.array([-np.sin(around), np.cos(around), 0])
    x, y, nearness = (points @ points.new_tensor(np.stack([right, np.cross(towards, right), towards], 1))).T
    pixels = ((x / pixel).floor() * PIXELS + (y / pixel).floor()).unique(return_inverse=True)[1]
    front = nearness.new_full((len(points),), -torch.inf).scatter_reduce(0, pixels, nearness, "amax")
    return nearness > front[pixels] - 1.5 * pixel
