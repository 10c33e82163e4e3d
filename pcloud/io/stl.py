"""STL meshes, text or binary."""

import io
import re
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError

HEADER_BYTES = 84
TRIANGLE_BYTES = 50


def read_stl(path: Path) -> PointCloud:
    """Read the triangles of all solids. As in the file, each has three points of its own."""
    from trimesh.exchange.stl import load_stl_ascii, load_stl_binary

    content = path.read_bytes()
    triangles = int.from_bytes(content[HEADER_BYTES - 4 : HEADER_BYTES], "little")
    # Binary files may start with "solid" too, so the size decides.
    if len(content) == HEADER_BYTES + triangles * TRIANGLE_BYTES:
        # The title is blanked, because trimesh needs another package for one that is not UTF-8.
        loaded = load_stl_binary(io.BytesIO(bytes(HEADER_BYTES - 4) + content[HEADER_BYTES - 4 :]))
    elif b"\0" not in content and re.match(rb"(\xef\xbb\xbf)?\s*solid", content, re.IGNORECASE):
        # Names go, because trimesh would take a keyword inside one for the real thing.
        text = path.read_text(encoding="utf-8-sig", errors="replace").lower()
        text = re.sub(r"(?m)^[ \t]*(end)? ?(solid).*", r"\1\2", text)
        text = re.sub(r"normal.*", "", text)  # they follow from the vertices, and tools spell NaN many ways
        if not text.rstrip("\x1a \t\n").endswith("endsolid"):
            raise InputError("the last solid has no endsolid: it is cut short; export it again")
        triangles = text.count("endloop")
        try:
            loaded = load_stl_ascii(io.BytesIO(text.encode()))
        except ValueError as error:
            raise InputError(f"each vertex needs 3 numbers with a decimal point ({error})") from error
    else:
        raise InputError(
            f"as binary STL it promises {triangles} triangles, which do not fit its {len(content)} bytes: "
            "it is cut short, or not STL in UTF-8; export it again"
        )
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    points = np.concatenate([np.empty((0, 3)), *(solid["vertices"] for solid in solids)])
    if len(points) != 3 * triangles:
        raise InputError(
            f"{triangles} facets have {len(points)} vertices; each needs three, with a decimal point"
        )
    return PointCloud(points, faces=np.arange(len(points)).reshape(-1, 3))
