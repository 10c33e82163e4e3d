"""Score a model of graphs on PyTorch Geometric's `Data`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcloud.errors import InputError, check_count
from pcloud.graphs.predictor import GraphAnswer, GraphPredictor
from pcloud.graphs.scoring.metrics import graph_metrics
from pcloud.progress import Track, silent


def score_graphs(
    model: GraphPredictor, graphs: Sequence[Any], batch_size: int = 32, track: Track = silent
) -> dict[str, Any]:
    """Predict, and score against each graph's `y`. A negative class or a NaN is a missing target."""
    check_count("batch_size", batch_size)
    graphs = list(graphs)
    firsts = track(range(0, len(graphs), batch_size), "Scoring")
    return score_answers(
        model, [model.predict(graphs[first : first + batch_size]) for first in firsts], graphs
    )


def score_answers(
    model: GraphPredictor, answers: Sequence[GraphAnswer], graphs: Sequence[Any]
) -> dict[str, Any]:
    """The same for answers at hand, which cover the graphs in their order, singly or in batches.

    Raises:
        InputError: there is no graph, or the targets do not fit the answers.
    """
    if not answers or any(data.y is None for data in graphs):
        raise InputError("scoring needs at least one graph, and a y for each")
    labels = [answer.labels for answer in answers if answer.labels is not None]
    scores = np.concatenate([answer.scores for answer in answers])
    whole = GraphAnswer(np.concatenate(labels) if labels else None, scores, model.names)
    targets = np.concatenate([np.ravel(data.y.cpu()) for data in graphs])
    if model.task != "classification" and targets.size == scores.size:
        targets = targets.reshape(scores.shape)
    return graph_metrics(model.task, whole, targets)
