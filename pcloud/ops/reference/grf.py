"""GRF-masked attention with dense matrices, and the mask that the walks estimate."""

import torch
from torch import Tensor

from pcloud.ops.graph import Graph
from pcloud.ops.grf_host import FLOOR
from pcloud.ops.visits import Visits
from pcloud.ops.walks import SampledWalks


def exact_mask(graph: Graph, f: Tensor) -> Tensor:
    """`Phi Phi^T` of one graph in float64: the mean of `sample_walks(graph).mask(f)` over seeds."""
    adjacency = torch.from_numpy(graph.adjacency().toarray())
    roots = adjacency.sum(1).rsqrt().nan_to_num(posinf=0)
    step = roots[:, None] * adjacency * roots
    phi = torch.stack([weight * step.matrix_power(power) for power, weight in enumerate(f)]).sum(0)
    return phi @ phi.T


def grf_attention(q: Tensor, k: Tensor, v: Tensor, walks: SampledWalks, f: Tensor) -> Tensor:
    """The twin of `ops.grf_attention`, for the walks of one graph."""
    queries, keys = (_loads(walks, visits).to(q) for visits in (walks.queries, walks.keys))
    if walks.symmetric:
        first, second = (torch.einsum("...t,tiu->...iu", f, loads) for loads in (queries, keys))
        mask = first @ second.mT
    else:
        steps = torch.arange(f.shape[-1])
        mask = torch.einsum("...s,...t,stij->...ij", f, f, queries[steps[:, None] + steps])
    shares = mask * (q @ k.mT)
    totals = shares.sum(-1, keepdim=True)
    return (shares @ v / totals.clamp(min=FLOOR)).masked_fill(totals <= FLOOR, 0)


def _loads(walks: SampledWalks, visits: Visits) -> Tensor:
    """What the walkers of node i left on node u at step t, as (t, i, u)."""
    loads = torch.zeros(len(visits.loads), len(walks.rows), len(walks.rows))
    for node, row in enumerate(walks.rows):
        own = slice(visits.starts[node], visits.starts[node + 1])
        loads[:, row, walks.rows[visits.hubs[own]]] = visits.loads[:, own]
    return loads
