"""Find the nodes of a planted pattern, in graphs generated as published (arXiv 2003.00982)."""

from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from .real.benchmark import Benchmark
from .real.training import Recipe

COMMUNITIES, PATTERNS, TYPES = 5, 100, 3
SIZES = (5, 35)  # of a community and of a pattern, without the end
WITHIN, BETWEEN, PLANTED = 0.5, 0.35, 0.5
GRAPHS = {"train": 100, "validation": 20, "test": 20}  # for each pattern

Pattern = tuple[np.ndarray, np.ndarray]  # its edges above the diagonal, and its nodes' types


def draw_pattern(random: np.random.Generator) -> Pattern:
    size = random.integers(*SIZES)
    return np.triu(random.random((size, size)) < PLANTED, 1), random.integers(TYPES, size=size)


def draw_graph(random: np.random.Generator, pattern: Pattern) -> Data:
    """A stochastic block model with the pattern as one more block, in a random order."""
    edges, types = pattern
    blocks = np.repeat(np.arange(COMMUNITIES + 1), [*random.integers(*SIZES, COMMUNITIES), len(types)])
    planted = blocks == COMMUNITIES
    chances = np.where(
        blocks[:, None] == blocks, WITHIN, np.where(planted[:, None] | planted, PLANTED, BETWEEN)
    )
    linked = np.triu(random.random(chances.shape) < chances, 1)
    linked[np.ix_(planted, planted)] = edges
    types = np.r_[random.integers(TYPES, size=len(blocks) - len(types)), types]
    order = random.permutation(len(blocks))
    edge_index = np.stack((linked | linked.T)[np.ix_(order, order)].nonzero())
    x, y = types[order, None], planted[order].astype(np.int64)
    return Data(torch.from_numpy(x), torch.from_numpy(edge_index), y=torch.from_numpy(y))


def generate(unread: Path) -> dict[str, list[Data]]:
    """The same graphs under every seed."""
    random = np.random.default_rng(0)
    patterns = [draw_pattern(random) for _ in range(PATTERNS)]
    return {
        split: [draw_graph(random, pattern) for pattern in patterns for _ in range(count)]
        for split, count in GRAPHS.items()
    }


TASK = Benchmark(
    generate,
    "class_accuracy",
    "0.867 for GraphGPS (arXiv 2205.12454), on the authors' draw",
    best=Recipe(width=32, depth=6, heads=2, attention="none", encoding="none", balance=1.0, epochs=4),
    short=Recipe(width=32, depth=3, heads=2, key_width=16, balance=1.0, epochs=1),
    compared=("none", "linear", "wire", "grf", "kmip"),
    batch_size=16,
)
add_arguments, run, describe = TASK.add_arguments, TASK.run, TASK.describe
