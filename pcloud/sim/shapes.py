"""The surface, the inside and the colour of MuJoCo's geoms."""

from functools import cache

import numpy as np
import trimesh

from pcloud.sim.engine import mujoco

Shape = mujoco.mjtGeom
GREY = (0.5, 0.5, 0.5, 1.0)  # MuJoCo's default, which lets a material's colour through
SKIN = 0.97  # a point nearer to a surface than this is on it: curved surfaces are drawn as facets


def triangles(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """(F, 3, 3) corners in the geom's frame. An endless plane is cut to the size of the scene."""
    shape = Shape(model.geom_type[geom])
    size = model.geom_size[geom]
    asset = model.geom_dataid[geom]
    if shape in (Shape.mjGEOM_MESH, Shape.mjGEOM_SDF):
        faces = model.mesh_face[model.mesh_faceadr[asset] :][: model.mesh_facenum[asset]]
        return model.mesh_vert[model.mesh_vertadr[asset] + faces].astype(float)
    if shape == Shape.mjGEOM_PLANE:
        return _terrain(np.zeros((2, 2))) * np.where(size > 0, size, model.stat.extent)
    if shape == Shape.mjGEOM_HFIELD:
        rows, columns = model.hfield_nrow[asset], model.hfield_ncol[asset]
        heights = model.hfield_data[model.hfield_adr[asset] :][: rows * columns]
        return _terrain(heights.reshape(rows, columns)) * model.hfield_size[asset, :3]
    if shape == Shape.mjGEOM_BOX:
        return _unit("box") * size
    if shape == Shape.mjGEOM_CYLINDER:
        return _unit("cylinder") * size[[0, 0, 1]]
    corners = _unit("sphere") * (size if shape == Shape.mjGEOM_ELLIPSOID else size[0])
    if shape == Shape.mjGEOM_CAPSULE:
        corners[..., 2] += np.where(corners[..., 2] < -1e-9, -size[1], size[1])
    return corners


def inside(model: mujoco.MjModel, geom: int, points: np.ndarray) -> np.ndarray:
    """Which of (n, 3) points in the geom's frame it hides. Only primitive solids hide any."""
    shape = Shape(model.geom_type[geom])
    size = SKIN * model.geom_size[geom]
    x, y, z = np.abs(points).T
    if shape == Shape.mjGEOM_BOX:
        return (x < size[0]) & (y < size[1]) & (z < size[2])
    if shape == Shape.mjGEOM_CYLINDER:
        return (x**2 + y**2 < size[0] ** 2) & (z < size[1])
    if shape == Shape.mjGEOM_CAPSULE:
        return x**2 + y**2 + np.maximum(z - size[1], 0) ** 2 < size[0] ** 2
    if shape in (Shape.mjGEOM_SPHERE, Shape.mjGEOM_ELLIPSOID):
        return np.square(points / (size if shape == Shape.mjGEOM_ELLIPSOID else size[0])).sum(1) < 1
    return np.zeros(len(points), bool)


def flex_triangles(model: mujoco.MjModel, flex: int) -> np.ndarray:
    """(F, 3) vertex ids of a cloth, or of a soft solid's skin. A cable's edges repeat their second end."""
    axes = model.flex_dim[flex]
    if axes == 3:
        ids = model.flex_shell[model.flex_shelldataadr[flex] :][: 3 * model.flex_shellnum[flex]].reshape(
            -1, 3
        )
    else:
        ids = model.flex_elem[model.flex_elemdataadr[flex] :][: (axes + 1) * model.flex_elemnum[flex]]
        ids = ids.reshape(-1, axes + 1)[:, [0, 1, -1]]
    return ids + model.flex_vertadr[flex]


def rgba(model: mujoco.MjModel, own: np.ndarray, material: int) -> np.ndarray:
    """The colour that MuJoCo would draw, with a texture reduced to its mean."""
    if material < 0:
        return np.clip(own, 0, 1)
    color = np.array(model.mat_rgba[material] if np.allclose(own, GREY) else own)
    texture = model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]
    if texture >= 0:
        pixels = model.tex_width[texture] * model.tex_height[texture]
        channels = model.tex_nchannel[texture]
        values = model.tex_data[model.tex_adr[texture] :][: pixels * channels].reshape(pixels, channels)
        color[:3] *= values[:: pixels // 4099 + 1, :3].mean(0) / 255
    return np.clip(color, 0, 1)


@cache
def _unit(name: str) -> np.ndarray:
    if name == "box":
        return np.array(trimesh.creation.box((2, 2, 2)).triangles)
    if name == "cylinder":
        return np.array(trimesh.creation.cylinder(1, 2, sections=48).triangles)
    return np.array(trimesh.creation.icosphere(3).triangles)


def _terrain(heights: np.ndarray) -> np.ndarray:
    x, y = np.meshgrid(np.linspace(-1, 1, heights.shape[1]), np.linspace(-1, 1, heights.shape[0]))
    grid = np.stack([x, y, heights], axis=-1)
    halves = [
        np.stack([grid[:-1, :-1], corner, grid[1:, 1:]], -2) for corner in (grid[1:, :-1], grid[:-1, 1:])
    ]
    return np.reshape(halves, (-1, 3, 3))
