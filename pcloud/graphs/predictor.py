"""Answer for the nodes of any graph, or for the whole of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcloud.core import ModelFile, Predictor
from pcloud.core.inference import isolated
from pcloud.errors import InputError
from pcloud.geometry import Topology
from pcloud.graphs.geometry import GraphLayout, Graphs
from pcloud.graphs.model import GraphNetwork


@dataclass(frozen=True)
class GraphAnswer:
    """A row for each node, or for each graph, in the order of the input."""

    labels: np.ndarray | None  # (rows,) class ids; (rows, outputs) of 0 and 1 for multi-label; else None
    scores: np.ndarray  # (rows, outputs) probabilities in the order of `names`, or a regression's values
    names: dict[int, str]

    @staticmethod
    def of(outputs: Tensor, layout: GraphLayout, names: dict[int, str]) -> "GraphAnswer":
        """What a network's outputs mean."""
        outputs = outputs.detach().float().cpu()
        if layout.task == "regression":
            return GraphAnswer(None, outputs.numpy() * np.array(layout.scales) + layout.means, dict(names))
        if layout.task == "multilabel":
            return GraphAnswer((outputs > 0).long().numpy(), outputs.double().sigmoid().numpy(), dict(names))
        labels = np.array(list(names))[outputs.argmax(1).numpy()]
        return GraphAnswer(labels, outputs.softmax(1).numpy(), dict(names))


class GraphPredictor(Predictor):
    """A GPS network that was trained on a dataset of graphs. Get one from `pcloud.load`.

    Attributes:
        level: "node" or "graph".
        task: "classification", "multilabel" or "regression".
        names: the classes by the training data's own ids, or else the columns of its targets.
    """

    network: GraphNetwork
    geometry: GraphLayout

    def __init__(self, file: ModelFile, device: torch.device, backend: Any = None) -> None:
        super().__init__(file, device, backend)
        self.level = self.geometry.level
        self.task = self.geometry.task

    @isolated()
    @torch.inference_mode()
    def predict(
        self,
        graph: Any,
        *,
        count: int | None = None,
        features: Any = None,
        edge_features: Any = None,
        weights: Any = None,
        batch: Any = None,
    ) -> GraphAnswer:
        """Answer for one graph or several. A graph's answer does not depend on the others.

        Args:
            graph: PyTorch Geometric's `Data` or `Batch`, or a list of `Data`. Or a (2, edges) edge list,
                as an array or a tensor, which the other arguments describe. List an undirected edge in
                both directions.
            count: the nodes. By default there is one for each row of `features`, or up to the last linked.
            features: (nodes, columns), as the training data's `x`.
            edge_features: (edges, columns), as its `edge_attr`.
            weights: (edges,), as its `edge_weight`.
            batch: each node's graph, ascending from 0.

        Raises:
            InputError: the arrays do not fit each other or the model.
        """
        arrays = count, features, edge_features, weights, batch
        if not _holds_data(graph):
            graph = Graphs.from_arrays(graph, *arrays)
        elif any(part is not None for part in arrays):
            raise InputError("a Data brings its own nodes and features; the keywords are for an edge list")
        return self.answer(self.network(*self.inputs(graph)))

    @isolated()
    def inputs(self, data: Any) -> tuple[Tensor, Topology]:
        """The arguments of `self.network` for a `Data`, a `Batch` or a list of `Data`."""
        if not isinstance(data, Graphs):
            data = Graphs.join([*map(Graphs.of, data)]) if isinstance(data, list | tuple) else Graphs.of(data)
        features, topology = self.geometry.encode(data, self.network.m)
        return features.to(self.device), topology.to(self.device)

    def answer(self, outputs: Tensor) -> GraphAnswer:
        """What the outputs of `self.network` mean."""
        return GraphAnswer.of(outputs, self.geometry, self.names)


def _holds_data(graph: Any) -> bool:
    return hasattr(graph[0] if isinstance(graph, list | tuple) and graph else graph, "stores")
