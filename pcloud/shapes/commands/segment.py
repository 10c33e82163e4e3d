"""What `pcloud predict` does with a part segmenter."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from pcloud.cloud import PointCloud
from pcloud.core.commands.inputs import Input
from pcloud.core.commands.labelling import LabelledOutputs, Labelling
from pcloud.core.terminal import print_table
from pcloud.errors import InputError
from pcloud.shapes.predictor.segmenter import Segmenter


class Segmenting:
    """Label each cloud's points, and write it again with the labels as a field."""

    def __init__(self, model: Segmenter, options: Namespace, inputs: Sequence[Input]) -> None:
        if options.top is not None:
            raise InputError(f"--top is for classifiers, and {options.model} is a segmenter")
        self.model, self.up = model, options.up
        self.category = None if options.category is None else model.find_category(options.category)
        self.outputs = LabelledOutputs(options, inputs)

    def answer(self, file: str, cloud: PointCloud) -> tuple[dict[str, Any], Labelling]:
        """The file's entry in the results, and its points' labels."""
        label, confidence = self.outputs.field_names(cloud)
        result = self.model.predict(cloud, self.category, up=self.up)
        competing = result.names if result.category is None else self.model.categories[result.category]
        parts = {part: result.names[part] for part in competing}
        entry: dict[str, Any] = {
            "file": file,
            "category": result.category,
            "inferred": result.inferred,
            "points": len(cloud),
            "skipped": result.skipped,
            "parts": [
                {"label": part, "name": name, "points": int((result.labels == part).sum())}
                for part, name in parts.items()
            ],
        }
        if file in self.outputs.paths:
            added = {label: result.labels, confidence: result.scores.max(axis=1)}
            entry |= self.outputs.write(file, cloud, added)
        return entry, (result.labels, parts)

    def verdict(self, entry: dict[str, Any]) -> str:
        """The category, and whether the model chose it."""
        return (entry["category"] or "") + " (inferred)" * entry["inferred"]

    def show(self, entries: list[dict[str, Any]]) -> None:
        """Print a row for each part that was found in each file."""
        rows, width = [], 2 if self.model.categories else 1
        for entry in entries:
            first = [entry["file"], self.verdict(entry)][:width]
            for part in entry["parts"]:
                if part["points"]:
                    share = part["points"] / (entry["points"] - entry["skipped"])
                    rows.append([*first, part["name"], part["label"], f"{part['points']:,}", f"{share:.1%}"])
                    first = [""] * width
        print_table([*("file", "category")[:width], "part", "label", "points", "share"], rows)

    def finish(self, result: dict[str, Any]) -> None:
        """Say where the labelled points are."""
        self.outputs.finish(result)
