"""Which dataset `pcloud eval` scores a model on, and which of its files."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np

from pcloud.core import Predictor, Source, note
from pcloud.core.datasets.splits import Files, SeenFiles
from pcloud.core.family import family_of_dataset
from pcloud.errors import InputError

LAYOUT = ("up", "variant", "label_field", "unlabelled", "columns")


def dataset_to_score(model: Predictor, options: Namespace, default: str) -> str:
    """That of --data.name, or else the model's own."""
    name = options.name or model.data_config.get("name", default)
    if (family := family_of_dataset(name)) is not model.family:
        raise InputError(
            f"{name} holds {family.name}, but {options.model} is a model of {model.family.name}; "
            f"set --data.name to one of {', '.join(model.family.datasets)}"
        )
    return name


def source_to_score(model: Predictor, options: Namespace, default: str) -> Source:
    """What `CLOUD_FLAGS` describe. On the model's own dataset, the flags left out are as in training."""
    name = dataset_to_score(model, options, default)
    given = as_trained(model, name) | {
        key: value for key, value in vars(options).items() if value not in (None, "")
    }
    return Source(name, options.root, cache=options.cache, **{key: given.get(key) for key in LAYOUT})


def as_trained(model: Predictor, dataset: str) -> dict[str, Any]:
    """The model's `data` config if it was trained on that dataset, and otherwise none."""
    return model.data_config if dataset == model.data_config.get("name") else {}


def rows_to_score(
    files: Files, model: Predictor, split: str, unseen: Callable[[SeenFiles], np.ndarray], items: str
) -> np.ndarray:
    """The files that the model was validated on, or those `unseen` by it. Messages call them `items`."""
    seen = model.training.get("split", {})
    if split == "validation":
        rows = np.flatnonzero(np.isin(files.fingerprints, seen.get("validation", [])))
        if len(rows) == 0:
            raise InputError(f"none of these {items} was held out for validation; leave out --split")
        return rows
    rows = unseen(seen)
    if len(rows) == 0:
        raise InputError(
            f"the model has seen all of these {items} in training; give others, or pass --split validation"
        )
    if len(rows) < len(files):
        note(f"Leaving out {len(files) - len(rows)} of {len(files)} {items}: seen, or not for testing")
    return rows
