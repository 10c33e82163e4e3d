"""Spectral coordinates as a PyTorch Geometric transform. It needs nothing of that library but its `Data`."""

import copy
from dataclasses import dataclass
from typing import Any, get_args

from torch import Tensor

from pcloud.errors import InputError, check_choice, check_count
from pcloud.ops import Edges
from pcloud.ops.graph import graph_sizes
from pcloud.ops.spectral import Signs, stacked_coordinates


@dataclass(frozen=True)
class AddSpectralCoordinates:
    """Give a `Data`, or each graph of a `Batch`, its (nodes, m) spectral coordinates as `data.spectrum`.

    It serves as a dataset's `transform` or `pre_transform`, and within `Compose`. It reads `edge_index`
    and, if there is one, `edge_weight`. Zeros pad a graph that has fewer than m modes.

    Args:
        m: how many coordinates each node gets.
        normalised: as in `ops.spectral_coordinates`.
        signs: likewise.
        attr_name: the attribute to store them under.
    """

    m: int = 8
    normalised: bool = False
    signs: Signs = "cubes"
    attr_name: str = "spectrum"

    def __post_init__(self) -> None:
        check_count("m", self.m)
        check_choice("signs", self.signs, get_args(Signs))

    def __call__(self, data: Any) -> Any:
        """A shallow copy of `data` that has the coordinates."""
        edge_index, count = edges_of(data)
        edges = Edges.from_list(edge_index, count, weights=weights_of(data))
        graphs = edges.graph(graph_sizes(data.batch, count))
        data = copy.copy(data)
        data[self.attr_name] = stacked_coordinates(
            graphs, self.m, normalised=self.normalised, signs=self.signs
        ).float()
        return data


def edges_of(data: Any) -> tuple[Tensor, int]:
    """The `edge_index` of a `Data`, and its number of nodes.

    Raises:
        InputError: it has several types of node, no `edge_index`, or no nodes.
    """
    if hasattr(data, "node_types"):
        raise InputError("this graph has several types of node; convert it with to_homogeneous()")
    if not isinstance(edge_index := getattr(data, "edge_index", None), Tensor):
        raise InputError(
            f"this {type(data).__name__} has no edge_index; a graph without edges needs one of shape (2, 0)"
        )
    if not data.num_nodes:
        raise InputError("a graph has no nodes; set its num_nodes, or leave it out")
    # PyTorch Geometric's `EdgeIndex` is a tensor that NumPy cannot read.
    return getattr(edge_index, "as_tensor", lambda: edge_index)(), int(data.num_nodes)


def weights_of(data: Any) -> Tensor | None:
    """The `edge_weight` of a `Data`, which may be stored as a column."""
    weights = getattr(data, "edge_weight", None)
    return weights[:, 0] if weights is not None and weights.shape[1:] == (1,) else weights
