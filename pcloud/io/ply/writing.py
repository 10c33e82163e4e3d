"""Write binary PLY."""

from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io.flattening import as_records, color_levels, flattened, named, portable
from pcloud.io.ply.header import CLASSIC_TYPES


def write_ply(path: Path, cloud: PointCloud) -> None:
    """Write binary PLY with double-precision coordinates and 8-bit colours."""
    columns = named("xyz", cloud.points) + named(("nx", "ny", "nz"), cloud.normals)
    columns += [column for name, values in cloud.fields.items() for column in flattened(name, values)]
    columns = [(name, _classic(name, values)) for name, values in columns]
    place = 3 if cloud.normals is None else 6
    columns[place:place] = named(("red", "green", "blue"), color_levels(cloud, 255))
    vertices = as_records(columns)

    spelled = {dtype: name for name, dtype in CLASSIC_TYPES.items()}
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}"]
    header += [
        f"property {spelled[vertices.dtype[name].str[1:]]} {name}" for name in vertices.dtype.names or ()
    ]
    if cloud.faces is not None:
        header += [f"element face {len(cloud.faces)}", "property list uchar int vertex_indices"]
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        vertices.tofile(file)
        if cloud.faces is not None:
            corners = np.full(len(cloud.faces), 3, np.uint8)
            as_records([("corners", corners), ("vertices", cloud.faces.astype(np.int32))]).tofile(file)


def _classic(name: str, values: np.ndarray) -> np.ndarray:
    values = portable(name, values)
    if values.dtype.str[1:] in CLASSIC_TYPES.values():
        return values
    if max(-int(values.min()), int(values.max())) > 2**53:
        raise InputError(f"PLY cannot hold the 64-bit integers of {name!r}; write .pcd, .las or .npz")
    return values.astype(np.float64)
