"""The Interlacer with every particle as a token: width 64, 16 features, 3 local and 3 global layers, k = 6.

Times a training step with each local layer, a rollout step against a GNS-style network in PyTorch
Geometric, and the growth of time and memory with ten times the particles. Each includes the graph.
In both networks an MLP has one hidden layer of that width.
"""

import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from particles import LAYERS, WIDTH, K, network_of, scene
from scipy.spatial import KDTree
from timing import arguments, race
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from pcloud.core.training.machine import keep_freed_memory
from pcloud.dynamics.geometry.features import State
from pcloud.dynamics.model.integrator import roll


def mlp(inputs: int) -> nn.Module:
    """GNS's (arXiv 2002.09405), with one hidden layer where it has two."""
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
    def __init__(self) -> None:
        super().__init__()
        self.of_node, self.of_edge, self.output = mlp(9), mlp(4), nn.Linear(WIDTH, 3)
        self.layers = nn.ModuleList(Interaction() for _ in range(LAYERS))

    def forward(self, history: Tensor, kinds: Tensor) -> Tensor:
        now, velocities = history[-1], history.diff(dim=0)
        sources = torch.from_numpy(KDTree(now).query(now, K + 1, workers=-1)[1][:, 1:]).flatten()
        index = torch.stack([sources, torch.arange(len(now)).repeat_interleave(K)])
        steps = now[index[0]] - now[index[1]]
        nodes = self.of_node(torch.cat([*velocities, nn.functional.one_hot(kinds, 3)], 1))
        edges = self.of_edge(torch.cat([steps, steps.norm(dim=1, keepdim=True)], 1))
        for layer in self.layers:
            nodes, edges = layer(nodes, index, edges)
        return now + velocities[-1] + self.output(nodes)


def training_step(local: str, state: State) -> Callable[[], None]:
    network = network_of(local)
    optimiser, truth = torch.optim.AdamW(network.parameters(), 1e-5), state.history[:, -1] + 1e-3

    def step() -> None:
        optimiser.zero_grad()
        next(roll(network, state, [truth])).sub(truth).div(1e-3).square().mean().backward()
        optimiser.step()

    return step


def cost(count: int) -> tuple[float, float]:
    """Seconds of a GRF training step, and the GB that it adds to the peak of a fresh process."""
    keep_freed_memory()
    training_step("grf", scene(256))()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    step, times = training_step("grf", scene(count)), []
    for _ in range(3):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 2**20


def main() -> None:
    parser = arguments(__doc__, rounds=5)
    parser.add_argument("--particles", type=int, default=32768)
    options = parser.parse_args()
    costs = []
    for count in (options.particles, 10 * options.particles):  # first, while this process is small
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            costs.append(pool.apply(cost, (count,)))
        print(f"A training step on {count:,} particles: {costs[-1][0]:.2f} s and {costs[-1][1]:.2f} GB")
    print(
        "Ten times the particles: {:.1f} times the time, {:.1f} times the memory".format(
            *np.divide(*costs[::-1])
        )
    )

    keep_freed_memory()  # as the train command does; it helps every rival alike
    state = scene(options.particles)
    steps = {local: training_step(local, state) for local in ("grf", "message", "unmasked")}
    race(f"A training step, {options.particles:,} particles", dict(steps), "unmasked", options.rounds)
    ours, gns = network_of("grf"), Gns()
    with torch.inference_mode():
        rivals = {
            "Interlacer, GRF": lambda: next(roll(ours, state, [state.history[:, -1]])),
            "GNS": lambda: gns(state.history[0], state.kinds[0]),
        }
        race("A rollout step", dict(rivals), "GNS", options.rounds)


if __name__ == "__main__":
    main()
