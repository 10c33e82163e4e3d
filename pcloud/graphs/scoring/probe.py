"""Diagnose a model of graphs."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from pcloud.core.attention import disrupt_edges, record_attention
from pcloud.core.attention.diagnosis import Attended, Outcome, sample_queries, untrained
from pcloud.core.attention.weights import Queries
from pcloud.core.seeds import mix_seeds
from pcloud.geometry import Topology
from pcloud.graphs.geometry import Graphs
from pcloud.graphs.model.network import GraphNetwork
from pcloud.graphs.predictor import GraphPredictor
from pcloud.graphs.scoring.answers import score_answers
from pcloud.graphs.scoring.metrics import FIGURES, UnscorableError
from pcloud.progress import Track


class GraphProbe:
    """A `Probe` of `model` on PyTorch Geometric's `Data`, against `other` or the same network untrained.

    Disruption reaches all that the model makes from the edges: degrees, spectrum, walks and windows.
    """

    def __init__(
        self, model: GraphPredictor, graphs: Sequence[Any], other: GraphPredictor | None = None, seed: int = 0
    ) -> None:
        self.model, self.graphs, self.other, self.seed = model, graphs, other, seed
        build = partial(GraphNetwork, model.network.settings, model.geometry, len(model.names))
        self.other_network = other.network if other else untrained(build, seed, model.device)

    def __len__(self) -> int:
        return len(self.graphs)

    def attend(self, item: int) -> list[Attended]:
        inputs = self.model.inputs(self.graphs[item])
        theirs, topology = self.other.inputs(self.graphs[item]) if self.other else inputs, inputs[1]
        queries = sample_queries(topology.sizes[0], mix_seeds(self.seed, item))
        found = _attend(self.model.network, inputs, queries), _attend(self.other_network, theirs, queries)
        return [Attended(topology.edges.graph(topology.sizes), queries, *found)]

    def score(self, grade: str | None, track: Track) -> Outcome:
        model, answers = self.model, []
        for item in track(range(len(self)), "Scoring"):
            graph, seed = Graphs.of(self.graphs[item]), mix_seeds(self.seed, item)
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
