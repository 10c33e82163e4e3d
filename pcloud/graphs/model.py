"""The GPS network (arXiv 2205.12454): message passing beside global attention, on any graph."""

from dataclasses import dataclass, field
from typing import Self, get_args

import torch
from jaxtyping import Float
from torch import Tensor, nn

from pcloud.core import Description, Network
from pcloud.core.network import linear_weights
from pcloud.errors import InputError, check_choice, check_counts
from pcloud.geometry import Topology
from pcloud.graphs.geometry import GraphLayout, Output
from pcloud.graphs.readout import CountReadout
from pcloud.nn import Block, Context, SpectralEncoder
from pcloud.nn.attention.base import AttentionOptions
from pcloud.nn.graph_context import with_graph
from pcloud.ops import max_over_groups, mean_over_groups


@dataclass
class GpsSettings:
    """The architecture.

    Args:
        width: channels of a node.
        depth: GPS blocks.
        heads: attention heads.
        attention: beside message passing: "kmip", "relu", "favor", "grf", "grf-favor", "window", "softmax",
            "offset", "sgformer", "bigbird" or "none".
        encoding: "none", "wire", or for point clouds "rope".
        key_width: channels of each head's queries and keys.
        top_k: the keys that each query attends to, for "kmip".
        m: the topology's spectral coordinates.
        wire_scale: the standard deviation of WIRE's first frequencies.
        hops: how many edges away a node sees, for "window".
        attention_options: those of an attention kind that a plugin has registered.
        message_passing: without it, a node learns of the graph through its attention alone.
        dropout: of what each branch of a block adds.
        wire_encoder: turn by a `SpectralEncoder`'s coordinates, as WIRE's authors do with `wire_scale` 0.
        readout: a whole graph's answer comes from counts of this many learned features of its nodes, or
            with 0 from the nodes' mean and maximum.
        readout_dropout: in the MLP that reads the counts.
    """

    width: int = 64
    depth: int = 4
    heads: int = 4
    attention: str = "kmip"
    encoding: str = "wire"
    key_width: int = 10
    top_k: int = 10
    m: int = 8
    wire_scale: float = 0.3
    hops: int = 2
    attention_options: AttentionOptions = field(default_factory=dict)
    message_passing: bool = True
    dropout: float = 0.0
    wire_encoder: bool = False
    readout: int = 0
    readout_dropout: float = 0.0


class GpsNetwork(nn.Module):
    """Answers for each node, or for each graph.

    Args:
        inputs: features of a node.
        outputs: values in an answer, such as class logits.
        settings: the architecture.
        edge_channels: features of an edge; 4 for `Topology.from_points`.
        level: "node" or "graph".
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        settings: GpsSettings | None = None,
        *,
        edge_channels: int = 0,
        level: Output = "node",
    ) -> None:
        super().__init__()
        settings = settings or GpsSettings()
        self.settings = settings
        self.level = level
        check_choice("level", level, get_args(Output))
        check_counts("", inputs=inputs, outputs=outputs, depth=settings.depth)
        width = settings.width
        self.blocks = nn.ModuleList(
            Block(
                width,
                settings.heads,
                settings.encoding,
                settings.attention,
                m=settings.m,
                wire_scale=settings.wire_scale,
                key_width=settings.key_width,
                top_k=settings.top_k,
                hops=settings.hops,
                attention_options=settings.attention_options,
                edge_channels=edge_channels if settings.message_passing else None,
                dropout=settings.dropout,
            )
            for _ in range(settings.depth)
        )
        self.embed = nn.Linear(inputs, width)
        self.norm = nn.LayerNorm(width)
        self.encoder = SpectralEncoder(settings.m) if settings.wire_encoder else None
        self.head: CountReadout | nn.Sequential
        if level == "graph" and settings.readout:
            self.head = CountReadout(width, settings.readout, outputs, settings.readout_dropout)
        else:
            first = nn.Linear(2 * width if level == "graph" else width, width)
            self.head = nn.Sequential(first, nn.ReLU(inplace=True), nn.Linear(width, outputs))

    def forward(
        self, features: Float[Tensor, "nodes inputs"], topology: Topology
    ) -> Float[Tensor, "rows outputs"]:
        """One row for each node or each graph. A graph's answer does not depend on the rest of its batch."""
        expected = (sum(topology.sizes), self.embed.in_features)
        if features.shape != expected:
            raise InputError(f"the node features must be {expected}, not {tuple(features.shape)}")
        positions = None if topology.positions is None else topology.positions[None]
        spectrum = topology.spectrum
        if self.encoder is not None:
            spectrum = self.encoder(spectrum, topology.eigenvalues()[topology.batch()])
        context = Context(positions, spectrum[None], edges=topology.edges, sizes=topology.sizes)
        context = with_graph(context, self.blocks, lambda: topology.edges.graph(topology.sizes))
        nodes = self.embed(features)[None]
        for block in self.blocks:
            nodes = block(nodes, context)
        nodes = self.norm(nodes[0])
        if self.level == "node":
            return self.head(nodes)
        graphs = topology.batch()
        if isinstance(self.head, CountReadout):
            return self.head(nodes, graphs, len(topology.sizes))
        pooled = [
            pool(nodes.float() if nodes.itemsize < 4 else nodes, graphs, len(topology.sizes))
            for pool in (mean_over_groups, max_over_groups)
        ]
        return self.head(torch.cat(pooled, 1).to(nodes.dtype))


class GraphNetwork(GpsNetwork, Network):
    """It takes what `geometry.encode` gives.

    Attributes:
        m: the spectral coordinates that it reads: 0 if it has no use for them.
    """

    architecture = "gps"
    geometry: GraphLayout

    def __init__(self, settings: GpsSettings, geometry: GraphLayout, outputs: int) -> None:
        if settings.encoding == "rope":
            raise InputError("rope needs positions, which a graph has not; choose the encoding wire or none")
        inputs = geometry.nodes.channels + geometry.degrees.channels
        inputs += settings.m if geometry.spectral_inputs else 0
        edges = geometry.edges.channels + geometry.weights.channels
        super().__init__(inputs, outputs, settings, edge_channels=edges, level=geometry.level)
        turns = settings.encoding == "wire" and settings.attention != "none"
        self.geometry = geometry
        self.m = settings.m if turns or geometry.spectral_inputs else 0

    @classmethod
    def from_description(cls, description: Description) -> Self:
        layout = GraphLayout.from_dict(description["geometry"])
        return cls(GpsSettings(**description["network"]), layout, len(description["classes"]))

    def forward(
        self, features: Float[Tensor, "nodes inputs"], topology: Topology
    ) -> Float[Tensor, "rows outputs"]:
        if self.geometry.spectral_inputs:
            features = torch.cat([features, topology.spectrum], 1)
        return super().forward(features, topology)

    def hidden_matrices(self) -> list[Tensor]:
        if isinstance(self.head, CountReadout):
            return linear_weights(self.blocks, self.head.features, self.head.hidden)
        return linear_weights(self.blocks, self.head[0])
