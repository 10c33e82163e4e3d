"""The figures of a model of graphs, which validation and `eval score` share, and its attention probe."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from torch import Tensor

from pcloud.core import UNLABELLED, mix_seeds
from pcloud.core.attention import Attended, Outcome, Queries, disrupt_edges, record_attention, sample_queries
from pcloud.errors import InputError, check_count
from pcloud.geometry import Topology
from pcloud.graphs import GraphAnswer, GraphPredictor
from pcloud.graphs.geometry import Graphs, GraphTask
from pcloud.graphs.model import GraphNetwork
from pcloud.progress import Track, silent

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

    Two classes, and labels, also get a `roc_auc`.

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
        **_roc_figure(task, answer, targets, known),
        "metric": main,
        "score": float(figures[0]),
        **dict(zip(FIGURES[task], map(float, figures), strict=True)),
        "scored": int(known.reshape(len(known), -1).any(1).sum()),
        "per_output": {
            name: {"count": int(count), main: float(figure)} for name, (count, figure) in rows.items()
        },
    }


def _roc_figure(
    task: GraphTask, answer: GraphAnswer, targets: np.ndarray, known: np.ndarray
) -> dict[str, float]:
    """For two classes, or as a mean over the labels, where there are cases of both kinds."""
    if task == "classification" and len(answer.names) == 2:
        columns = [(answer.scores[known, 1], targets[known] == list(answer.names)[1])]
    elif task == "multilabel":
        columns = [
            (scores[own], truth[own] == 1)
            for scores, truth, own in zip(answer.scores.T, targets.T, known.T, strict=True)
        ]
    else:
        return {}
    areas = [roc_auc(scores, truth) for scores, truth in columns if truth.any() and not truth.all()]
    return {"roc_auc": float(np.mean(areas))} if areas else {}


def roc_auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive scores above a negative, with ties as a half."""
    negatives = np.sort(scores[~positive])
    below, reached = (np.searchsorted(negatives, scores[positive], side) for side in ("left", "right"))
    return float((below + reached).mean() / (2 * len(negatives)))


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """The mean over the positives of the precision among all that score at least as high."""
    every = np.sort(scores)
    positives = np.sort(scores[truth == 1])
    found, taken = (len(among) - np.searchsorted(among, positives) for among in (positives, every))
    return float((found / taken).mean())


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


class GraphProbe:
    """A `Probe` of `model` on PyTorch Geometric's `Data`, against `other`.

    Disruption reaches all that the model makes from the edges: degrees, spectrum, walks and windows.
    """

    def __init__(
        self, model: GraphPredictor, graphs: Sequence[Any], other: GraphPredictor, seed: int = 0
    ) -> None:
        self.model = model
        self.graphs = graphs
        self.other = other
        self.seed = seed

    def __len__(self) -> int:
        return len(self.graphs)

    def attend(self, item: int) -> list[Attended]:
        inputs = self.model.inputs(self.graphs[item])
        theirs = self.other.inputs(self.graphs[item])
        topology = inputs[1]
        queries = sample_queries(topology.sizes[0], mix_seeds(self.seed, item))
        found = _attend(self.model.network, inputs, queries), _attend(self.other.network, theirs, queries)
        return [Attended(topology.edges.graph(topology.sizes), queries, *found)]

    def score(self, grade: str | None, track: Track) -> Outcome:
        model = self.model
        answers = []
        for item in track(range(len(self)), "Scoring"):
            graph = Graphs.of(self.graphs[item])
            seed = mix_seeds(self.seed, item)
            if grade:
                graph = graph._replace(
                    edge_index=disrupt_edges(graph.edge_index, len(graph.nodes), grade, seed)
                )
            answers.append(model.answer(model.network(*model.inputs(graph))))
        score = None
        with suppress(UnscorableError):
            score = score_answers(model, answers, self.graphs)["score"]
        labels = [answer.labels for answer in answers if answer.labels is not None]
        return Outcome(FIGURES[model.task][0], score, np.concatenate(labels) if labels else None)


def _attend(network: GraphNetwork, inputs: tuple[Tensor, Topology], queries: Queries) -> list[Tensor]:
    with record_attention(network, queries) as layers:
        network(*inputs)
    return [layer[0] for layer in layers]
