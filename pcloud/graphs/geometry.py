"""From PyTorch Geometric's `Data` to what a GPS network takes. Training and prediction share this code."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import torch
from jaxtyping import Float, Int, Shaped
from torch import Tensor

from pcloud.errors import InputError
from pcloud.geometry import Topology
from pcloud.geometry.transform import edges_of, weights_of
from pcloud.ops.graph import as_numbers, graph_sizes

Output = Literal["node", "graph"]
GraphTask = Literal["classification", "multilabel", "regression"]

MOST_CATEGORIES = 256  # whole numbers of more values than this are counts


class Graphs(NamedTuple):
    """One graph or several, on the CPU, with their features as given. Absent ones have no columns."""

    edge_index: Int[Tensor, "2 edges"]
    sizes: tuple[int, ...]
    nodes: Shaped[Tensor, "nodes columns"]
    edges: Shaped[Tensor, "edges columns"]
    weights: Float[Tensor, " edges"] | None

    @staticmethod
    def of(data: Any) -> "Graphs":
        """Those of a `Data` or a `Batch`."""
        return Graphs.from_arrays(*edges_of(data), data.x, data.edge_attr, weights_of(data), data.batch)

    @staticmethod
    def from_arrays(
        edge_index: Any, count: int | None, nodes: Any, edges: Any, weights: Any, batch: Any
    ) -> "Graphs":
        """From tensors, NumPy arrays or lists. All but `edge_index` may be None.

        Raises:
            InputError: the arrays do not fit each other, or a feature is not finite.
        """
        edge_index = as_numbers("edge_index", edge_index).cpu()
        if edge_index.ndim != 2 or len(edge_index) != 2:
            raise InputError(
                f"edge_index must be (2, edges), not {tuple(edge_index.shape)}; transpose a list of pairs"
            )
        if count is None:
            known = [len(rows) for rows in (nodes, batch) if rows is not None]
            count = known[0] if known else int(edge_index.max()) + 1 if edge_index.numel() else 0
        if not count:
            raise InputError("the graph has no nodes; give count= if they have neither edges nor features")
        if edge_index.numel() and not 0 <= edge_index.min() <= edge_index.max() < count:
            raise InputError(f"edge_index names a node outside 0 to {count - 1}")
        if weights is not None:
            weights = as_numbers("weights", weights).cpu().float()
            if weights.shape != edge_index.shape[1:]:
                raise InputError(f"weights must be ({edge_index.shape[1]},), not {tuple(weights.shape)}")
        return Graphs(
            edge_index if edge_index.numel() else edge_index.long(),
            graph_sizes(batch, count),
            _table("node", nodes, count),
            _table("edge", edges, edge_index.shape[1]),
            weights,
        )

    @staticmethod
    def join(parts: Sequence["Graphs"]) -> "Graphs":
        """As one batch, with the nodes numbered on."""
        links = []
        first = 0
        for part in parts:
            links.append(part.edge_index + first)
            first += len(part.nodes)
        weights = None
        if any(part.weights is not None for part in parts):
            weights = torch.cat([torch.ones(len(p.edges)) if p.weights is None else p.weights for p in parts])
        return Graphs(
            torch.cat(links, 1),
            tuple(size for part in parts for size in part.sizes),
            stack_rows("node", [part.nodes for part in parts]),
            stack_rows("edge", [part.edges for part in parts]),
            weights,
        )

    def log_degrees(self) -> Float[Tensor, "nodes 1"]:
        """Of the edges that lead to each node. A mean of messages cannot count them."""
        targets = self.edge_index[1] if self.weights is None else self.edge_index[1, self.weights != 0]
        return targets.bincount(minlength=len(self.nodes)).log1p()[:, None]

    def topology(self, m: int, spectrum: Tensor | None = None, features: Tensor | None = None) -> Topology:
        """With `spectrum`, or else with m coordinates that are computed now."""
        batch = torch.repeat_interleave(torch.tensor(self.sizes))
        return Topology.from_edges(
            self.edge_index, len(batch), features, self.weights, batch=batch, m=m, spectrum=spectrum
        )


@dataclass
class Columns:
    """How a table of features becomes floats: categories are one-hot, and numbers are standardised."""

    count: int = 0
    numbers: list[int] = field(default_factory=list)  # the columns that hold numbers
    means: list[float] = field(default_factory=list)
    scales: list[float] = field(default_factory=list)
    categories: list[tuple[int, int]] = field(default_factory=list)  # each channel's column and value

    @staticmethod
    def fit(table: Shaped[Tensor, "rows columns"]) -> "Columns":
        """Columns of an integer type are categories. Those of zeros and ones are left as they are."""
        fitted = Columns(table.shape[1])
        for place, column in enumerate(table.unbind(1)):
            flags = bool(((column == 0) | (column == 1)).all())
            if not (flags or column.is_floating_point()) and len(seen := column.unique()) <= MOST_CATEGORIES:
                fitted.categories += [(place, value) for value in seen.tolist()]
                continue
            fitted.numbers.append(place)
            fitted.means.append(0.0 if flags else float(column.double().mean()))
            fitted.scales.append(1.0 if flags else spread(column))
        return fitted

    @property
    def channels(self) -> int:
        """The width of what `encode` gives."""
        return len(self.numbers) + len(self.categories)

    def encode(self, table: Shaped[Tensor, "rows columns"], of: str) -> Float[Tensor, "rows channels"]:
        """A category that training never met sets no channel."""
        if len(table) == 0:
            return torch.zeros(0, self.channels)
        if table.shape[1] != self.count:
            raise InputError(f"the model takes {self.count} features for each {of}, not {table.shape[1]}")
        columns, values = torch.tensor(self.categories, dtype=torch.long).view(-1, 2).T
        kinds = table[:, columns]
        if kinds.is_floating_point() and kinds.frac().any():
            raise InputError(
                f"the model takes {of} features as categories; give whole numbers, as in training"
            )
        means, scales = torch.tensor([self.means, self.scales], dtype=torch.float64)
        return torch.cat([((table[:, self.numbers] - means) / scales).float(), kinds == values], 1)


@dataclass
class GraphLayout:
    """What the training data fixes about a model's inputs and answers."""

    level: Output
    task: GraphTask
    nodes: Columns
    edges: Columns
    degrees: Columns
    weights: Columns  # of no column if the edges are not weighted
    spectral_inputs: bool  # whether the spectral coordinates are node features too
    means: list[float]  # of each output of a regression
    scales: list[float]
    digest: str  # of the dataset and its splits

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "GraphLayout":
        """The inverse of `asdict`."""
        tables: dict[str, Any] = {
            name: Columns(**stored[name]) for name in ("nodes", "edges", "degrees", "weights")
        }
        return GraphLayout(**stored | tables)

    @property
    def weighted(self) -> bool:
        """Whether the training data's edges had weights."""
        return self.weights.count > 0

    def encode(self, graphs: Graphs, m: int, spectrum: Tensor | None = None) -> tuple[Tensor, Topology]:
        """A network's arguments.

        Raises:
            InputError: the graphs have other features than the training data had.
        """
        if self.weighted and graphs.weights is None and len(graphs.edges):
            raise InputError("the model was trained on weighted edges; give their weights, or ones")
        edges = self.edges.encode(graphs.edges, "edge")
        if self.weighted:  # gates, spectra and walks read only ratios, so a weight's size is a feature
            weights = torch.ones(0) if graphs.weights is None else graphs.weights
            graphs = graphs._replace(weights=weights / (self.weights.means[0] or 1))
            edges = torch.cat([edges, self.weights.encode(weights[:, None], "edge")], 1)
        nodes = [self.nodes.encode(graphs.nodes, "node"), self.degrees.encode(graphs.log_degrees(), "node")]
        return torch.cat(nodes, 1), graphs.topology(m, spectrum, edges)


def spread(values: Tensor) -> float:
    """The standard deviation, or 1 where there is none but for rounding."""
    deviation = float(values.double().std(correction=0))
    return deviation if deviation > 1e-9 * float(values.abs().max()) else 1.0


def stack_rows(of: str, tables: Sequence[Tensor]) -> Tensor:
    """Tables one below another. One without rows may have any width."""
    filled = [table for table in tables if len(table)] or [tables[0]]
    if len(widths := {table.shape[1] for table in filled}) > 1:
        raise InputError(f"the graphs differ in their number of {of} features: {sorted(widths)}")
    return torch.cat(filled)


def _table(of: str, values: Any, rows: int) -> Tensor:
    if values is None:
        return torch.zeros(rows, 0, dtype=torch.long)
    table = as_numbers(f"the {of} features", values).cpu()
    if table.shape[:1] != (rows,):
        raise InputError(f"the {of} features must have {rows} rows, but are {tuple(table.shape)}")
    if not table.isfinite().all():
        raise InputError(f"a feature of some {of} is not finite; fill it in")
    return table[:, None] if table.ndim == 1 else table.flatten(1)
