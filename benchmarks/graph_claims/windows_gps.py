"""Hop windows in the GPS network: name each node's region from the few nodes that show theirs.

A graph links random points in a square to their nearest neighbours, and is cut into regions around random
centres, one to a class. The network sees the edges and the shown classes, never the positions. A narrow
window may hold no shown node, and a wide one holds those of other regions; no radius is built into the task.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot
from tqdm import trange

from pcloud import ops
from pcloud.geometry import Topology
from pcloud.graphs.model import GpsNetwork, GpsSettings
from pcloud.nn import set_hops

NODES, NEIGHBOURS, CLASSES, SHOWN = 100, 4, 4, 0.1
DEPTH, BATCH, TRAINING_BATCHES, LEARNING_RATE = 2, 8, 32, 5e-3
WINDOWS = {"1": 1, "2": 2, "3": 3, "5": 5, "8": 8, "full": NODES}
ALONE = "message passing alone"


class Graphs(NamedTuple):
    """A batch of graphs. Each `draw` cuts them into new regions."""

    points: Tensor
    topology: Topology

    @staticmethod
    def generate(count: int, random: torch.Generator) -> "Graphs":
        points = torch.rand(count, NODES, 2, generator=random)
        nearest = ops.knn_graph(points, NEIGHBOURS).indices + NODES * torch.arange(count)[:, None, None]
        nodes = torch.arange(count * NODES)
        edges = torch.stack([nodes.repeat_interleave(NEIGHBOURS), nearest.flatten()])
        edges = torch.cat([edges, edges.flip(0)], 1).unique(dim=1)
        return Graphs(points, Topology.from_edges(edges, len(nodes), batch=nodes // NODES))

    def draw(self, random: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """The nodes' features, which of them hide their class, and the classes of those."""
        centres = torch.rand(len(self.points), CLASSES, 2, generator=random)
        labels = torch.cdist(self.points, centres).argmin(2).flatten()
        hidden = torch.rand(len(labels), generator=random) > SHOWN
        return one_hot(labels.masked_fill(hidden, CLASSES), CLASSES + 1).float(), hidden, labels[hidden]


def train(hops: int | None, encoding: str, batches: list[Graphs], steps: int, seed: int) -> GpsNetwork:
    """With no `hops`, a network without attention. Every window gets the same first weights and data."""
    torch.manual_seed(seed)
    attention = "window" if hops else "none"
    settings = GpsSettings(32, DEPTH, 2, attention, encoding, key_width=16, hops=hops or 0)
    network, random = GpsNetwork(CLASSES + 1, CLASSES, settings), torch.Generator().manual_seed(seed + 2**20)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps + 1)
    for step in trange(steps, desc=f"GPS, seed {seed}, window {hops}", leave=False, disable=None):
        graphs = batches[step % len(batches)]
        features, hidden, labels = graphs.draw(random)
        cross_entropy(network(features, graphs.topology)[hidden], labels).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return network.eval()


def measure(encoding: str, seeds: list[int], steps: int, count: int) -> dict[str, Any]:
    """`accuracy[trained][tested]` lists the seeds' scores on the hidden nodes of `count` new graphs each."""
    accuracy: dict[str, dict[str, list[float]]] = {}
    for seed in seeds:
        random = torch.Generator().manual_seed(seed)
        test = Graphs.generate(count, random)
        features, hidden, labels = test.draw(random)
        batches = [Graphs.generate(BATCH, random) for _ in range(min(steps, TRAINING_BATCHES))]
        for trained, hops in {ALONE: None, **WINDOWS}.items():
            network, row = train(hops, encoding, batches, steps, seed), accuracy.setdefault(trained, {})
            for tested, reach in WINDOWS.items():
                if hops:
                    set_hops(network, reach)
                with torch.no_grad():
                    right = network(features, test.topology)[hidden].argmax(1) == labels
                row.setdefault(tested, []).append(int(right.sum()) / len(right))
            print(
                f"GPS, seed {seed}, {trained}: {[round(scores[-1], 3) for scores in row.values()]}",
                flush=True,
            )
    return {
        "encoding": encoding,
        "steps": steps,
        "graphs": count,
        "chance": 1 / CLASSES,
        "accuracy": accuracy,
    }
