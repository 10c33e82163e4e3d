"""A PyTorch Geometric dataset with tidy targets, divided for training, validation and testing."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcloud.core import Source
from pcloud.core.datasets.splits import split_off_validation
from pcloud.errors import InputError, check_choice, check_count, error_context
from pcloud.graphs.datasets.pyg import WHOLE
from pcloud.graphs.datasets.targets import labelled, only, tidy_targets
from pcloud.graphs.geometry import Graphs, GraphTask, Output
from pcloud.graphs.predictor import GraphPredictor
from pcloud.progress import Track, silent

MASKS = {"train": "train_mask", "validation": "val_mask", "test": "test_mask"}
KEYS = ("name", "dataset", "arguments", "level", "task", "validation", "test", "fold")  # they fix the splits


class GraphSplit(NamedTuple):
    """Some graphs of a dataset. Where nodes are split, all the others' targets are unlabelled."""

    rows: list[int]
    targets: list[Tensor]


class GraphSet:
    """The arguments are those of `GraphData`.

    Attributes:
        data: every graph, as PyTorch Geometric gives it.
        graphs: the same, checked.
        splits: by the names in `MASKS`.
        origin: where the splits come from, in words.
        digest: a hash of the graphs, their targets and the splits.
    """

    def __init__(
        self,
        dataset: str,
        arguments: Mapping[str, Any] | None = None,
        root: str | None = None,
        level: Output | None = None,
        task: GraphTask | None = None,
        validation: float = 0.1,
        test: float = 0.1,
        fold: int = 0,
        track: Track = silent,
        name: str = "graphs",
    ) -> None:
        check_count("data.fold", fold, least=0)
        if not (validation > 0 and test > 0 and validation + test < 1):
            raise InputError("data.validation and data.test must be above 0, and below 1 together")
        parts = Source(name, root, variant=dataset, arguments=dict(arguments or {})).open(track=track)
        for part in parts:
            check_choice("a split of the dataset", part, [*MASKS, WHOLE])
        if "test" in parts and _same(parts["train"], parts["test"]):  # CSL takes split= and ignores it
            parts = {WHOLE: parts["train"]}
        self.data = [data for part in parts.values() for data in part]
        with error_context(dataset or name):
            if not self.data:
                raise InputError("it has no graphs")
            self.graphs = [Graphs.of(self.data[row]) for row in track(range(len(self.data)), "Checking")]
            targets, self.level, self.task = tidy_targets(self.data, level, task)
            self._divide(parts, targets, validation, test, fold)
        arrays = [part for graph in self.graphs for part in graph if isinstance(part, Tensor)]
        arrays += [part for rows, own in self.splits.values() for part in (torch.tensor(rows), *own)]
        self.digest = _digest(arrays)

    def split(self, name: str) -> list[Any]:
        """The `Data` of one split, each with its tidy targets as `y`."""
        check_choice("split", name, MASKS)
        chosen = [copy.copy(self.data[row]) for row in self.splits[name].rows]
        for data, targets in zip(chosen, self.splits[name].targets, strict=True):
            data.y = targets
        return chosen

    def _divide(
        self, parts: dict[str, list[Any]], targets: list[Tensor], validation: float, test: float, fold: int
    ) -> None:
        """A unit is what a split takes or leaves whole: a node, or a graph."""
        masked = WHOLE in parts and all(MASKS["train"] in data for data in self.data)
        by_node = WHOLE in parts and self.level == "node" and (masked or len(targets) < 3)
        if by_node:
            units = torch.cat(targets)
            own = {
                name: torch.cat([_mask(data, key, fold) for data in self.data]).numpy()
                for name, key in MASKS.items()
                if masked and all(key in data for data in self.data)
            }
            usable = labelled(units).numpy()
        else:
            units = torch.cat(targets) if self.level == "graph" else torch.zeros(len(targets))
            names = np.repeat(list(parts), [len(part) for part in parts.values()])
            own = {name: names == name for name in parts if name != WHOLE}
            usable = np.array([bool(labelled(y).any()) for y in targets])
        classes = np.zeros(len(units)) if units.is_floating_point() else units.numpy()
        drawn = [name for name in MASKS if name not in own]
        manner = f"as the dataset does, with {' and '.join(drawn)} drawn" if drawn else "as the dataset does"
        self.origin = f"{'Nodes' if by_node else 'Graphs'} are split {manner if own else 'by a seeded draw'}"

        self.splits: dict[str, GraphSplit] = {}
        for name, chosen in _completed(own, usable, classes, validation, test).items():
            if by_node:
                masks = torch.from_numpy(chosen).split([len(y) for y in targets])
                rows = [row for row, mask in enumerate(masks) if mask.any()]
                self.splits[name] = GraphSplit(rows, [only(targets[row], masks[row]) for row in rows])
            else:
                rows = np.flatnonzero(chosen).tolist()
                self.splits[name] = GraphSplit(rows, [targets[row] for row in rows])
            if not rows:
                raise InputError(f"no target is left for the {name} split; it needs more of each class")


