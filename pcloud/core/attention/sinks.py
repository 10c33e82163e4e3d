"""Sinks: columns and diagonals of an attention matrix that draw far more than their share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pcloud.core.attention.weights import Allowed, Attention, Queries, Weights, check_queries, check_weights

RATIO = 5.0
SHORT_RATIO = 2.0
SHORT_SHARE = 1 / 3
# Without these, a stray large weight would make a sink of a short line, or among few queries.
LEAST_REACH = 0.25
LEAST_QUERIES = 2


@dataclass(frozen=True)
class Lines:
    """What each column or diagonal draws. A token's attention to itself belongs to none."""

    places: np.ndarray  # ascending: a column's token, or a diagonal's key minus its query
    shares: np.ndarray  # of all attention
    uniform: np.ndarray  # the shares under uniform attention
    reach: np.ndarray  # the share of the queries that may attend along the line
    queries: int  # how many were measured

    @property
    def judged(self) -> np.ndarray:
        """Which lines a quarter of the queries or more can reach."""
        return (self.reach >= LEAST_REACH) & (self.uniform > 0)

    @property
    def ratios(self) -> np.ndarray:
        """Each share over its uniform one; 0 for a line that is not `judged`."""
        return np.divide(self.shares, self.uniform, out=np.zeros(len(self.places)), where=self.judged)

    def sinks(self, ratio: float = RATIO) -> list[int]:
        """The places that draw `ratio` times their uniform share or more, the strongest first.

        On a short input no line can draw so much. There it is enough to draw twice the uniform share,
        and a third of the way from it to all that the line could. Either way, a sink draws more than
        all the attention of two queries.
        """
        order = np.argsort(-self.ratios, kind="stable")
        gained = self.shares - self.uniform >= SHORT_SHARE * (self.reach - self.uniform)
        strong = (self.ratios >= ratio) | (gained & (self.ratios >= SHORT_RATIO))
        found = strong & (self.shares * self.queries > LEAST_QUERIES)
        return self.places[order[found[order]]].tolist()

    def mass(self, ratio: float = RATIO) -> float:
        """The share of all attention that those sinks draw."""
        return float(self.shares[self.places.searchsorted(self.sinks(ratio))].sum())

    @staticmethod
    def mean(parts: Sequence["Lines"]) -> "Lines":
        """Over heads, or over inputs of any sizes."""
        places, rows = np.unique(np.concatenate([part.places for part in parts]), return_inverse=True)
        figures = np.concatenate([[part.shares, part.uniform, part.reach] for part in parts], 1)
        shares, uniform, reach = (np.bincount(rows, figure) / len(parts) for figure in figures)
        return Lines(places, shares, uniform, reach, sum(part.queries for part in parts))


def column_sinks(attention: Attention, *, allowed: Allowed = None, queries: Queries = None) -> Lines:
    """What each token draws from the others. The arguments are those of `mass_by_hop`."""
    weights = check_weights(attention, allowed)
    offsets = _offsets(weights, queries)
    return _lines(weights, torch.arange(offsets.shape[1]).expand_as(offsets), offsets != 0)


def off_diagonal_sinks(attention: Attention, *, allowed: Allowed = None, queries: Queries = None) -> Lines:
    """What each offset draws: -1 is the token before the query. It needs tokens in a meaningful order."""
    weights = check_weights(attention, allowed)
    offsets = _offsets(weights, queries)
    return _lines(weights, offsets, offsets != 0)


def _offsets(weights: Weights, queries: Queries) -> Tensor:
    rows, tokens = weights.allowed.shape
    return torch.arange(tokens) - check_queries(queries, tokens, rows)[:, None]


def _lines(weights: Weights, places: Tensor, counted: Tensor) -> Lines:
    first = int(places.min())
    lines = (places - first).flatten()
    shares, uniform, cells = (
        lines.bincount((figure * counted).flatten()).numpy()
        for figure in (*weights.beside_uniform(), weights.allowed.double())
    )
    return Lines(np.arange(len(shares)) + first, shares, uniform, cells / len(places), len(places))
