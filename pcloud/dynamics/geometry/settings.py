"""How a frame of particles becomes Geometry, and what is known of their motion. A model file stores both."""

import math
from dataclasses import KW_ONLY, dataclass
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
        fields: the cell sizes of grids on which density and velocity are smoothed. Tokens then read those
            and not their place in the scene, so that a model of small scenes rolls out large ones. They
            go from fine to coarse, and need z up and every particle a token.
        contacts: a token reads where the robot is nearest to it and to its cluster, and each
            cluster is seen turned about z to where the robot heads. `pieces` then splits touching solids.
        ground: the axis that points up, if all lies on level ground; "" for none. Particles then read their
            height, do not sink into the ground, and need no static ones to stand for it.
        smoothing: if not 0, the given history is made rigid within voxels of this size, against noise.
        materials: the ids of those that the network knows. Of several, each particle reads which it is.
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
    _: KW_ONLY  # so that a subclass's fields keep their places
    fields: tuple[float, ...] = ()
    contacts: bool = False
    ground: str = ""
    smoothing: float = 0.0
    materials: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        self.fields, self.materials = tuple(self.fields), tuple(self.materials)
        check_choice("geometry.ground", self.ground, ("", "x", "y", "z"))
        if self.fields and (self.spacing or self.pieces or self.ground not in ("", "z")):
            raise InputError("geometry.fields needs z up, and neither geometry.spacing nor geometry.pieces")
        if self.contacts and (self.fields or self.ground not in ("", "z")):
            raise InputError("geometry.contacts needs z up, and no geometry.fields")
        if not all(0 < size < math.inf for size in self.fields):
            raise InputError(f"geometry.fields must be sizes in the data's units, not {list(self.fields)}")
        check_count("geometry.history", self.history, least=2)
        check_counts("geometry.", k=self.k, walkers=self.walkers, max_length=self.max_length, m=self.m)
        check_choice("geometry.backend", self.backend, get_args(Backend))
        for name, size in {
            "spacing": self.spacing,
            "pieces": self.pieces,
            "smoothing": self.smoothing,
        }.items():
            if not 0 <= size < math.inf:
                raise InputError(f"geometry.{name} must be 0, or a size in the data's units, not {size}")
        check_share("geometry.p_halt", self.p_halt, whole=False)

    @property
    def turned(self) -> bool:
        """Whether vectors are read in a frame that follows the robot's heading."""
        return bool(self.fields) or self.contacts

    @property
    def told_apart(self) -> tuple[int, ...]:
        """The materials that have an input of their own."""
        return self.materials if len(self.materials) > 1 else ()

    @property
    def up(self) -> int:
        """The number of the `ground` axis."""
        return "xyz".index(self.ground)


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
