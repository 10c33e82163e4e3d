"""PLY clouds and meshes, text or binary.

trimesh also reads PLY, but it refuses a binary file that mixes triangles with other polygons, returns
a text file that is cut short as a smaller cloud, and writes coordinates only in single precision.
"""

from pcloud.io.ply.reading import read_ply
from pcloud.io.ply.writing import write_ply

__all__ = ["read_ply", "write_ply"]
