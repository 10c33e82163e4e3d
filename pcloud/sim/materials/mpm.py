"""The material point method (MLS-MPM, Hu et al. 2018) in Warp, on a table whose top is z = 0.

Stress is hypoelastic. Its deviator is capped at `cohesion + friction * pressure`, which is Drucker and
Prager's cone for sand and von Mises' cylinder for dough. Pressure follows the change of volume, so loose
sand bears no load until it has packed again (Dunatunga and Kamrin 2015).

One kernel takes a whole frame on one thread. So an episode repeats exactly, and threads take one each.
"""

import math
from threading import Lock
from typing import TypeAlias

import numpy as np
from scipy.spatial import KDTree

from pcloud.errors import InputError
from pcloud.sim.materials.properties import CLEARANCE, FRAME_TIME, SPACING, Material
from pcloud.sim.materials.tools import Tool

try:
    import warp as wp
except ImportError as error:
    raise InputError(
        f"sand and dough need Warp ({error}); run pip install '.[materials]' in pcloud's folder"
    ) from error

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"enable_backward": False, "fast_math": True, "optimization_level": 3})
_compiling = Lock()

CELL = 1.5 * SPACING
SKIN = 0.7 * CELL  # nodes begin to feel a tool from this far
COURANT = 0.5  # the share of a cell that sound crosses in a substep
GRAVITY = 9.81
CEILING = 0.25
MARGIN = 0.3  # of the grid, around all that the tools and the material cover at first
NEAR_TOOLS = 3  # that a column of the grid is tested against
BELOW = 2  # layers of nodes under the table's top


@wp.struct
class Particle:
    place: wp.vec3
    velocity: wp.vec3
    gradient: wp.mat33  # of the velocity
    deviator: wp.mat33  # of the stress, over the density
    swelling: float  # the logarithm of its volume over that at rest


@wp.struct
class Solid:
    """A rounded box that turns about z, through one frame."""

    half: wp.vec3
    rounding: float
    reach: float  # from its middle, beyond which it touches nothing
    pose: wp.vec4  # x, y, z and yaw
    rate: wp.vec4


@wp.struct
class Constants:
    """Stresses are over the density."""

    shear: float
    bulk: float
    cohesion: float
    friction: float
    tension: float
    viscosity: float
    table_friction: float
    tool_friction: float
    corner: wp.vec3  # of the grid
    far_corner: wp.vec3
    strides: wp.vec3i
    dt: float
    substeps: int


Nodes: TypeAlias = wp.array[wp.vec4]  # momentum and mass, then velocity


@wp.func
def _surface(solid: Solid, time: float, place: wp.vec3) -> wp.vec4:
    """The outward normal, and the signed distance."""
    pose = solid.pose + time * solid.rate
    arm = place - wp.vec3(pose[0], pose[1], pose[2])
    if wp.length_sq(arm) > solid.reach * solid.reach:
        return wp.vec4(0.0, 0.0, 1.0, CELL)
    turn = wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), pose[3])
    local = wp.quat_rotate_inv(turn, arm)
    outside = local - wp.max(wp.min(local, solid.half), -solid.half)
    normal = wp.quat_rotate(turn, wp.normalize(outside))
    return wp.vec4(normal[0], normal[1], normal[2], wp.length(outside) - solid.rounding)


@wp.func
def _slide(velocity: wp.vec3, normal: wp.vec3, friction: float) -> wp.vec3:
    """A velocity relative to a surface, after a contact with Coulomb friction."""
    inward = wp.min(wp.dot(velocity, normal), 0.0)
    along = velocity - inward * normal
    return along * wp.max(1.0 + friction * inward / (wp.length(along) + 1e-9), 0.0)


@wp.func
def _splines(offset: wp.vec3) -> wp.mat33:
    """The quadratic weights of three nodes along each axis."""
    first, second, third = wp.vec3(1.5) - offset, offset - wp.vec3(1.0), offset - wp.vec3(0.5)
    return wp.matrix_from_rows(
        0.5 * wp.cw_mul(first, first),
        wp.vec3(0.75) - wp.cw_mul(second, second),
        0.5 * wp.cw_mul(third, third),
    )


@wp.func
def _base(cells: wp.vec3) -> wp.vec3i:
    return wp.vec3i(int(cells[0] - 0.5), int(cells[1] - 0.5), int(cells[2] - 0.5))


