"""E57 surveys: every scan, moved by its pose into the file's frame.

pye57's `read_scan` drops invalid points, most fields and 16-bit colours, so this uses its lower level.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.columns import side_by_side
from pcloud.io.scans import joined
from pcloud.limits import check_points

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
CHANNELS = ("colorRed", "colorGreen", "colorBlue")
NORMAL = ("nor:normalX", "nor:normalY", "nor:normalZ")


def read_e57(path: Path) -> PointCloud:
    """Read all scans in order; the field `scan` numbers them if there are several. Invalid points are NaN."""
    try:
        from pye57 import libe57
    except ImportError as error:
        raise InputError(
            "E57 is unsupported without pye57, which has no wheel for Arm Linux; "
            "with a C++ compiler and Xerces-C, pip install pye57"
        ) from error

    with path.open("rb") as file:
        if file.read(8) != b"ASTM-E57":
            raise InputError("it does not start as an E57 file does; export it again")
    try:
        image = libe57.ImageFile(str(path), "r")
        try:
            nodes = image.root()["data3D"]
            has_images = image.root().isDefined("images2D") and len(image.root()["images2D"]) > 0
            check_points(sum(nodes[place]["points"].childCount() for place in range(len(nodes))))
            scans = [_scan(image, nodes[place]) for place in range(len(nodes))]
        finally:
            image.close()
    except libe57.E57Exception as error:
        detail = str(error).strip().partition("\n")[0]
        if re.search("UnknownFileVersion|NotImplemented|BadCodecs", detail.replace("_", ""), re.IGNORECASE):
            raise InputError(f"this kind of E57 is unsupported ({detail}); export it as E57 1.0") from error
        raise InputError(f"it is cut short or damaged ({detail}); copy or export it again") from error
    return replace(joined(scans), unread=("the images",) if has_images else ())


def _scan(image: Any, node: Any) -> PointCloud:
    from pye57 import libe57

    if node["points"].childCount() == 0:
        return PointCloud(np.empty((0, 3)))
    prototype = libe57.StructureNode(node["points"].prototype())
    columns = _columns(image, node["points"], prototype)
    points = _positions(columns)
    colors = normals = None
    if {*CHANNELS} <= columns.keys():
        channels = [_unit(columns.pop(name), name, node, prototype) for name in CHANNELS]
        colors = side_by_side(channels, np.float32)
    if {*NORMAL} <= columns.keys():
        normals = side_by_side([columns.pop(name) for name in NORMAL], np.float64)

    if node.isDefined("pose/rotation"):
        from scipy.spatial.transform import Rotation

        quaternion = [node["pose"]["rotation"][part].value() for part in "xyzw"]
        if any(quaternion):  # some writers leave zeros to mean no rotation
            turn = Rotation.from_quat(quaternion).as_matrix().T
            points = points @ turn
            normals = None if normals is None else normals @ turn
    if node.isDefined("pose/translation"):
        points += [node["pose"]["translation"][axis].value() for axis in "xyz"]
    return PointCloud(points, colors, normals, fields=columns)


def _columns(image: Any, points: Any, prototype: Any) -> dict[str, np.ndarray]:
    from pye57 import libe57

    count = points.childCount()
    kinds = {prototype[place].elementName(): prototype[place] for place in range(prototype.childCount())}
    numbers = (libe57.FloatNode, libe57.IntegerNode, libe57.ScaledIntegerNode)
    columns = {name: np.empty(count) for name, kind in kinds.items() if isinstance(kind, numbers)}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in columns.items():
        buffers.append(libe57.SourceDestBuffer(image, name, values, count, True, True))
    reader = points.reader(buffers)
    try:
        found = reader.read()
    finally:
        reader.close()
    if found != count:
        raise InputError(f"a scan promises {count} points, but holds {found}; export it again")
    return {
        name: values.astype(np.int64) if isinstance(kinds[name], libe57.IntegerNode) else values
        for name, values in columns.items()
    }


def _positions(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Take the coordinates out of `columns`."""
    from pye57.utils import convert_spherical_to_cartesian

    names = next((names for names in (CARTESIAN, SPHERICAL) if {*names} <= columns.keys()), None)
    if names is None:
        raise InputError("a scan has neither Cartesian nor spherical coordinates; export it again")
    points = side_by_side([columns.pop(name) for name in names], np.float64)
    if names is SPHERICAL:
        points = convert_spherical_to_cartesian(points)
    state = "sphericalInvalidState" if names is SPHERICAL else "cartesianInvalidState"
    if state in columns:
        points[columns.pop(state) != 0] = np.nan
    return points


def _unit(values: np.ndarray, name: str, node: Any, prototype: Any) -> np.ndarray:
    """A colour channel in 0..1, by the scan's limits, or else by those of the channel's type."""
    low = high = 0
    if node.isDefined(f"colorLimits/{name}Minimum") and node.isDefined(f"colorLimits/{name}Maximum"):
        ends = [node["colorLimits"][name + end] for end in ("Minimum", "Maximum")]
        low, high = (end.scaledValue() if hasattr(end, "scaledValue") else end.value() for end in ends)
    if high <= low and values.dtype.kind == "i":
        low, high = prototype[name].minimum(), prototype[name].maximum()
    if not 0 < high - low <= 65535:
        low = 0
        high = next((white for white in (1, 255) if values.max() <= white), 65535)
    return ((values - low) / (high - low)).clip(0, 1)
