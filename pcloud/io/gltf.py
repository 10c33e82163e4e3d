"""glTF 2 and its binary form, GLB: every placed point set or mesh, in the scene's frame."""

import json
import struct
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.scans import joined
from pcloud.limits import check_points

POINTS = 0  # of a primitive's modes
LINES_AND_FANS = (1, 2, 3, 6)
# Extensions that only change how a surface looks, which no point depends on.
COSMETIC = ("KHR_materials_", "KHR_texture_", "KHR_lights_", "EXT_texture_", "KHR_techniques_")


def read_gltf(path: Path) -> PointCloud:
    """Read vertices, their colours and faces. Beside point sets, meshes are left out with a warning."""
    import trimesh

    try:
        description = _description(path)
        _check(description)
        scene = trimesh.load(path, path.suffix.lower()[1:], _resolver(path), force="scene", process=False)
        places = {name: place for place, name in enumerate(scene.geometry)}
        nodes = sorted(scene.graph.nodes_geometry, key=lambda node: places[scene.graph[node][1]])
        placed = [(scene.geometry[name], matrix) for matrix, name in (scene.graph[node] for node in nodes)]
        points = [_part(*own) for own in placed if isinstance(own[0], trimesh.PointCloud)]
        meshes = [_part(*own) for own in placed if isinstance(own[0], trimesh.Trimesh)]
    except (InputError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"its data is in {error.filename or error}, which is missing; copy both") from error
    except Exception as error:  # trimesh checks little, and fails on damage in any way
        raise InputError(f"it is cut short or damaged ({error!r}); copy or export it again") from error
    if points and meshes:  # reconstructions draw their cameras as meshes
        warnings.warn(
            f"{path}: its points are read, and the {len(meshes)} meshes beside them are not", stacklevel=3
        )
    parts = points or meshes
    if not parts and description.get("meshes"):
        raise InputError("it has only lines or fans of triangles, which are unsupported; export triangles")
    primitives = _primitives(description)
    if skipped := sum(own.get("mode") in LINES_AND_FANS for own in primitives):
        warnings.warn(f"{path}: {skipped} of its parts are lines or fans, which are not read", stacklevel=3)
    cloud = joined(parts)
    starts = np.cumsum([0, *map(len, parts)])
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False) if part.faces is not None]
    unread = [f"the {name}" for name in ("textures", "animations") if description.get(name)]
    attributes = {name for own in primitives for name in own["attributes"]} - {"POSITION", "COLOR_0"}
    unread += [f"the attribute {name}" for name in sorted(attributes)]
    return replace(cloud, faces=np.concatenate(faces) if faces else None, fields={}, unread=tuple(unread))


def _resolver(path: Path) -> Any:
    """It finds the files that a glTF names, in whose addresses a space is %20."""
    from trimesh.resolvers import FilePathResolver

    class Beside(FilePathResolver):
        def get(self, name: str) -> bytes:
            return super().get(unquote(name))

    return Beside(str(path))


def _description(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".gltf":
        return json.loads(path.read_bytes())
    with path.open("rb") as file:
        magic, version, size, length = struct.unpack("<4sIII4x", file.read(20))
        if magic != b"glTF":
            raise InputError("it does not start as a GLB file does; export it again")
        if size > path.stat().st_size or length > size:
            raise InputError(f"the header promises {size} bytes: it is cut short; copy or export it again")
        return json.loads(file.read(length)) if version == 2 else {"asset": {"version": version}}


def _primitives(description: dict[str, Any]) -> list[dict[str, Any]]:
    return [own for mesh in description.get("meshes", []) for own in mesh["primitives"]]


def _check(description: dict[str, Any]) -> None:
    """trimesh would give zeros or unscaled integers for what it cannot decode."""
    if not (version := str(description["asset"]["version"])).startswith("2"):
        raise InputError(f"glTF {version} is unsupported; export it as glTF 2")
    if needed := [
        name for name in description.get("extensionsRequired", []) if not name.startswith(COSMETIC)
    ]:
        raise InputError(f"it needs {', '.join(needed)}, which is unsupported; export it uncompressed")
    accessors = description.get("accessors", [])
    if any("sparse" in accessor for accessor in accessors):
        raise InputError("sparse accessors are unsupported; export it without them")
    for own in _primitives(description):
        indexed = own.get("mode") == POINTS and "indices" in own
        if indexed and accessors[own["indices"]]["count"] < accessors[own["attributes"]["POSITION"]]["count"]:
            raise InputError("points that are picked by indices are unsupported; export them without")
    check_points(max((accessor["count"] for accessor in accessors if accessor["type"] == "VEC3"), default=0))


def _part(geometry: Any, matrix: np.ndarray) -> PointCloud:
    points = np.asarray(geometry.vertices, np.float64) @ matrix[:3, :3].T + matrix[:3, 3]
    return PointCloud(points, _colors(geometry.visual, len(points)), faces=getattr(geometry, "faces", None))


def _colors(visual: Any, count: int) -> np.ndarray | None:
    """Those of the vertices, or else of the texture beneath them."""
    colors = getattr(visual, "vertex_attributes", {}).get("color")
    if colors is None and visual.kind == "texture" and visual.uv is not None:
        colors = visual.material.to_color(visual.uv)
    elif colors is None and visual.kind == "vertex":
        colors = visual.vertex_colors
    if colors is None or np.shape(colors)[:-1] != (count,):
        return None
    white = np.iinfo(colors.dtype).max if colors.dtype.kind in "iu" else 1
    return np.asarray(colors[:, :3], np.float32) / np.float32(white)
