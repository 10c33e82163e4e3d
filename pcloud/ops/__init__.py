"""Stateless tensor functions. Points are (N, 3), or (B, N, 3) with optional `lengths`."""

from pcloud.ops.edges import Edges
from pcloud.ops.farthest import farthest_points
from pcloud.ops.gated import gated_mean
from pcloud.ops.graph import Graph, KnnGraph
from pcloud.ops.grf import grf_attention
from pcloud.ops.hops import HopWindows, hop_distances, hop_windows
from pcloud.ops.kmip import kmip_attention
from pcloud.ops.knn import knn_graph, nearest_neighbours
from pcloud.ops.planes import tangent_planes
from pcloud.ops.pooled_mlp import pooled_mlp
from pcloud.ops.pooling import max_over_groups, max_over_members, mean_over_groups
from pcloud.ops.render import RenderOutput, project_points, render_points
from pcloud.ops.rigid import rigid_steps
from pcloud.ops.rotary import rotate_pairs
from pcloud.ops.spectral import Spectrum, spectral_coordinates
from pcloud.ops.top_keys import TopKeys, top_keys
from pcloud.ops.walk_budget import WalkBudget, suggest_walks
from pcloud.ops.walks import Walks, sample_walks
from pcloud.ops.window import window_attention

Pictures = RenderOutput  # its released name

__all__ = [
    "Edges",
    "Graph",
    "HopWindows",
    "KnnGraph",
    "Pictures",
    "RenderOutput",
    "Spectrum",
    "TopKeys",
    "WalkBudget",
    "Walks",
    "farthest_points",
    "gated_mean",
    "grf_attention",
    "hop_distances",
    "hop_windows",
    "kmip_attention",
    "knn_graph",
    "max_over_groups",
    "max_over_members",
    "mean_over_groups",
    "nearest_neighbours",
    "pooled_mlp",
    "project_points",
    "render_points",
    "rigid_steps",
    "rotate_pairs",
    "sample_walks",
    "spectral_coordinates",
    "suggest_walks",
    "tangent_planes",
    "top_keys",
    "window_attention",
]
