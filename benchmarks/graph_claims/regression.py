"""What WIRE's two synthetic tasks share: a small transformer that gives one number for each graph."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from random import Random
from typing import NamedTuple

import networkx as nx
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from tqdm import trange

from pcloud import ops
from pcloud.core.training.optimiser import MuonAdamW, Optimisation
from pcloud.nn import Block, Context

from .graphs import as_graph
from .options import positive

WIDTH, DEPTH, BATCH = 32, 4, 128
WIRE_SCALE = 0.5
OPTIMISATION = Optimisation(learning_rate=1e-2, muon_rate=2e-2)

Draw = Callable[[Random], tuple[nx.Graph, list[bool], int]]  # a graph, a mark for each node, and the answer


class Examples(NamedTuple):
    """Graphs of one size. A target is the answer over the node count."""

    marks: Bool[Tensor, "graphs nodes"]
    coordinates: Float[Tensor, "graphs nodes modes"]
    targets: Float[Tensor, " graphs"]

    def take(self, rows: Tensor | slice) -> "Examples":
        return Examples(*(part[rows] for part in self))


class Regressor(nn.Module):
    """Reads every spectral coordinate as a feature, and turns by the first m. With m = 0 there is no WIRE."""

    def __init__(self, modes: int, m: int) -> None:
        super().__init__()
        self.m = m
        self.embed, self.mark = nn.Linear(modes, WIDTH, bias=False), nn.Embedding(2, WIDTH)
        self.blocks = nn.ModuleList(
            Block(WIDTH, 1, "wire" if m else "none", m=m, wire_scale=WIRE_SCALE, expansion=1)
            for _ in range(DEPTH)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 1))

    def forward(self, marks: Tensor, coordinates: Tensor) -> Float[Tensor, " graphs"]:
        nodes = self.embed(coordinates) + self.mark(marks.long())
        context = Context(spectrum=coordinates[..., : self.m].contiguous())
        for block in self.blocks:
            nodes = block(nodes, context)
        return self.head(nodes.mean(1))[:, 0]


def add_sizes(parser: ArgumentParser) -> None:
    """The options that both tasks have."""
    parser.add_argument("--train", type=positive, default=10_000, help="training graphs")
    parser.add_argument("--test", type=positive, default=1000, help="test graphs")


def generate(draw: Draw, modes: int, options: Namespace, seed: int) -> tuple[Examples, Examples]:
    """The training and test graphs of one seed."""
    random, marks, coordinates, targets = Random(seed), [], [], []
    for _ in trange(options.train + options.test, desc=f"seed {seed}, graphs"):
        network, marked, answer = draw(random)
        marks.append(marked)
        coordinates.append(ops.spectral_coordinates(as_graph(network), modes).vectors)
        targets.append(answer / len(network))
    examples = Examples(torch.tensor(marks), torch.stack(coordinates), torch.tensor(targets))
    return examples.take(slice(options.train)), examples.take(slice(options.train, None))


def guess_rmse(train: Examples, test: Examples) -> float:
    """The error of always answering the training graphs' mean."""
    return float((test.targets - train.targets.mean()).square().mean().sqrt())


def trained_rmse(
    train: Examples, test: Examples, m: int, epochs: int, seed: int, flip_signs: bool = False
) -> float:
    """Train one model and test it after the last epoch. Every m sees the same batches in the same order.

    `flip_signs` gives each eigenvector of each training graph a random sign in every epoch.
    """
    torch.manual_seed(seed)
    model, random = Regressor(train.coordinates.shape[-1], m), torch.Generator().manual_seed(seed)
    hidden = [weight for weight in model.blocks.parameters() if weight.ndim == 2]
    optimiser, steps = MuonAdamW(model, hidden, OPTIMISATION), epochs * -(-len(train.targets) // BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: OPTIMISATION.factor(step, steps))
    mean, unit = train.targets.mean(), train.targets.std(correction=0).clamp(min=1e-3)
    for _ in trange(epochs, desc=f"seed {seed}, m = {m}"):
        for rows in torch.randperm(len(train.targets), generator=random).split(BATCH):
            marks, coordinates, targets = train.take(rows)
            if flip_signs:
                signs = torch.randint(2, coordinates[:, :1].shape, generator=random) * 2 - 1
                coordinates = coordinates * signs
            optimiser.zero_grad()
            mse_loss(model(marks, coordinates), (targets - mean) / unit).backward()
            optimiser.step()
            schedule.step()
    with torch.no_grad():
        error = float(mse_loss(model(test.marks, test.coordinates) * unit + mean, test.targets).sqrt())
    print(f"seed {seed}, m = {m}, {epochs} epochs: test RMSE {error:.5f}")
    return error