@wp.func
def _to_grid(particle: Particle, own: Constants, nodes: Nodes, used: wp.array[wp.vec3i], count: int) -> int:
    """Returns how many nodes are in use after it."""
    pressure = wp.max(-own.bulk * particle.swelling, -own.tension)
    stress = particle.deviator - pressure * wp.identity(3, float)
    stress += own.viscosity * (particle.gradient + wp.transpose(particle.gradient))
    affine = wp.transpose(particle.gradient * CELL - stress * (4.0 * own.dt / CELL))
    cells = (particle.place - own.corner) / CELL
    base = _base(cells)
    offset = cells - wp.vec3(base)
    weights = _splines(offset)
    first = particle.velocity - offset @ affine
    start = wp.dot(base, own.strides)
    for i in range(3):
        for j in range(3):
            for k in range(3):
                moving = first + float(i) * affine[0] + float(j) * affine[1] + float(k) * affine[2]
                weight = weights[i, 0] * weights[j, 1] * weights[k, 2] + 1e-12
                node = start + i * own.strides[0] + j * own.strides[1] + k
                before = nodes[node]
                if before[3] == 0.0:
                    used[count] = base + wp.vec3i(i, j, k)
                    count += 1
                nodes[node] = before + weight * wp.vec4(moving[0], moving[1], moving[2], 1.0)
    return count


@wp.func
def _node_velocity(
    node: wp.vec3i, sums: wp.vec4, own: Constants, solids: wp.array[Solid], near: wp.array3d[int], time: float
) -> wp.vec3:
    velocity = wp.vec3(sums[0], sums[1], sums[2]) / sums[3] - wp.vec3(0.0, 0.0, GRAVITY * own.dt)
    place = own.corner + CELL * wp.vec3(node)
    for choice in range(near.shape[2]):
        solid = solids[near[node[0], node[1], choice]]
        surface = _surface(solid, time, place)
        if surface[3] < SKIN:
            pose = solid.pose + time * solid.rate
            spin = solid.rate[3] * wp.vec3(pose[1] - place[1], place[0] - pose[0], 0.0)
            carried = wp.vec3(solid.rate[0], solid.rate[1], solid.rate[2]) + spin
            normal = wp.vec3(surface[0], surface[1], surface[2])
            # A node's contact sets in gradually, or a tool would jolt the material at every cell.
            # Deep nodes go with the tool altogether: they may face the wrong side.
            sliding = carried + _slide(velocity - carried, normal, own.tool_friction)
            velocity = wp.lerp(velocity, sliding, wp.smoothstep(SKIN, 0.3 * CELL, surface[3]))
            velocity = wp.lerp(
                velocity, carried, wp.smoothstep(0.6 * CELL, -0.5 * solid.rounding, surface[3])
            )
    if node[2] <= BELOW:
        velocity = _slide(velocity, wp.vec3(0.0, 0.0, 1.0), own.table_friction)
    return velocity


@wp.func
def _from_grid(particle: Particle, own: Constants, nodes: Nodes) -> Particle:
    cells = (particle.place - own.corner) / CELL
    base = _base(cells)
    offset = cells - wp.vec3(base)
    weights = _splines(offset)
    start = wp.dot(base, own.strides)
    velocity, along_x, along_y, along_z = wp.vec3(), wp.vec3(), wp.vec3(), wp.vec3()
    for i in range(3):
        for j in range(3):
            for k in range(3):
                node = nodes[start + i * own.strides[0] + j * own.strides[1] + k]
                share = weights[i, 0] * weights[j, 1] * weights[k, 2] * wp.vec3(node[0], node[1], node[2])
                velocity += share
                along_x += float(i) * share
                along_y += float(j) * share
                along_z += float(k) * share
    gradient = (wp.matrix_from_cols(along_x, along_y, along_z) - wp.outer(velocity, offset)) * (4.0 / CELL)

    change = own.dt * gradient
    strain, spin = 0.5 * (change + wp.transpose(change)), 0.5 * (change - wp.transpose(change))
    particle.swelling += wp.trace(strain)
    deviator = particle.deviator + spin @ particle.deviator - particle.deviator @ spin
    deviator += 2.0 * own.shear * (strain - wp.trace(strain) / 3.0 * wp.identity(3, float))
    strength = own.cohesion + own.friction * wp.max(-own.bulk * particle.swelling, 0.0)
    particle.deviator = deviator * wp.min(strength / wp.sqrt(0.5 * wp.ddot(deviator, deviator) + 1e-12), 1.0)
    particle.gradient = gradient
    particle.velocity = velocity
    particle.place += own.dt * velocity
    return particle


@wp.func
def _kept_clear(
    place: wp.vec3, own: Constants, solids: wp.array[Solid], near: wp.array3d[int], time: float
) -> wp.vec3:
    """The grid is too coarse to keep every particle out of the tools."""
    column = _base((place - own.corner) / CELL + wp.vec3(1.0))
    for choice in range(near.shape[2]):
        surface = _surface(solids[near[column[0], column[1], choice]], time, place)
        place += wp.max(CLEARANCE - surface[3], 0.0) * wp.vec3(surface[0], surface[1], surface[2])
    return place


