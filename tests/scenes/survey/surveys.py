"""Small surveys, and the command line that cuts them into tiles."""

from pathlib import Path

import laspy
import numpy as np
import pyproj

from pcloud.scenes.datasets.generated import generate_scene

PREDICT = ("predict", "lidarhd", "--votes=1")
TILED = (*PREDICT, "--memory=0.008")
CORNER = np.array([5e5, 6e6, 100])


def town(columns=8, rows=1):
    """Scenes of 24 m and about 1,000 points side by side, as x, y, z and intensity."""
    parts = []
    for seed, (column, row) in enumerate(np.ndindex(columns, rows)):
        cloud, _ = generate_scene(seed)
        points = (cloud.points + CORNER + [24 * column, 24 * row, 0]).round(3)
        parts.append(np.column_stack([points, cloud.fields["intensity"] * 1000])[::4])
    return np.concatenate(parts)


def write_survey(path, table, crs="EPSG:32631", **fields):
    las = laspy.create(point_format=6, file_version="1.4")
    las.header.offsets = table[:, :3].min(axis=0).round(-3)
    las.header.scales = [0.001] * 3
    if crs:
        las.header.add_crs(pyproj.CRS(crs))
    las.xyz = table[:, :3]
    las.intensity = table[:, 3].astype(np.uint16)
    for name, values in fields.items():
        las[name] = values
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    las.write(path)


def write_parts(folder, table, columns, rows=1):
    """Cut a survey into files, and return the file of each point."""
    x, y = ((table[:, axis] - table[:, axis].min()) / (np.ptp(table[:, axis]) + 1e-6) for axis in (0, 1))
    parts = (x * columns).astype(int) * rows + (y * rows).astype(int)
    for part in range(columns * rows):
        write_survey(f"{folder}/{part}.laz", table[parts == part])
    return parts


def contents(folder):
    """Every file in it, hidden or not."""
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }
