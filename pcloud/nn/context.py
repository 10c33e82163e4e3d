"""What a block knows about its tokens beside their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jaxtyping import Bool, Float
from torch import Tensor

from pcloud.errors import InputError
from pcloud.ops import Edges, Graph, Walks
from pcloud.ops.structures import pytree


@pytree("positions", "spectrum", "mask", "pairs", "edges", "sizes", "walks", "graph")
@dataclass(frozen=True)
class Context:
    """Computed once, outside the layers. Each encoding and attention kind reads what it needs."""

    positions: Float[Tensor, "batch tokens 3"] | None = None  # for Cartesian RoPE
    spectrum: Float[Tensor, "batch tokens m"] | None = None  # for WIRE
    mask: Bool[Tensor, "batch tokens"] | None = None  # False on padding
    pairs: Float[Tensor, "batch tokens tokens channels"] | None = None  # for `Relations`
    edges: Edges | None = None  # for message passing; they number the tokens of the whole batch
    sizes: Sequence[int] | None = None  # for a batch of one that holds several graphs, one after another
    walks: Walks | None = None  # for GRF; with `sizes`, of the padded batch that `Edges.graph` gives
    graph: Graph | None = None  # for hop windows: one graph, or a batch of them without their padding

    def get(self, part: str) -> Any:
        """A part that the caller cannot do without."""
        if getattr(self, part) is None:
            raise InputError(f"this block needs context.{part}, which was not given")
        return getattr(self, part)
