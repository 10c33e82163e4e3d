"""A rollout as files that ParaView plays: VTK's XML poly data, and a collection that gives their times."""

import base64
import zlib
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np

from pcloud.io.atomic import replacing
from pcloud.io.episodes import Episode

TYPES = {"f4": "Float32", "f8": "Float64", "i4": "Int32", "u1": "UInt8"}
SIDES = ("prediction", "truth")


def write_frames(truth: Episode, prediction: np.ndarray, start: int, folder: Path) -> None:
    """Write `prediction.pvd`, `truth.pvd` and their frames, in place of any that the folder has.

    Points carry `kind`, `error` (the distance between the two) and, if there is one, `color`.
    Time is in seconds if the episode has a `dt`, and otherwise in frames. 2-D data lies at z = 0.

    Args:
        truth: T frames.
        prediction: (T, N, D) for the same frames.
        start: the number of the first of them.
    """
    remove_frames(folder)
    fields = {"kind": truth.kinds.astype(np.uint8)}
    if truth.colors is not None:
        fields["color"] = np.round(255 * truth.colors).astype(np.uint8)
    errors = np.linalg.norm(np.subtract(prediction, truth.positions, dtype=np.float64), axis=2)
    fixed = [_array(name, values) for name, values in fields.items()]
    # A cell for each point: without cells nothing is drawn, and filters keep or drop whole cells.
    ids = np.arange(len(truth.kinds), dtype=np.int32)
    cells = [_array("connectivity", ids), _array("offsets", ids + 1)]
    for side, frames in zip(SIDES, (prediction, truth.positions), strict=True):
        collection = Element("Collection")
        for frame, (points, error) in enumerate(zip(frames, errors, strict=True), start):
            data = Element("PolyData")
            name = f"{side}-{frame:05d}.vtp"
            piece = SubElement(data, "Piece", NumberOfPoints=str(len(ids)), NumberOfVerts=str(len(ids)))
            SubElement(piece, "PointData").extend([*fixed, _array("error", error.astype(np.float32))])
            points = np.pad(points.astype(truth.positions.dtype), ((0, 0), (0, 3 - points.shape[1])))
            SubElement(piece, "Points").append(_array("position", points))
            SubElement(piece, "Verts").extend(cells)
            _save(data, folder / name)
            SubElement(collection, "DataSet", timestep=f"{frame * (truth.dt or 1):.12g}", part="0", file=name)
        _save(collection, folder / f"{side}.pvd")


def remove_frames(folder: Path) -> None:
    """Remove what `write_frames` wrote, and nothing else."""
    for side in SIDES:
        for path in (folder / f"{side}.pvd", *folder.glob(f"{side}-{'[0-9]' * 5}*.vtp")):
            path.unlink(missing_ok=True)


def _array(name: str, values: np.ndarray) -> Element:
    """(N,) or (N, C) values as one compressed block, after a header that VTK decodes separately."""
    raw = values.astype(values.dtype.newbyteorder("<")).tobytes()
    packed = zlib.compress(raw, 1)
    header = np.array([1, len(raw), len(raw), len(packed)], "<u4").tobytes()
    array = Element("DataArray", Name=name, type=TYPES[values.dtype.str[1:]], format="binary")
    array.set("NumberOfComponents", str(values[0].size))
    array.text = (base64.b64encode(header) + base64.b64encode(packed)).decode()
    return array


def _save(content: Element, path: Path) -> None:
    root = Element("VTKFile", type=content.tag, version="0.1", byte_order="LittleEndian")
    root.set("compressor", "vtkZLibDataCompressor")
    root.append(content)
    with replacing(path) as temporary:
        ElementTree(root).write(temporary, encoding="utf-8", xml_declaration=True)
