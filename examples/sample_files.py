"""Write generated files for the walk-through in docs/own-data.md: shapes/, furniture/ and new/."""

from pathlib import Path

import pcloud
from pcloud.shapes.datasets.generated import generate, generate_parts

shapes = generate("train")
for points, label, name in list(zip(shapes.sources, shapes.labels, shapes.names, strict=True))[:96]:
    if shapes.classes[label] in ("helix", "torus", "cone"):
        pcloud.write(Path("shapes", shapes.classes[label], f"{name}.ply"), pcloud.PointCloud(points))

furniture = generate_parts("train")
chairs = [row for row, label in enumerate(furniture.labels) if furniture.classes[label] == "Chair"]
for row in chairs[:16]:
    cloud = pcloud.PointCloud(furniture.sources[row], fields={"label": furniture.parts[row]})
    pcloud.write(Path("furniture", f"{furniture.names[row]}.ply"), cloud)
Path("furniture", "classes.txt").write_text("0 seat\n1 leg\n2 back\n")

pcloud.write("new/ring.pcd", pcloud.PointCloud(shapes.sources[-1]))
pcloud.write("new/chair.las", pcloud.PointCloud(furniture.sources[chairs[-1]]))
