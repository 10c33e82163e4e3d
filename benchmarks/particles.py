"""The scene and the Interlacer that the benchmarks of dynamics time."""

import torch
from timing import surface
from torch import nn

from pcloud.dynamics.geometry import Motion, ParticleSettings
from pcloud.dynamics.geometry.features import State
from pcloud.dynamics.model.interlacer import Interlacer, InterlacerSettings

WIDTH, LAYERS, K = 64, 6, 6


def scene(count: int) -> State:
    """A drifting surface, of which half is free, and a quarter each static and driven."""
    points = torch.from_numpy(surface(count))
    kinds = torch.tensor([0, 0, 1, 2])[(points[:, 0] > 0) * 2 + (points[:, 1] > 0)]
    history = points + 1e-3 * torch.arange(3)[:, None, None] * points.roll(1, 1)
    return State(history[None], kinds[None], torch.rand(1, count, 4))


def network_of(local: str) -> Interlacer:
    settings = InterlacerSettings(local, width=WIDTH, depth=LAYERS // 2, key_width=16)
    network = Interlacer(settings, ParticleSettings(k=K), Motion(1e-3, 1e-4, 0.01))
    nn.init.normal_(network.output.weight, std=0.1)
    return network
