"""Say what a dataset's `y` asks for, and bring it into one form.

Classes become (rows,) ids with `UNLABELLED`; labels and values become (rows, outputs) floats with NaN.
"""

from collections.abc import Sequence
from typing import Any, get_args

import torch
from torch import Tensor

from pcloud.core import UNLABELLED
from pcloud.errors import InputError, check_choice
from pcloud.graphs.geometry import GraphTask, Output


def tidy_targets(
    graphs: Sequence[Any], level: Output | None, task: GraphTask | None
) -> tuple[list[Tensor], Output, GraphTask]:
    """Each graph's targets, with the level and the task, which are inferred unless given.

    Raises:
        InputError: a graph has no `y`, or the targets do not fit the level or the task.
    """
    check_choice("data.level", level or "node", get_args(Output))
    check_choice("data.task", task or "regression", get_args(GraphTask))
    try:
        targets = [torch.atleast_1d(torch.as_tensor(data.y)) for data in graphs]
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            "a graph has no numbers as its y; choose a dataset with node or graph targets"
        ) from error
    by_node = all(len(y) == data.num_nodes for y, data in zip(targets, graphs, strict=True))
    level = level or ("node" if by_node else "graph")
    if level == "node" and not by_node:
        raise InputError("y has not a row for each node; set data.level to graph")
    tables = [y.reshape(len(y) if level == "node" else 1, -1) for y in targets]
    if len({table.shape[1] for table in tables}) > 1 or not tables[0].numel():
        raise InputError(f"y differs in size from {level} to {level}; targets of edges cannot be trained")
    if level == "graph" and len(graphs) < 3:
        raise InputError("y is not one for each node, and graph targets need at least three graphs")

    every = torch.cat(tables)
    known = every[~every.isnan()].double()
    if not len(known) or known.isinf().any():
        raise InputError("y is infinite somewhere, or missing everywhere; mark single missing targets by NaN")
    flags = bool(((known == 0) | (known == 1)).all())
    single = every.shape[1] == 1
    if task is None and single:
        task = "classification" if flags or not every.is_floating_point() else "regression"
    task = task or ("multilabel" if flags else "regression")
    if task == "multilabel" and not flags:
        raise InputError("multi-label targets must be 0, 1 or NaN; choose another data.task")
    if task == "classification":
        if not single or known.frac().any():
            raise InputError("classes must be one whole number each; choose another data.task")
        every = every[:, 0].double().nan_to_num(UNLABELLED).long().clamp(min=UNLABELLED)
    else:
        every = every.float()
    return list(every.split([len(table) for table in tables])), level, task


def labelled(targets: Tensor) -> Tensor:
    """Which rows of tidy targets have anything to learn or to score."""
    return ~targets.isnan().all(1) if targets.is_floating_point() else targets != UNLABELLED


def only(targets: Tensor, rows: Tensor) -> Tensor:
    """Tidy targets that are unlabelled outside the mask `rows`."""
    kept = targets.clone()
    kept[~rows] = torch.nan if targets.is_floating_point() else UNLABELLED
    return kept
