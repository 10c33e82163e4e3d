"""What `pcloud predict` does with a classifier."""

import csv
import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pcloud.cloud import PointCloud
from pcloud.core.commands.inputs import Input
from pcloud.core.commands.outputs import check_free
from pcloud.core.terminal import print_table
from pcloud.errors import InputError
from pcloud.io.atomic import replacing
from pcloud.shapes.predictor.classifier import Classifier

TOP = 3
COLUMNS = ("file", "label", "name", "score", "points", "skipped")


class Classifying:
    """Name each shape, and write all the answers to one file."""

    def __init__(self, model: Classifier, options: Namespace, inputs: Sequence[Input]) -> None:
        for flag in ("category", "format", "field"):
            if getattr(options, flag) is not None:
                raise InputError(f"--{flag} is for segmenters, and {options.model} is a classifier")
        self.model, self.up, self.top = model, options.up, options.top or TOP
        self.out = None if options.out is None else Path(options.out)
        if self.out is not None:
            if self.out.suffix.lower() not in (".csv", ".json"):
                raise InputError(f"{self.out}: a classifier's answers go to a .csv or .json file")
            if self.out.resolve() in {file.path.resolve() for file in inputs}:
                raise InputError(f"the answers would replace the input {self.out}; change -o")
            check_free(self.out, options.overwrite)

    def answer(self, file: str, cloud: PointCloud) -> tuple[dict[str, Any], None]:
        """The file's entry in the results. Its points get no labels."""
        result = self.model.predict(cloud, up=self.up)
        entry = {
            "file": file,
            "label": result.labels,
            "name": result.name,
            "score": float(result.scores.max()),
            "points": len(cloud),
            "skipped": result.skipped,
            "top": [{"name": name, "score": score} for name, score in result.top(self.top)],
        }
        return entry, None

    def verdict(self, entry: dict[str, Any]) -> str:
        """An answer in a few words."""
        return f"{entry['name']} ({entry['score']:.0%})"

    def show(self, entries: list[dict[str, Any]]) -> None:
        """Print a row for each file."""
        print_table(("file", "class", "probability", "next"), map(_row, entries))

    def finish(self, result: dict[str, Any]) -> None:
        """Write the answers, if asked to."""
        if self.out is None:
            return
        with (
            replacing(self.out) as temporary,
            temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            if self.out.suffix.lower() == ".json":
                json.dump(result, file, indent=2)
            else:
                rows = ([_inert(entry[name]) for name in COLUMNS] for entry in result["results"])
                csv.writer(file).writerows([COLUMNS, *rows])


def _row(entry: dict[str, Any]) -> tuple[str, ...]:
    others = ", ".join(f"{other['name']} {other['score']:.1%}" for other in entry["top"][1:])
    return entry["file"], entry["name"], f"{entry['score']:.1%}", others


def _inert(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r\n")) else cell
