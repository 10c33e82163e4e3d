"""A GNS-style network (arXiv 2002.09405) in PyTorch Geometric, which `roll` steps as it does an Interlacer.

It has width 64, 6 layers and k = 6, and one hidden layer in an MLP where the paper has two. A particle reads
its past steps, its kind, its height over the ground up to a reach, and its coming step if it is driven.
"""

from types import SimpleNamespace

import torch
from particles import LAYERS, WIDTH, K
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from pcloud.core.network import linear_weights
from pcloud.dynamics.geometry import PADDING, Motion, State
from pcloud.dynamics.geometry.start import ground_level, without_floor
from pcloud.io.episodes import DRIVEN, FREE


def mlp(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH))


class Interaction(MessagePassing):
    def __init__(self) -> None:
        super().__init__("sum")
        self.of_edge, self.of_node = mlp(3 * WIDTH), mlp(2 * WIDTH)

    def forward(self, nodes: Tensor, index: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
        changes = self.edge_updater(index, x=nodes, edges=edges)
        heard = self.propagate(index, changes=changes, size=(len(nodes), len(nodes)))
        return nodes + self.of_node(torch.cat([nodes, heard], 1)), edges + changes

    def edge_update(self, x_i: Tensor, x_j: Tensor, edges: Tensor) -> Tensor:
        return self.of_edge(torch.cat([x_i, x_j, edges], 1))

    def message(self, changes: Tensor) -> Tensor:
        return changes


class Gns(nn.Module):
    """For one scene at a time, with z up. Like the Interlacer, it leaves the table's particles out."""

    def __init__(self, motion: Motion) -> None:
        super().__init__()
        self.motion = motion
        self.of_node, self.of_edge, self.output = mlp(13), mlp(4), nn.Linear(WIDTH, 3)
        self.layers = nn.ModuleList(Interaction() for _ in range(LAYERS))
        for weight in self.output.parameters():
            nn.init.zeros_(weight)

    def clusters(self, state: State) -> None:
        return None

    def begin(self, state: State, clusters: None) -> State:
        tolerance = self.motion.gap / 2
        return without_floor(state._replace(ground=ground_level(state, 2, tolerance)), 2, tolerance)

    def prepare_step(self, state: State, coming: Tensor, clusters: None, seed: int) -> SimpleNamespace:
        kinds = state.kinds[0]
        free = (kinds == FREE).nonzero()[:, 0]
        rows = torch.cat([free, ((kinds != FREE) & (kinds != PADDING)).nonzero()[:, 0]])
        now = state.history[0, -1, rows].detach().numpy()
        nearest = KDTree(now).query(now, K + 1, workers=torch.get_num_threads())[1]
        index = torch.stack(
            [torch.from_numpy(nearest[:, 1:]).flatten(), torch.arange(len(now)).repeat_interleave(K)]
        )
        return SimpleNamespace(frame=SimpleNamespace(rows=rows, free=len(free)), index=index)

    def forward(self, state: State, coming: Tensor, prepared: SimpleNamespace) -> Tensor:
        motion, index, (rows, free) = self.motion, prepared.index, vars(prepared.frame).values()
        history, kinds = state.history[0].index_select(1, rows), state.kinds[0, rows]
        now, velocities = history[-1], history.diff(dim=0)
        pushes = (coming[0, rows] - now) * (kinds == DRIVEN)[:, None]
        heights = ((now[:, 2:] - state.ground) / motion.reach).clamp(max=1)
        own = [*velocities / motion.speed, pushes / motion.speed, heights, nn.functional.one_hot(kinds, 3)]
        offsets = (now.index_select(0, index[0]) - now.index_select(0, index[1])) / motion.gap
        # In bfloat16, a CPU compiles its products anew for each number of rows, so both networks pad them.
        spare = -len(now) % 128 if torch.is_autocast_enabled("cpu") else 0
        index = torch.cat([index, torch.arange(len(now), len(now) + spare).repeat(2, K)], 1)
        offsets = torch.cat([offsets, offsets.norm(dim=1, keepdim=True)], 1)
        nodes = self.of_node(nn.functional.pad(torch.cat(own, 1), (0, 0, 0, spare)))
        edges = self.of_edge(nn.functional.pad(offsets, (0, 0, 0, K * spare)))
        for layer in self.layers:
            nodes, edges = layer(nodes, index, edges)
        with torch.autocast("cpu", enabled=False):
            return velocities[-1, :free] + motion.acceleration * self.output(nodes[:free].float())

    def hidden_matrices(self) -> list[Tensor]:
        return linear_weights(self.layers)