@wp.kernel
def _frame(
    particles: wp.array[Particle],
    own: Constants,
    solids: wp.array[Solid],
    near: wp.array3d[int],
    nodes: Nodes,
    used: wp.array[wp.vec3i],
) -> None:
    lowest = wp.vec3(own.corner[0] + 2.0 * CELL, own.corner[1] + 2.0 * CELL, CLEARANCE)
    highest = own.far_corner - wp.vec3(3.0 * CELL)
    for substep in range(own.substeps):
        time = float(substep + 1) * own.dt
        count = wp.int32(0)
        for row in range(particles.shape[0]):
            count = _to_grid(particles[row], own, nodes, used, count)
        for row in range(count):
            node = wp.dot(used[row], own.strides)
            velocity = _node_velocity(used[row], nodes[node], own, solids, near, time)
            nodes[node] = wp.vec4(velocity[0], velocity[1], velocity[2], 1.0)
        for row in range(particles.shape[0]):
            particle = _from_grid(particles[row], own, nodes)
            place = _kept_clear(particle.place, own, solids, near, time)
            place = wp.max(wp.min(place, highest), lowest)
            particle.swelling -= wp.length(place - particle.place) / SPACING  # or volume would be lost
            particle.place = place
            particles[row] = particle
        for row in range(count):
            nodes[wp.dot(used[row], own.strides)] = wp.vec4()


class Continuum:
    """A material that starts at rest at the (N, 3) `places`, and the tools that move through it."""

    def __init__(self, material: Material, places: np.ndarray, tools: list[Tool]) -> None:
        with _compiling:
            wp.load_module(__name__, device="cpu")
        self._poses = np.stack([tool.poses for tool in tools], 1)
        covered = np.concatenate([places[:, :2], self._poses[..., :2].reshape(-1, 2)])
        corner = np.r_[covered.min(0) - MARGIN, -BELOW * CELL]
        shape = tuple(np.ceil((np.r_[covered.max(0) + MARGIN, CEILING] - corner) / CELL).astype(int).tolist())
        self._columns = corner[:2] + CELL * np.moveaxis(np.indices(shape[:2]), 0, 2)
        self._constants = _constants(material, corner, shape)
        self._nodes = wp.zeros(math.prod(shape), wp.vec4, device="cpu")
        self._used = wp.zeros(math.prod(shape), wp.vec3i, device="cpu")
        self._particles = wp.zeros(len(places), Particle, device="cpu")
        self._particles.numpy()["place"] = places
        self._solids = wp.zeros(len(tools), Solid, device="cpu")
        self._solids.numpy()["half"] = [tool.half for tool in tools]
        self._solids.numpy()["rounding"] = [tool.rounding for tool in tools]
        self._solids.numpy()["reach"] = [np.linalg.norm(tool.half) + tool.rounding + SKIN for tool in tools]

    def advance(self, start: int, end: int) -> np.ndarray:
        """The places after a frame in which the tools go from one of their poses to another."""
        return self.move(self._poses[start], self._poses[end])

    def move(self, poses: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The same between any (tools, 4) poses within the range of their own."""
        self._solids.numpy()["pose"] = poses
        self._solids.numpy()["rate"] = (ends - poses) / FRAME_TIME
        nearest = KDTree(poses[:, :2]).query(self._columns, range(1, min(NEAR_TOOLS, len(poses)) + 1))[1]
        near = wp.array(nearest, wp.int32, device="cpu")
        inputs = self._particles, self._constants, self._solids, near, self._nodes, self._used
        wp.launch(_frame, 1, inputs, device="cpu")
        return self._particles.numpy()["place"].copy()


def _constants(material: Material, corner: np.ndarray, shape: tuple[int, ...]) -> Constants:
    own = Constants()
    for name in ("shear", "bulk", "cohesion", "tension", "viscosity"):
        setattr(own, name, getattr(material, name) / material.density)
    for name in ("friction", "table_friction", "tool_friction"):
        setattr(own, name, getattr(material, name))
    own.corner = wp.vec3(*corner)
    own.far_corner = wp.vec3(*corner + CELL * np.array(shape))
    own.strides = wp.vec3i(shape[1] * shape[2], shape[2], 1)
    own.substeps = math.ceil(FRAME_TIME * math.sqrt(own.bulk + 4 / 3 * own.shear) / (COURANT * CELL))
    own.dt = FRAME_TIME / own.substeps
    return own
