"""NumPy `.npz` archives, which hold every array of a cloud as it is."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.errors import InputError
from pcloud.io import npy
from pcloud.io.columns import POSITIONS, check_distinct, find, from_columns, unit_colors
from pcloud.io.flattening import checked_colors
from pcloud.limits import check_expansion

DAMAGE = (*npy.DAMAGE, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
ROLES = {
    "points": ("points", "xyz", "vertices", "pos", "positions", "coord", "coords"),
    "colors": ("colors", "colours", "color", "rgb"),
    "normals": ("normals", "normal"),
    "faces": ("faces", "triangles"),
}


def read_npz(path: Path, given: list[str] | None = None) -> PointCloud:
    """Read `points`, or `x`, `y` and `z`, or the only array. Others with a row per point become fields."""
    arrays = _arrays(path)
    if (name := _playing("points", arrays)) or len(arrays) == 1:
        cloud = npy.from_array(arrays.pop(name or next(iter(arrays))), given)
    elif axes := find(arrays, POSITIONS):
        if len({arrays[axis].shape for axis in axes}) > 1:
            raise InputError(f"{', '.join(axes)} differ in shape; save one value per point in each")
        rows = arrays[axes[0]].shape
        cloud = from_columns({name: arrays.pop(name) for name in list(arrays) if arrays[name].shape == rows})
    else:
        raise InputError(f"no array is named points among {', '.join(arrays) or 'none'}; rename one")

    triples = {
        name: each for name, each in arrays.items() if each.shape[1:] == (3,) and each.dtype.kind in "fiu"
    }
    if (name := _playing("colors", triples)) and (colors := unit_colors(arrays[name].T)) is not None:
        cloud.colors = colors
        del arrays[name]
    if name := _playing("normals", triples):
        cloud.normals = arrays.pop(name)
    if name := _playing("faces", triples):
        cloud.faces = arrays.pop(name)
    fields = {name: values for name, values in arrays.items() if values.shape[:1] == (len(cloud),)}
    unread = tuple(f"the array {name}" for name in arrays if name not in fields)
    return replace(cloud, fields=cloud.fields | fields, unread=unread)


def write_npz(path: Path, cloud: PointCloud) -> None:
    """Store `points`, any `colors`, `normals` and `faces`, and each field under its own name."""
    check_distinct([*ROLES, *cloud.fields])
    arrays = dict(zip(ROLES, (cloud.points, checked_colors(cloud), cloud.normals, cloud.faces), strict=True))
    # numpy.savez would take a field called `file` for its own argument.
    with zipfile.ZipFile(path, "w") as archive:
        for name, values in (arrays | cloud.fields).items():
            if values is None:
                continue
            if values.dtype.hasobject:
                raise InputError(f"the field {name!r} holds Python objects; convert it to numbers or text")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, values, allow_pickle=False)


def _arrays(path: Path) -> dict[str, np.ndarray]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            check_expansion(path.stat().st_size, sum(member.file_size for member in archive.infolist()))
            for name in archive.namelist():
                if name.endswith(".npy") and not name.startswith("__MACOSX"):
                    with archive.open(name) as member:
                        if npy.holds_objects(member):
                            raise InputError(f"{name[:-4]}: {npy.OBJECTS}")
                        member.seek(0)
                        arrays[name[:-4]] = np.lib.format.read_array(member, allow_pickle=False)
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"the archive is unsupported ({error}); save it with numpy.savez") from error
    except DAMAGE as error:
        raise InputError(
            f"not a whole .npz archive of plain arrays ({error}); save it again with numpy.savez"
        ) from error
    return arrays


def _playing(role: str, arrays: dict[str, np.ndarray]) -> str | None:
    return next((name for spelling in ROLES[role] for name in arrays if name.lower() == spelling), None)
