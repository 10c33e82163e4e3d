"""How a frame of particles becomes Geometry, and what is known of their motion. A model file stores both."""

import math
from dataclasses import dataclass
from typing import get_args

from pcloud.errors import InputError, check_choice, check_count, check_counts, check_share
from pcloud.ops.knn import Backend


@dataclass
class ParticleSettings:
    """What the network sees of each frame.

    Args:
        history: frames that a step looks at, the present one included.
        spacing: with 0, each particle is a token. Otherwise the particles of one kind in a voxel of this
            size share a token, so that a neighbourhood does not shrink as the particles get denser.
        pieces: if not 0, free particles farther apart than this, or of another colour, are separate clusters.
            A cluster's tokens then share what they learn, and the network may move it as a rigid body.
        colors: read the particles' colours, if the training data has them.
        k: neighbours of each token in the graph.
        backend: the neighbour search. All give the same result.
        walkers: random walks from each token, for GRF layers.
        p_halt: a walk's chance to halt at each step.
        max_length: the most steps of a walk.
        m: spectral coordinates of each token, for WIRE.
    """

    history: int = 3
    spacing: float = 0.0
    pieces: float = 0.0
    colors: bool = True
    k: int = 6
    backend: Backend = "auto"
    walkers: int = 8
    p_halt: float = 0.5
    max_length: int = 4
    m: int = 8

    def __post_init__(self) -> None:
        check_count("geometry.history", self.history, least=2)
        check_counts("geometry.", k=self.k, walkers=self.walkers, max_length=self.max_length, m=self.m)
        check_choice("geometry.backend", self.backend, get_args(Backend))
        for name, size in {"spacing": self.spacing, "pieces": self.pieces}.items():
            if not 0 <= size < math.inf:
                raise InputError(f"geometry.{name} must be 0, or a size in the data's units, not {size}")
        check_share("geometry.p_halt", self.p_halt, whole=False)


@dataclass
class Motion:
    """Typical sizes in the training data, in its units. They are the same along every axis."""

    speed: float = 1.0  # of a moving particle, per frame
    acceleration: float = 1.0  # of a moving free particle, per frame squared
    gap: float = 1.0  # between neighbouring tokens
    extent: float = 1.0  # from a free particle to their centroid
    dimensions: int = 3
    dt: float | None = None  # seconds between frames, if the data says

    @property
    def reach(self) -> float:
        """How far off a free particle feels a driven or a static one."""
        return max(4 * self.gap, 8 * self.speed)
