"""All the measures of attention, layer by layer, over many inputs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from torch import Tensor

from pcloud.core.attention.hops import MAX_HOPS, Hops, mass_by_hop, token_hops
from pcloud.core.attention.sinks import Lines, column_sinks, off_diagonal_sinks
from pcloud.core.attention.spread import entropy, jensen_shannon, kolmogorov_smirnov
from pcloud.core.attention.weights import Allowed, Queries, check_weights
from pcloud.errors import InputError, check_count
from pcloud.ops import Graph

SINKS = {"column_sinks": column_sinks, "off_diagonal_sinks": off_diagonal_sinks}
MEANS = (
    "mass_by_hop",
    "uniform_by_hop",
    "entropy",
    "uniform_entropy",
    "jensen_shannon",
    "kolmogorov_smirnov",
)

Layers = Sequence[Float[Tensor, "heads queries tokens"]]


class _Sinks(NamedTuple):
    """Of one layer on one input."""

    mass: float  # the mean over the heads, each judged alone
    strongest: float
    lines: Lines


class Survey:
    """Gathers the measures. Every input counts the same, whatever its size."""

    def __init__(self, max_hops: int = MAX_HOPS) -> None:
        check_count("max_hops", max_hops, least=0)
        self.max_hops = max_hops
        self._records: dict[int, list[dict[str, Any]]] = defaultdict(list)

    def add(
        self,
        layers: Layers,
        graph: Hops,
        *,
        allowed: Allowed = None,
        queries: Queries = None,
        other: Layers | None = None,
        first: int = 0,
    ) -> None:
        """Measure one input. The arguments not listed are those of `mass_by_hop`.

        Args:
            layers: each layer's attention. One that is zero everywhere is passed over.
            other: a second model's attention on the same tokens. Layers are paired in order, as far as
                both go. Two models' heads do not pair up, so Jensen-Shannon compares their means.
            first: the number of the first of these layers, if earlier ones ran on another graph.
        """
        hops = token_hops(graph, queries=queries) if isinstance(graph, Graph) else graph
        for number, attention in enumerate(layers):
            if not attention.any():
                continue
            weights = check_weights(attention, allowed)
            mass, uniform = mass_by_hop(attention, hops, self.max_hops, allowed=allowed)
            record: dict[str, Any] = {
                "mass_by_hop": mass,
                "uniform_by_hop": uniform,
                "entropy": entropy(attention),
                "uniform_entropy": entropy(weights.live[..., None] & weights.allowed),
            }
            for name, find in SINKS.items():
                heads = [find(head, allowed=allowed, queries=queries) for head in weights.rows if head.any()]
                figures = np.mean([(lines.mass(), lines.ratios.max()) for lines in heads], 0)
                record[name] = _Sinks(figures[0], figures[1], Lines.mean(heads))
            if other is not None and number < len(other) and other[number].any():
                theirs = check_weights(other[number], allowed).rows
                record["jensen_shannon"] = jensen_shannon(weights.rows.sum(0), theirs.sum(0))
                record["kolmogorov_smirnov"] = kolmogorov_smirnov(attention, other[number], allowed=allowed)
            self._records[first + number].append(record)

    def lines(self, kind: str) -> dict[int, Lines]:
        """Each layer's "column_sinks" or "off_diagonal_sinks", in the mean over its heads and the inputs."""
        return {
            number: Lines.mean([record[kind].lines for record in records])
            for number, records in sorted(self._records.items())
        }

    def summary(self) -> dict[str, Any]:
        """The figures as plain values for JSON: overall, and under "layers" for each layer.

        A "fixed" sink is one in the mean of a layer's heads on most inputs, so whatever their content.

        Raises:
            InputError: no attention was added.
        """
        if not self._records:
            raise InputError("there is no attention to measure: no layer gave any token a weight")
        layers = [{"layer": number, **_means(records)} for number, records in sorted(self._records.items())]
        overall = _means([record for own in self._records.values() for record in own])
        for name in SINKS:
            overall[name]["fixed"] = list(
                dict.fromkeys(at for layer in layers for at in layer[name]["fixed"])
            )
        return {**overall, "layers": layers}


def _means(records: list[dict[str, Any]]) -> dict[str, Any]:
    means: dict[str, Any] = {}
    for name in MEANS:
        values = [record[name] for record in records if name in record]
        means[name] = np.mean(values, 0).tolist() if values else None
    for name in SINKS:
        mass, strongest, lines = zip(*(record[name] for record in records), strict=True)
        found = Counter(place for own in lines for place in own.sinks())
        means[name] = {
            "mass": float(np.mean(mass)),
            "strongest": float(np.mean(strongest)),
            "fixed": [place for place, inputs in found.most_common() if inputs > len(lines) / 2],
        }
    return means
