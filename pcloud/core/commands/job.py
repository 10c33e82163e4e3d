"""What `pcloud predict` does with the files that it is given. Each family has its own kind of job."""

import re
from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.cloud import PointCloud
from pcloud.core import Input, Predictor, note
from pcloud.core.commands.outputs import cloud_outputs
from pcloud.errors import InputError, check_choice
from pcloud.io import WRITABLE, write

Entry = dict[str, Any]  # one file's part of the JSON results
# The labels of one cloud, and the names of those that could have been given.
Labelling = tuple[np.ndarray, dict[int, str]]
LABEL = "label"
CONFIDENCE = "confidence"
FIELD_NAME = "[A-Za-z][A-Za-z0-9_]{0,20}"  # with "_confidence", within the 32 bytes that LAS allows


class Job(ABC):
    """Its constructor checks the options, so that nothing is refused after work has been done."""

    batch = 1  # the most files that are read ahead

    def __init__(self, model: Predictor, options: Namespace, inputs: Sequence[Input]) -> None:
        self.model = model
        self.options = options
        self.up: str = options.up or model.up

    def streaming(self) -> AbstractContextManager[Collection[str]]:
        """Encloses all its work. Gives the files that it has worked on itself, which are not read whole."""
        return nullcontext(())

    def streamed_answer(self, file: str) -> Entry:
        """The entry of one of those files, or else its refusal is raised."""
        raise NotImplementedError

    def sample(self, file: str) -> tuple[PointCloud, Labelling | None]:
        """Enough of one of those files for `panel`."""
        raise NotImplementedError

    def prefetch(self, clouds: dict[str, PointCloud]) -> None:  # noqa: B027
        """Work on some files together, before `answer` is asked for each. It refuses none."""

    @abstractmethod
    def answer(self, file: str, cloud: PointCloud) -> tuple[Entry, Labelling | None]:
        """The file's entry, and its points' labels if they get any."""

    @abstractmethod
    def show(self, entries: list[Entry]) -> None:
        """Print the answers."""

    @abstractmethod
    def finish(self, result: dict[str, Any]) -> None:
        """Write what belongs to all the files together."""

    def verdict(self, entry: Entry) -> str:
        """An answer in a few words, for a picture."""
        return f"{entry['points']:,} points"

    def panel(self, cloud: PointCloud, title: str, labelling: Labelling | None) -> Any:
        """As much of an answer as `draw` needs."""
        from pcloud.core.report.clouds import by_label, make_panel

        return make_panel(cloud, title, labelling and by_label(*labelling), up=self.up)

    def draw(self, panels: list[Any], path: Path) -> None:
        """One picture of several answers."""
        from pcloud.core.report.clouds import draw_panels

        draw_panels(panels, path)


class LabellingJob(Job):
    """It writes each input again, as -o, --format and --field ask."""

    formats: Sequence[str] = WRITABLE
    resumes = False  # whether it refuses existing outputs itself, since some may be its own

    def __init__(self, model: Predictor, options: Namespace, inputs: Sequence[Input]) -> None:
        super().__init__(model, options, inputs)
        for flag in ("format", "field"):
            if getattr(options, flag) is not None and options.out is None:
                raise InputError(f"--{flag} says how to write the labelled points; add -o")
        if options.field is not None and not re.fullmatch(FIELD_NAME, options.field):
            raise InputError(f"--field is {options.field!r}; use a letter and up to 20 letters, digits or _")
        suffix = None if options.format is None else "." + options.format.lower().lstrip(".")
        if suffix is not None:
            check_choice("--format", suffix[1:], [known[1:] for known in self.formats])
        self.field: str | None = options.field
        self.paths: dict[str, Path] = {}
        if options.out is not None and inputs:
            overwrite = options.overwrite or self.resumes
            paths = cloud_outputs(inputs, options.out, suffix, overwrite, self.formats)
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
        write(self.paths[file], replace(cloud, fields=cloud.fields | added), overwrite=self.options.overwrite)
        return self.written(file, list(added))

    def written(self, file: str, added: list[str]) -> dict[str, Any]:
        """What the entry of an input says once it is written with the `added` fields."""
        if self.field is None and LABEL not in added:
            note(f"{file}: its own fields are kept, and the new ones are {' and '.join(added)}")
        return {"out": str(self.paths[file]), "fields": added}

    def finish(self, result: dict[str, Any]) -> None:
        """Say where the labelled points are."""
        written = [entry["out"] for entry in result["results"] if "out" in entry]
        if written:
            note(f"Wrote {written[0]}" + (f" and {len(written) - 1} more" if len(written) > 1 else ""))
