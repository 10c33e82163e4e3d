"""Find the mines on a grid of 100 x 100 cells, half of which show how many of their neighbours have one."""

from functools import partial

from .real import heterophilous
from .real.benchmark import Benchmark
from .real.training import Recipe

TASK = Benchmark(
    partial(heterophilous.read, "minesweeper"),
    "roc_auc",
    "0.935 for GraphSAGE and 0.939 for GAT-sep, as means of ten splits (arXiv 2302.11640)",
    best=Recipe(width=32, depth=10, heads=2, attention="none", encoding="none", dropout=0.2, epochs=300),
    short=Recipe(width=32, depth=4, heads=2, key_width=16, dropout=0.1, epochs=150),
    compared=("none", "linear", "wire", "grf", "kmip"),
)
add_arguments, run, describe = TASK.add_arguments, TASK.run, TASK.describe
