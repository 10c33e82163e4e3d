"""The figures of a model of graphs. Validation and `eval score` share them."""

from typing import Any

import numpy as np

from pcloud.errors import InputError
from pcloud.graphs.geometry import GraphTask
from pcloud.graphs.predictor import GraphAnswer
from pcloud.shapes.datasets.shapes import UNLABELLED

# The first of each task's figures is its main one.
FIGURES = {
    "classification": ("accuracy", "class_accuracy"),
    "multilabel": ("average_precision",),
    "regression": ("mae", "rmse"),
}


class UnscorableError(InputError):
    """The targets at hand define no score."""


def graph_metrics(task: GraphTask, answer: GraphAnswer, targets: np.ndarray) -> dict[str, Any]:
    """The task's `FIGURES`, and the first of them for each class or column. Missing targets do not count.

    Raises:
        InputError: the targets do not fit the answer, or none can be scored.
    """
    expected = answer.scores.shape[:1] if task == "classification" else answer.scores.shape
    if targets.shape != expected:
        raise InputError(f"the targets must be {expected}, as the model's answers, not {targets.shape}")
    known = targets > UNLABELLED if task == "classification" else ~np.isnan(targets)
    if task == "classification":
        right = np.asarray(answer.labels == targets)
        groups = {
            answer.names.get(label, str(label)): right[targets == label]
            for label in np.unique(targets[known])
        }
        rows = {name: (len(own), own.mean()) for name, own in groups.items()}
    else:
        rows = {}
        for name, scores, truth, own in zip(
            answer.names.values(), answer.scores.T, targets.T, known.T, strict=True
        ):
            if task == "regression" and own.any():
                rows[name] = own.sum(), np.abs(scores - truth)[own].mean()
            elif 0 < truth[own].sum() < own.sum():  # as in OGB, a label needs cases of both kinds
                rows[name] = truth[own].sum(), average_precision(scores[own], truth[own])
    if not rows:
        raise UnscorableError("no target of the split can be scored: they are missing, or no label varies")
    figures = [np.mean([figure for _, figure in rows.values()])]
    if task == "classification":
        figures.insert(0, right[known].mean())
    elif task == "regression":
        figures.append(np.sqrt(np.square(answer.scores - targets)[known].mean()))
    main = FIGURES[task][0]
    return {
        "metric": main,
        "score": float(figures[0]),
        **dict(zip(FIGURES[task], map(float, figures), strict=True)),
        "scored": int(known.reshape(len(known), -1).any(1).sum()),
        "per_output": {
            name: {"count": int(count), main: float(figure)} for name, (count, figure) in rows.items()
        },
    }


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """The mean over the positives of the precision among all that score at least as high."""
    every, positives = np.sort(scores), np.sort(scores[truth == 1])
    found, taken = (len(among) - np.searchsorted(among, positives) for among in (positives, every))
    return float((found / taken).mean())
