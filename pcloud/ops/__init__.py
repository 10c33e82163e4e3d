"""Stateless tensor functions. Points are (N, 3), or (B, N, 3) with optional `lengths`."""

from pcloud.ops.farthest import farthest_points
from pcloud.ops.graph import Graph, KnnGraph
from pcloud.ops.knn import knn_graph, nearest_neighbours
from pcloud.ops.planes import tangent_planes
from pcloud.ops.pooled_mlp import pooled_mlp
from pcloud.ops.pooling import max_over_members
from pcloud.ops.rotary import rotate_pairs
from pcloud.ops.spectral import Spectrum, spectral_coordinates

__all__ = [
    "Graph",
    "KnnGraph",
    "Spectrum",
    "farthest_points",
    "knn_graph",
    "max_over_members",
    "nearest_neighbours",
    "pooled_mlp",
    "rotate_pairs",
    "spectral_coordinates",
    "tangent_planes",
]
