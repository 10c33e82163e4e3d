"""Where `pcloud predict` writes labelled points, and what it calls the new fields."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core.commands.inputs import Input
from pcloud.core.commands.outputs import cloud_outputs
from pcloud.core.terminal import note
from pcloud.errors import InputError, check_choice
from pcloud.io import WRITABLE, write

# The labels of one cloud, and the names of those that could have been given.
Labelling = tuple[np.ndarray, dict[int, str]]

LABEL, CONFIDENCE = "label", "confidence"
FIELD_NAME = "[A-Za-z][A-Za-z0-9_]{0,20}"  # with "_confidence", within the 32 bytes that LAS allows


class LabelledOutputs:
    """What -o, --format and --field ask for, checked before any work is done."""

    def __init__(
        self, options: Namespace, inputs: Sequence[Input], formats: Sequence[str] = WRITABLE
    ) -> None:
        for flag in ("format", "field"):
            if getattr(options, flag) is not None and options.out is None:
                raise InputError(f"--{flag} says how to write the labelled points; add -o")
        if options.field is not None and not re.fullmatch(FIELD_NAME, options.field):
            raise InputError(f"--field is {options.field!r}; use a letter and up to 20 letters, digits or _")
        suffix = None if options.format is None else "." + options.format.lower().lstrip(".")
        if suffix is not None:
            check_choice("--format", suffix[1:], [known[1:] for known in formats])
        self.field, self.overwrite = options.field, options.overwrite
        self.paths: dict[str, Path] = {}
        if options.out is not None and inputs:
            paths = cloud_outputs(inputs, options.out, suffix, options.overwrite, formats)
            self.paths = {file.name: path for file, path in zip(inputs, paths, strict=True)}

    def field_names(self, cloud: PointCloud) -> tuple[str, str]:
        """Names for the labels and the confidence that none of the cloud's fields has, in any case."""
        taken = {name.casefold() for name in cloud.fields}
        numbered = (f"predicted{number}" for number in count(2))
        for label in [self.field] if self.field else chain([LABEL, "predicted"], numbered):
            confidence = CONFIDENCE if label == LABEL else f"{label}_{CONFIDENCE}"
            if not (clashes := taken & {label.casefold(), confidence.casefold()}):
                return label, confidence
        raise InputError(f"it has a field {min(clashes)} already; choose another --field")

    def write(self, file: str, cloud: PointCloud, added: dict[str, np.ndarray]) -> dict[str, Any]:
        """Write an input again with the `added` fields, and return what its entry says of that."""
        write(self.paths[file], replace(cloud, fields=cloud.fields | added), overwrite=self.overwrite)
        if self.field is None and LABEL not in added:
            note(f"{file}: its own fields are kept, and the new ones are {' and '.join(added)}")
        return {"out": str(self.paths[file]), "fields": list(added)}

    def finish(self, result: dict[str, Any]) -> None:
        """Say where the labelled points are."""
        written = [entry["out"] for entry in result["results"] if "out" in entry]
        if written:
            note(f"Wrote {written[0]}" + (f" and {len(written) - 1} more" if len(written) > 1 else ""))
