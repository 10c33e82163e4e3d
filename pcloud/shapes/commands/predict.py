"""What `pcloud predict` does with a classifier or a part segmenter."""

import csv
import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pcloud.cloud import PointCloud
from pcloud.core import Entry, Input, Job, Labelling, LabellingJob, note, print_table
from pcloud.core.commands.outputs import check_free
from pcloud.errors import InputError
from pcloud.io.atomic import replacing
from pcloud.io.formulas import escape_formula
from pcloud.shapes.predictor import Classifier, Segmenter

TOP = 3
UNFAMILIAR = 0.5
COLUMNS = ("file", "label", "name", "score", "points", "skipped")


def make_job(model: Classifier | Segmenter, options: Namespace, inputs: Sequence[Input]) -> Job:
    """The one that suits the model."""
    return (
        Segmenting(model, options, inputs)
        if isinstance(model, Segmenter)
        else Classifying(model, options, inputs)
    )


class Batched(Job):
    """A job whose model has `predict_many`."""

    batch = 64
    model: Any
    arguments: tuple[Any, ...] = ()  # what the model takes after the cloud

    def prefetch(self, clouds: dict[str, PointCloud]) -> None:
        usable = {file: cloud for file, cloud in clouds.items() if cloud.finite.any()}
        results = self.model.predict_many(usable.values(), *self.arguments, up=self.up)
        self.results = dict(zip(usable, results, strict=True))

    def result(self, file: str, cloud: PointCloud) -> Any:
        """The prefetched one. A cloud that has none is refused by `predict`."""
        return self.results.pop(file, None) or self.model.predict(cloud, *self.arguments, up=self.up)


class Classifying(Batched):
    """Name each shape, and write all the answers to one file."""

    model: Classifier

    def __init__(self, model: Classifier, options: Namespace, inputs: Sequence[Input]) -> None:
        super().__init__(model, options, inputs)
        for flag in ("category", "format", "field"):
            if getattr(options, flag) is not None:
                raise InputError(f"--{flag} is for segmenters, and {options.model} is a classifier")
        self.out = None if options.out is None else Path(options.out)
        if self.out is not None:
            if self.out.suffix.lower() not in (".csv", ".json"):
                raise InputError(f"{self.out}: a classifier's answers go to a .csv or .json file")
            if self.out.resolve() in {file.path.resolve() for file in inputs}:
                raise InputError(f"the answers would replace the input {self.out}; change -o")
            check_free(self.out, options.overwrite)

    def answer(self, file: str, cloud: PointCloud) -> tuple[Entry, None]:
        result = self.result(file, cloud)
        if self._is_unfamiliar(result.unfamiliar):
            note(f"{file}: it is unlike anything that the model was trained on; {result.name} may be wrong")
        entry = {
            "file": file,
            "label": result.labels,
            "name": result.name,
            "score": float(result.scores.max()),
            "points": len(cloud),
            "skipped": result.skipped,
            "set_aside": result.set_aside,
            "unfamiliar": result.unfamiliar,
            "top": [{"name": name, "score": score} for name, score in result.top(self.options.top or TOP)],
        }
        return entry, None

    def verdict(self, entry: Entry) -> str:
        return f"{self._name(entry)} ({entry['score']:.0%})"

    def show(self, entries: list[Entry]) -> None:
        print_table(("file", "class", "probability", "next"), map(self._row, entries))

    def finish(self, result: dict[str, Any]) -> None:
        if self.out is None:
            return
        with (
            replacing(self.out) as temporary,
            temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            if self.out.suffix.lower() == ".json":
                json.dump(result, file, indent=2)
            else:
                rows = ([escape_formula(str(entry[name])) for name in COLUMNS] for entry in result["results"])
                csv.writer(file).writerows([COLUMNS, *rows])

    def _is_unfamiliar(self, score: float) -> bool:
        """A model without a `Familiarity` can only tell that it is unsure."""
        return self.model.network.familiarity is not None and score > UNFAMILIAR

    def _name(self, entry: Entry) -> str:
        return (
            f"unfamiliar; nearest {entry['name']}"
            if self._is_unfamiliar(entry["unfamiliar"])
            else entry["name"]
        )

    def _row(self, entry: Entry) -> tuple[str, ...]:
        others = ", ".join(f"{other['name']} {other['score']:.1%}" for other in entry["top"][1:])
        return entry["file"], self._name(entry), f"{entry['score']:.1%}", others


class Segmenting(Batched, LabellingJob):
    """Label each cloud's points, and write it again with the labels as a field."""

    model: Segmenter

    def __init__(self, model: Segmenter, options: Namespace, inputs: Sequence[Input]) -> None:
        if options.top is not None:
            raise InputError(f"--top is for classifiers, and {options.model} is a segmenter")
        super().__init__(model, options, inputs)
        self.arguments = () if options.category is None else (model.find_category(options.category),)

    def answer(self, file: str, cloud: PointCloud) -> tuple[Entry, Labelling]:
        label, confidence = self.field_names(cloud)
        result = self.result(file, cloud)
        competing = result.names if result.category is None else self.model.categories[result.category]
        parts = {part: result.names[part] for part in competing}
        entry: Entry = {
            "file": file,
            "category": result.category,
            "inferred": result.inferred,
            "points": len(cloud),
            "skipped": result.skipped,
            "set_aside": result.set_aside,
            "parts": [
                {"label": part, "name": name, "points": int((result.labels == part).sum())}
                for part, name in parts.items()
            ],
        }
        if file in self.paths:
            added = {label: result.labels, confidence: result.scores.max(axis=1)}
            entry |= self.write(file, cloud, added)
        return entry, (result.labels, parts)

    def verdict(self, entry: Entry) -> str:
        return f"{entry['category']} (inferred)" if entry["inferred"] else entry["category"] or ""

    def show(self, entries: list[Entry]) -> None:
        rows = []
        width = 2 if self.model.categories else 1
        for entry in entries:
            first = [entry["file"], self.verdict(entry)][:width]
            for part in entry["parts"]:
                if part["points"]:
                    share = part["points"] / (entry["points"] - entry["skipped"])
                    rows.append([*first, part["name"], part["label"], f"{part['points']:,}", f"{share:.1%}"])
                    first = [""] * width
        print_table([*("file", "category")[:width], "part", "label", "points", "share"], rows)