def trained_split(
    model: GraphPredictor, split: str = "test", root: str | None = None, track: Track = silent
) -> list[Any]:
    """The `Data` of one split of the dataset that a model was trained on, as `GraphSet.split` gives them."""
    config = model.data_config
    if "dataset" not in config:
        raise InputError("the model's file names no dataset; use the model.safetensors of a run folder")
    graphs = GraphSet(root=root, track=track, **{key: config[key] for key in KEYS if key in config})
    if graphs.digest != model.geometry.digest:
        warnings.warn(
            f"{config['dataset']} differs from the data of the training run, so its {split} split may hold "
            "what the model has learned from",
            stacklevel=2,
        )
    return graphs.split(split)


def _completed(
    own: dict[str, np.ndarray], usable: np.ndarray, classes: np.ndarray, validation: float, test: float
) -> dict[str, np.ndarray]:
    """A mask for each split. A missing one is drawn from each class, the same under every seed."""

    def draw(pool: np.ndarray, share: float) -> np.ndarray:
        drawn = np.zeros_like(pool)
        drawn[np.flatnonzero(pool)[split_off_validation(classes[pool], share)[1]]] = True
        return drawn

    own = {name: mask & usable for name, mask in own.items()}
    spare = usable & ~np.any([np.zeros_like(usable), *own.values()], axis=0)
    if not own:
        own["test"] = draw(spare, test)
        own["train"] = spare & ~own["test"]
        validation = validation / (1 - test)
    elif own.keys() == {"train"} and spare.any():
        own["test"] = draw(spare, test / (test + validation))
        own["validation"] = spare & ~own["test"]
    elif "test" not in own and spare.any():
        own["test"] = spare
    for name, share in {"test": test, "validation": validation}.items():
        if name not in own:
            own[name] = draw(own["train"], share)
            own["train"] = own["train"] & ~own[name]
    return {name: own[name] for name in MASKS}


def _mask(data: Any, key: str, fold: int) -> Tensor:
    """Some datasets have a column for each of several splits, and may share one test mask among them."""
    mask = data[key].reshape(len(data[key]), -1)
    folds = data[MASKS["train"]][0].numel()
    if len(mask) != data.num_nodes:
        raise InputError(f"its {key} has not a row for each node")
    if fold >= folds:
        raise InputError(f"data.fold must be below {folds}, the number of its splits")
    return mask[:, min(fold, mask.shape[1] - 1)].bool()


def _same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    def arrays(data: Any) -> list[Tensor]:
        return [part for part in data.to_dict().values() if isinstance(part, Tensor)]

    return len(first) == len(second) and all(
        _digest(arrays(one)) == _digest(arrays(other)) for one, other in zip(first, second, strict=True)
    )


def _digest(arrays: Sequence[Tensor]) -> str:
    digest = sha256()
    for array in arrays:
        digest.update(str(tuple(array.shape)).encode() + array.to_dense().numpy().tobytes())
    return digest.hexdigest()[:16]
