"""From one RGB-D frame of a table to named objects. It needs Open3D: pip install '.[open3d]'.

python examples/table_scene.py scene.pcd -o objects.png
python examples/table_scene.py depth.png --intrinsics camera-intrinsics.txt -o objects.png
"""

import argparse
from pathlib import Path

import numpy as np
import open3d as o3d
from matplotlib import pyplot as plt
from PIL import Image
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

import pcloud

VOXEL = 0.004  # all lengths are in metres
THICKNESS = 0.012  # of the table's points
GAP = 0.02  # between objects
FEWEST = 150  # points of an object
CAMERA_UP = np.array([0.0, -1.0, 0.0])


def read_frame(path: Path, intrinsics: Path | None) -> pcloud.PointCloud:
    """A cloud in the camera's frame, from a point file or from a depth image in millimetres."""
    if intrinsics is None:
        return pcloud.read(path)
    return pcloud.from_rgbd(np.asarray(Image.open(path)), np.loadtxt(intrinsics), depth_unit=0.001)


def level(cloud: o3d.geometry.PointCloud) -> o3d.geometry.PointCloud:
    """The cloud with z up, and with z = 0 on the largest plane that an upright camera looks down on."""
    rest = cloud
    for _ in range(6):
        plane, members = rest.segment_plane(THICKNESS, ransac_n=3, num_iterations=1000)
        *normal, height = plane * np.sign(plane[3])  # facing the camera
        if np.dot(normal, CAMERA_UP) > 0.5:
            rotation = Rotation.align_vectors([0, 0, 1], normal)[0].as_matrix()
            return cloud.rotate(rotation, center=(0, 0, 0)).translate((0, 0, height))
        rest = rest.select_by_index(members, invert=True)  # a wall
    raise pcloud.InputError("no plane lies below the camera; give a frame of a table, with y pointing down")


def clusters(points: np.ndarray) -> list[np.ndarray]:
    """The groups of points that lie apart, the largest first."""
    labels = np.array(pcloud.to_open3d(pcloud.PointCloud(points)).cluster_dbscan(GAP, min_points=8), int)
    groups = [points[labels == label] for label in range(labels.max(initial=-1) + 1)]
    return sorted(groups, key=len, reverse=True)


def find_objects(points: np.ndarray) -> list[np.ndarray]:
    """The clusters that stand on the plane z = 0, within its outline."""
    table = Delaunay(clusters(points[np.abs(points[:, 2]) < THICKNESS])[0][:, :2])
    return [
        group
        for group in clusters(points[points[:, 2] > THICKNESS])
        if len(group) >= FEWEST
        and group[:, 2].min() < 3 * THICKNESS < group[:, 2].max()
        and np.mean(table.find_simplex(group[:, :2]) >= 0) > 0.25
    ]


def draw(scene: np.ndarray, objects: list[np.ndarray], names: list[str], path: Path) -> None:
    """The scene from above, and each object from the camera's side."""
    figure = plt.figure(figsize=(12, 6), layout="constrained")
    left, right = figure.subfigures(1, 2)
    above = left.subplots(subplot_kw={"aspect": "equal", "title": "from above, in metres"})
    near = scene[np.abs(scene[:, 2]) < THICKNESS]
    above.scatter(*near[:, :2].T, s=0.3, color="lightgrey")
    columns = int(np.ceil(np.sqrt(len(objects))))
    for number, (points, name) in enumerate(zip(objects, names, strict=True)):
        above.scatter(*points[:, :2].T, s=0.3, color=f"C{number}")
        above.annotate(str(number), points[:, :2].mean(0), weight="bold")
        side = right.add_subplot(columns, columns, number + 1, aspect="equal")
        side.scatter(points[:, 0], points[:, 2] + 0.4 * points[:, 1], s=1, color=f"C{number}")
        side.set_title(f"{number}: {name}", size=9)
        side.set_axis_off()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("frame", type=Path, help="a cloud in metres, in the camera's frame; or a depth image")
    parser.add_argument("--intrinsics", type=Path, help="for a depth image: a text file of its 3 x 3 matrix")
    parser.add_argument("--model", default="modelnet40-scan")
    parser.add_argument("-o", "--out", type=Path, default=Path("objects.png"))
    options = parser.parse_args()

    o3d.utility.random.seed(0)
    frame = read_frame(options.frame, options.intrinsics)
    cloud = pcloud.to_open3d(pcloud.PointCloud(frame.points[frame.finite])).voxel_down_sample(VOXEL)
    scene = np.asarray(level(cloud).points)
    objects = find_objects(scene)
    names = [
        f"unfamiliar; nearest {result.name}"
        if result.unfamiliar > 0.5
        else f"{result.name} ({result.scores.max():.0%})"
        for result in pcloud.load(options.model).predict_many(objects, up="z")
    ]
    for number, (points, name) in enumerate(zip(objects, names, strict=True)):
        print(f"{number}: {name}, {100 * points[:, 2].max():.0f} cm high, {len(points):,} points")
    draw(scene, objects, names, options.out)
    print(f"{len(objects)} objects: {options.out}")


if __name__ == "__main__":
    main()
