"""What `pcloud predict` does with a segmenter."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cli.inputs import Input
from pcloud.cli.outputs import cloud_outputs
from pcloud.cli.terminal import note, print_table
from pcloud.cloud import PointCloud
from pcloud.errors import InputError, check_choice
from pcloud.inference import Segmenter
from pcloud.io import WRITABLE, write

# The labels of one cloud, and the names of those that could have been given.
Labelling = tuple[np.ndarray, dict[int, str]]

LABEL, CONFIDENCE = "label", "confidence"
FIELD_NAME = "[A-Za-z][A-Za-z0-9_]{0,20}"  # with "_confidence", within the 32 bytes that LAS allows


class Segmenting:
    """Label each cloud's points, and write it again with the labels as a field."""

    def __init__(self, model: Segmenter, options: Namespace, inputs: Sequence[Input]) -> None:
        if options.top is not None:
            raise InputError(f"--top is for classifiers, and {options.model} is a segmenter")
        for flag in ("format", "field"):
            if getattr(options, flag) is not None and options.out is None:
                raise InputError(f"--{flag} says how to write the labelled points; add -o")
        if options.field is not None and not re.fullmatch(FIELD_NAME, options.field):
            raise InputError(f"--field is {options.field!r}; use a letter and up to 20 letters, digits or _")
        suffix = None if options.format is None else "." + options.format.lower().lstrip(".")
        if suffix is not None:
            check_choice("--format", suffix[1:], [known[1:] for known in WRITABLE])
        self.model, self.up, self.field, self.overwrite = model, options.up, options.field, options.overwrite
        self.category = None if options.category is None else model.find_category(options.category)
        self.outputs: dict[str, Path] = {}
        if options.out is not None and inputs:
            paths = cloud_outputs(inputs, options.out, suffix, options.overwrite)
            self.outputs = {file.name: path for file, path in zip(inputs, paths, strict=True)}

    def answer(self, file: str, cloud: PointCloud) -> tuple[dict[str, Any], Labelling]:
        """The file's entry in the results, and its points' labels."""
        out = self.outputs.get(file)
        label, confidence = self._field_names(cloud)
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
        if out is not None:
            added = {label: result.labels, confidence: result.scores.max(axis=1)}
            write(out, replace(cloud, fields={**cloud.fields, **added}), overwrite=self.overwrite)
            entry |= {"out": str(out), "fields": list(added)}
            if self.field is None and label != LABEL:
                note(f"{file}: its own fields are kept, and the new ones are {label} and {confidence}")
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
        written = [entry["out"] for entry in result["results"] if "out" in entry]
        if written:
            note(f"Wrote {written[0]}" + (f" and {len(written) - 1} more" if len(written) > 1 else ""))

    def _field_names(self, cloud: PointCloud) -> tuple[str, str]:
        """Names for the labels and the confidence that none of the cloud's fields has, in any case."""
        taken = {name.casefold() for name in cloud.fields}
        numbered = (f"predicted{number}" for number in count(2))
        for label in [self.field] if self.field else chain([LABEL, "predicted"], numbered):
            confidence = CONFIDENCE if label == LABEL else f"{label}_{CONFIDENCE}"
            if not (clashes := taken & {label.casefold(), confidence.casefold()}):
                return label, confidence
        raise InputError(f"it has a field {min(clashes)} already; choose another --field")
