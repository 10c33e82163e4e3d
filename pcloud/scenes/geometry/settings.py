"""How a scene becomes a voxel pyramid. A model file stores these settings."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import get_args

from pcloud.errors import InputError, check_choice, check_counts
from pcloud.ops.knn import Backend
from pcloud.scenes.geometry.inputs import INPUTS


@dataclass
class SceneSettings:
    """The pyramid, its graphs, and what the network reads beside coordinates.

    Args:
        voxels: the edge of a voxel at each level, in metres, finest first.
        k: neighbours of each voxel in its level's graph.
        m: spectral coordinates. They come from the coarsest graph, and finer voxels inherit them.
        inputs: any of "intensity", "returns" (of an airborne pulse), "colors", and "sensor" (each
            point's place relative to a spinning scanner, for single sweeps).
        backend: the neighbour search. All give the same result.
        slopes: also give each point its height over planes through the lowest points around it.
    """

    voxels: list[float] = field(default_factory=lambda: [0.4, 1.0, 2.5])
    k: int = 12
    m: int = 8
    inputs: list[str] = field(default_factory=lambda: ["intensity", "returns", "colors"])
    backend: Backend = "auto"
    slopes: bool = False

    def __post_init__(self) -> None:
        if not self.voxels or not all(a < b for a, b in pairwise([0, *self.voxels, math.inf])):
            raise InputError(f"geometry.voxels must be rising sizes above zero, not {self.voxels}")
        check_counts("geometry.", k=self.k, m=self.m)
        check_choice("geometry.backend", self.backend, get_args(Backend))
        for name in self.inputs:
            check_choice("each of geometry.inputs", name, INPUTS)
