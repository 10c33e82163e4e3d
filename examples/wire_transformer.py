"""Add WIRE to a plain torch transformer, which then tells near from far on a graph.

The lines marked WIRE are all that it takes. Each node of a random tree must say whether the tree's
marked node is within two hops. Nothing else tells the transformer about the edges.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, scaled_dot_product_attention

from pcloud import ops  # WIRE
from pcloud.nn import Wire  # WIRE

NODES = 12
WIDTH = 32
HEADS = 2
M = 4


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.wire = Wire(head_dim=WIDTH // HEADS, heads=HEADS, m=M)  # WIRE

    def forward(self, tokens: Tensor, spectrum: Tensor) -> Tensor:  # WIRE
        queries, keys, values = self.project(tokens).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        queries, keys = self.wire(queries, keys, spectrum)  # WIRE
        tokens = tokens + scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
        return tokens + self.mlp(tokens)


def random_tree() -> tuple[Tensor, Tensor, Tensor]:
    """Each node's mark, its spectral coordinates, and whether it is near the mark."""
    children = torch.arange(1, NODES)
    edge_index = torch.stack([children, (torch.rand(NODES - 1) * children).long()])
    spectrum = ops.spectral_coordinates(ops.Graph.from_edges(edge_index, NODES), M).vectors  # WIRE
    step = torch.eye(NODES).index_put((*edge_index,), torch.tensor(1.0))
    mark = torch.eye(NODES)[:, torch.randint(NODES, (1,))]
    return mark, spectrum, ((step + step.T).matrix_power(2) @ mark > 0).float()


def accuracy(marks: Tensor, spectra: Tensor, near: Tensor) -> float:
    """Train on all the trees but the first hundred, and score on those."""
    embed, layer, head = parts = nn.Linear(1, WIDTH), Layer(), nn.Linear(WIDTH, 1)
    optimiser = torch.optim.Adam(nn.ModuleList(parts).parameters(), 0.01)

    def logits(rows: Tensor | slice) -> Tensor:
        return head(layer(embed(marks[rows]), spectra[rows]))  # WIRE

    for rows in torch.randint(100, len(marks), (100, 16)):
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits(rows), near[rows]).backward()
        optimiser.step()
    return float(((logits(slice(100)) > 0) == near[:100]).float().mean())


torch.manual_seed(0)
marks, spectra, near = map(torch.stack, zip(*(random_tree() for _ in range(400)), strict=True))
print(f"with WIRE: {accuracy(marks, spectra, near):.2f}")
print(f"without: {accuracy(marks, 0 * spectra, near):.2f}")  # zero coordinates turn nothing
