"""What sand and dough are made of, and how finely they are recorded. Units are SI."""

from dataclasses import dataclass

SPACING = 0.01  # a particle stands for a cube of this side
CLEARANCE = 0.3 * SPACING  # from a particle to a tool or the table
FRAME_TIME = 0.05
FRAMES = 56


@dataclass(frozen=True)
class Material:
    """Both are softer than real ones, which lengthens the solver's steps. They yield at real stresses."""

    number: int  # its id in an episode, which is GNS's for sand and for goop
    color: tuple[float, float, float]
    density: float
    shear: float
    bulk: float
    cohesion: float  # the shear stress at which it yields without pressure
    friction: float  # what each unit of pressure adds to that
    tension: float  # the most that it bears
    viscosity: float
    table_friction: float
    tool_friction: float
    lumps: bool  # it is laid out in lumps, and not as one bed


MATERIALS = {
    "sand": Material(6, (0.85, 0.68, 0.36), 1600, 2e4, 4e4, 0, 0.65, 0, 0, 0.7, 0.35, lumps=False),
    "dough": Material(7, (0.93, 0.8, 0.62), 1150, 2e4, 3.5e4, 1800, 0, 4500, 25, 0.9, 0.5, lumps=True),
}
