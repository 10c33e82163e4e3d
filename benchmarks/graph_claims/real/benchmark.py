"""A public benchmark as a task: its best recipe, or several layers at one short budget."""

import statistics
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from pcloud.core import Dataset
from pcloud.core.training.machine import keep_freed_memory
from pcloud.errors import InputError
from pcloud.graphs.datasets import DATASETS
from pcloud.graphs.datasets.module import GraphData

from ..tables import spread, table
from .training import Recipe, train_and_test

PLAIN = {"attention": "relu", "encoding": "none"}
LAYERS: dict[str, dict[str, Any]] = {
    "none": {**PLAIN, "attention": "none"},
    "linear": PLAIN,
    "eigenvectors": {**PLAIN, "spectral_inputs": True},
    "wire": {**PLAIN, "encoding": "wire"},
    "wire-encoder": {**PLAIN, "encoding": "wire", "wire_scale": 0.0, "wire_encoder": True},
    **{kind: {**PLAIN, "attention": kind} for kind in ("grf", "kmip", "softmax", "sgformer", "bigbird")},
}
SIDES = {"with": True, "without": False}


@dataclass
class Benchmark:
    """`read` gives lists of PyTorch Geometric's `Data` from a folder: by split, or "whole" with masks."""

    read: Callable[[Path], dict[str, list[Any]]]
    metric: str
    published: str
    best: Recipe
    short: Recipe
    compared: tuple[str, ...]
    batch_size: int = 1

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--data.root", dest="root", default="datasets/graphs", help="the files' folder")
        parser.add_argument(
            "--data.fold", dest="fold", type=int, default=0, help="of several official splits"
        )
        parser.add_argument(
            "--compare",
            nargs="*",
            choices=LAYERS,
            help=f"train these layers briefly, by default {', '.join(self.compared)}",
        )
        parser.add_argument(
            "--message-passing", nargs="+", choices=SIDES, default=list(SIDES), help="for --compare"
        )
        parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="change the recipe")

    def run(self, options: Namespace) -> dict[str, Any]:
        try:
            changes = {key: yaml.safe_load(value) for key, value in (pair.split("=") for pair in options.set)}
            best, short = replace(self.best, **changes), replace(self.short, **changes)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"--set takes KEY=VALUE, with keys among {', '.join(vars(self.best))}"
            ) from error
        keep_freed_memory()
        DATASETS["benchmark"] = Dataset(lambda *_: self._read(Path(options.root)), "")
        data = GraphData("benchmark", fold=options.fold, batch_size=self.batch_size)
        del DATASETS["benchmark"]

        def runs(name: str, recipe: Recipe) -> dict[str, list[float]]:
            found = [train_and_test(data, recipe, self.metric, seed) for seed in options.seeds]
            print(name, found, flush=True)
            return {key: [one[key] for one in found] for key in found[0]}

        if options.compare is None:
            rows = {"best": runs("best", best)}
            return {self.metric: statistics.fmean(rows["best"]["test"]), "runs": rows}
        recipes = {
            f"{name}, {side} message passing": replace(short, **LAYERS[name], message_passing=SIDES[side])
            for side in options.message_passing
            for name in options.compare or self.compared
        }
        return {"runs": {name: runs(name, recipe) for name, recipe in recipes.items()}}

    def describe(self, result: dict[str, Any]) -> str:
        rows = [
            [name, spread(own["validation"]), spread(own["test"]), f"{statistics.fmean(own['seconds']):.0f}"]
            for name, own in result["runs"].items()
        ]
        figures = table([self.metric, "validation", "test", "CPU seconds"], rows)
        return f"{figures}\n\nPublished: {self.published}"

    def _read(self, root: Path) -> dict[str, list[Any]]:
        try:
            return self.read(root)
        except FileNotFoundError as error:
            raise InputError(f"{error.filename} is missing; name its folder with --data.root") from error
