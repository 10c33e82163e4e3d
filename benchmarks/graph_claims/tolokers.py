"""Say which of 11,758 crowd workers were banned. An edge joins two who worked on one task."""

from functools import partial

from .real import heterophilous
from .real.benchmark import Benchmark
from .real.training import Recipe

TASK = Benchmark(
    partial(heterophilous.read, "tolokers"),
    "roc_auc",
    "0.824 for GraphSAGE and 0.838 for GAT-sep, as means of ten splits (arXiv 2302.11640)",
    best=Recipe(width=32, depth=4, heads=2, attention="none", encoding="none", dropout=0.2, epochs=100),
    short=Recipe(width=32, depth=3, heads=2, key_width=16, dropout=0.1, epochs=80),
    compared=("none", "linear", "wire", "grf", "kmip"),
)
add_arguments, run, describe = TASK.add_arguments, TASK.run, TASK.describe
