"""The plane that each point's neighbours lie on."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from pcloud.errors import InputError
from pcloud.ops.graph import KnnGraph
from pcloud.ops.kernels.planes import fit
from pcloud.ops.kernels.threads import thread_map


def tangent_planes(points: Float[Tensor, "*batch n 3"], graph: KnnGraph) -> Float[Tensor, "*batch n 6"]:
    """Each point's `normal normal^T` as xx, yy, zz, xy, xz, yz. It fades where there is no clear plane.

    This is the adjugate of the neighbours' covariance, scaled to a trace of nearly 1. Unlike an
    eigenvector it has no sign to choose, and is finite and continuous on lines, planes and ties.
    """
    if points.shape != (*graph.shape, 3):
        raise InputError(f"the graph is of points {(*graph.shape, 3)}, not {tuple(points.shape)}")
    clouds, indices, weights = (
        part.detach().cpu().reshape(len(graph.counts), *part.shape[-2:]).contiguous().numpy()
        for part in (points.double(), graph.indices, graph.weights.double())
    )
    planes = np.empty((*clouds.shape[:2], 6))
    thread_map(lambda item: fit(clouds[item], indices[item], weights[item], planes[item]), range(len(clouds)))
    return torch.from_numpy(planes).view(*graph.shape, 6).to(graph.weights)
