"""How a cloud becomes Geometry. A model file stores these settings."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from pcloud.errors import InputError, check_choice, check_count, check_counts
from pcloud.ops.knn import Backend, Weighting
from pcloud.ops.spectral import TOLERANCE, Signs

Pose = Literal["upright", "invariant"]


@dataclass
class GeometrySettings:
    """Preprocessing, the neighbour graph and its spectrum, and the patches.

    Args:
        points: a larger cloud is thinned to this many points, and a mesh is sampled with them.
        pose: "upright" keeps the axes, with z up. "invariant" uses axes found in the shape itself.
        k: neighbours of each point in the graph.
        m: spectral coordinates of each point.
        backend: the neighbour search. All give the same result.
        weighting: "fading" edge weights, or "binary" ones as published.
        normalised: use the normalised Laplacian.
        signs: the eigenvectors' sign rule: "cubes", "soft" or "raw".
        centres: farthest-point centres in each stage. The last stage's centres are the tokens.
        neighbours: points around each centre, in each stage.
        tolerance: about the error left in a spectral coordinate. An invariant pose takes the default at most.
    """

    points: int = 1024
    pose: Pose = "upright"
    k: int = 20
    m: int = 10
    backend: Backend = "auto"
    weighting: Weighting = "fading"
    normalised: bool = False
    signs: Signs = "cubes"
    centres: list[int] = field(default_factory=lambda: [64])
    neighbours: list[int] = field(default_factory=lambda: [24])
    tolerance: float = TOLERANCE

    def __post_init__(self) -> None:
        for name, kind in {"pose": Pose, "backend": Backend, "weighting": Weighting, "signs": Signs}.items():
            check_choice(f"geometry.{name}", getattr(self, name), get_args(kind))
        check_count("geometry.points", self.points, least=2)
        check_counts("geometry.", k=self.k, m=self.m)
        if not 0 < self.tolerance < 1:
            raise InputError(f"geometry.tolerance must lie between 0 and 1, not {self.tolerance}")
        if not self.centres or len(self.centres) != len(self.neighbours):
            raise InputError("geometry.centres and geometry.neighbours each need one number per stage")
        for centres, neighbours in zip(self.centres, self.neighbours, strict=True):
            check_count("geometry.centres", centres, least=2)
            check_count("geometry.neighbours", neighbours)
