"""Open a dataset of `torch_geometric.datasets` by the name of its class."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pcloud.core import Source
from pcloud.errors import InputError
from pcloud.io.ecosystem.libraries import require
from pcloud.io.paths import expanded
from pcloud.progress import Track

WHOLE = "whole"  # the one part of a dataset that is not stored by split
RESERVED = ("root", "transform", "pre_transform", "pre_filter")


def open_parts(source: Source, split: str, track: Track) -> dict[str, list[Any]]:
    """The `Data` of each split that the class takes as an argument, or else of the `WHOLE`.

    PyTorch Geometric downloads what the root lacks. A generated dataset is the same at every call.

    Raises:
        InputError: there is no such class, it does not take these arguments, or it cannot get its files.
    """
    dataset = source.variant or ""
    given = dict(source.arguments or {})
    kind = _find(dataset)
    if reserved := [name for name in RESERVED if name in given]:
        remedy = "set data.root" if reserved[0] == "root" else "a config holds no code"
        raise InputError(f"data.arguments cannot set {reserved[0]}; {remedy}")
    known = signature(kind).parameters
    if "root" in known:
        given["root"] = str(expanded(source.root) if source.root else Path("datasets", dataset))
    try:
        signature(kind).bind(**given)
    except TypeError as error:
        names = ", ".join(name for name in known if name not in (*RESERVED, "kwargs")) or "none"
        raise InputError(f"{dataset}: {error}; its data.arguments are {names}") from error

    def read(**split: Any) -> list[Any]:
        try:
            with _seeded(), redirect_stdout(sys.stderr):
                graphs = kind(**given, **split)
                return [graphs[row] for row in track(range(len(graphs)), f"Reading {dataset}")]
        except ImportError as error:
            raise InputError(f"{dataset} needs another package ({error}); install it") from error
        except Exception as error:  # each dataset fails in its own way, many by a bare assert
            cause = ": ".join(filter(None, [type(error).__name__, str(error).partition("\n")[0]]))
            files = (
                f", and that its files are in {given['root']} or can be downloaded" if "root" in given else ""
            )
            raise InputError(f"{dataset} does not open ({cause}); check data.arguments{files}") from error

    defaults = {name: known[name].default for name in known if name not in given}
    if defaults.get("split", "") in ("train", "trainval", None):
        parts = {"train": read(split="train"), "test": read(split="test")}
        try:
            return parts | {"validation": read(split="val")}
        except InputError:
            return parts | {"validation": read(split="valid")}
    if defaults.get("train") is True:
        return {"train": read(train=True), "test": read(train=False)}
    return {WHOLE: read()}


def _find(dataset: str) -> type:
    try:
        module = require("torch_geometric.datasets")
        base = require("torch_geometric.data").Dataset
    except ImportError as error:
        raise InputError(str(error)) from error
    kinds = {
        name: kind for name, kind in vars(module).items() if isinstance(kind, type) and issubclass(kind, base)
    }
    if dataset not in kinds:
        close = get_close_matches(dataset, kinds) or ["KarateClub", "TUDataset", "LRGBDataset"]
        raise InputError(
            f"data.dataset is {dataset!r}; name a class in torch_geometric.datasets, "
            f"such as {', '.join(close)}"
        )
    return kinds[dataset]


@contextmanager
def _seeded() -> Iterator[None]:
    """Generators draw from the three global streams, which are put back afterwards."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            random.seed(0)
            np.random.seed(0)  # noqa: NPY002
            torch.default_generator.manual_seed(0)
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
