"""A whole model's diagnosis: its attention on a sample of items, and its score on disrupted graphs."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from pcloud.core.attention.disruption import GRADES
from pcloud.core.attention.hops import MAX_HOPS
from pcloud.core.attention.survey import Layers, Survey
from pcloud.core.attention.weights import Queries
from pcloud.ops import Graph
from pcloud.progress import Track, silent

PAIRS = 2**18  # of a query and a key, in one head; a larger graph has its queries sampled
FEWEST_QUERIES = 32


class Attended(NamedTuple):
    """The layers that ran on one graph."""

    graph: Graph
    queries: Queries
    layers: Layers
    other: Layers | None  # the second model's, if it had the same tokens


class Outcome(NamedTuple):
    """How a model did on all the items."""

    metric: str  # the name of its usual score
    score: float | None
    labels: np.ndarray | None  # every label that it gave, if it gives labels


class Probe(Protocol):
    """One kind of model with its items, and a second model to compare it with."""

    def __len__(self) -> int:
        """How many items there are."""

    def attend(self, item: int) -> list[Attended]:
        """The attention on one item, in the order of the layers."""

    def score(self, grade: str | None, track: Track) -> Outcome:
        """The usual score, with each item's graph disrupted to that grade or left alone."""


@dataclass(frozen=True)
class Diagnosis:
    """What `diagnose` finds."""

    survey: Survey
    disruption: dict[str, Any]
    example: Layers  # the attention on the first item
    facts: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        return {**self.facts, **self.survey.summary(), "disruption": self.disruption}


@torch.no_grad()
def diagnose(probe: Probe, max_hops: int = MAX_HOPS, track: Track = silent) -> Diagnosis:
    """Score the probe's items under each grade of disruption, and survey the attention on them."""
    outcomes = {"none": probe.score(None, track)}
    for step in track(range(len(GRADES)), "Disrupting"):
        outcomes[GRADES[step]] = probe.score(GRADES[step], track)
    scores = {grade: own.score for grade, own in outcomes.items()}
    disruption = {"metric": outcomes["none"].metric, "scores": scores}
    if (usual := outcomes["none"].labels) is not None:
        disruption["changed"] = {
            grade: float(np.mean(own.labels != usual)) for grade, own in outcomes.items()
        }

    survey = Survey(max_hops)
    example = list[torch.Tensor]()
    compared = 0
    sampled = False
    for item in track(range(len(probe)), "Measuring attention"):
        parts = probe.attend(item)
        first = 0
        for graph, queries, layers, other in parts:
            layers = [layer.abs() for layer in layers]  # SGFormer's weights may be negative
            other = other and [layer.abs() for layer in other]
            survey.add(layers, graph, queries=queries, other=other, first=first)
            first = first + len(layers)
            sampled = sampled or queries is not None
            example += layers if item == 0 else []
        compared += 1 if any(part.other for part in parts) else 0
    facts = {"items": len(probe), "compared": compared, "sampled_queries": sampled}
    return Diagnosis(survey, disruption, example, facts)


def sample_queries(tokens: int, seed: int) -> Queries:
    """None if every token can be a query within `PAIRS`; otherwise some of them, in order."""
    if tokens**2 <= PAIRS:
        return None
    chosen = np.random.default_rng(seed).permutation(tokens)[: max(PAIRS // tokens, FEWEST_QUERIES)]
    return torch.from_numpy(np.sort(chosen))
