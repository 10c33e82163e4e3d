"""A GPS network that knows the layout of its data, as a model file needs."""

import torch
from jaxtyping import Float
from torch import Tensor

from pcloud.errors import InputError
from pcloud.geometry import Topology
from pcloud.graphs.geometry import GraphLayout
from pcloud.graphs.model.gps import GpsNetwork, GpsSettings
from pcloud.shapes.model.pct import linear_weights


class GraphNetwork(GpsNetwork):
    """It takes what `geometry.encode` gives.

    Attributes:
        m: the spectral coordinates that it reads: 0 if it has no use for them.
    """

    def __init__(self, settings: GpsSettings, geometry: GraphLayout, outputs: int) -> None:
        if settings.encoding == "rope":
            raise InputError("rope needs positions, which a graph has not; choose the encoding wire or none")
        inputs = geometry.nodes.channels + geometry.degrees.channels + settings.m * geometry.spectral_inputs
        edges = geometry.edges.channels + geometry.weights.channels
        super().__init__(inputs, outputs, settings, edge_channels=edges, level=geometry.level)
        turns = settings.encoding == "wire" and settings.attention != "none"
        self.geometry, self.m = geometry, settings.m if turns or geometry.spectral_inputs else 0

    def forward(
        self, features: Float[Tensor, "nodes inputs"], topology: Topology
    ) -> Float[Tensor, "rows outputs"]:
        if self.geometry.spectral_inputs:
            features = torch.cat([features, topology.spectrum], 1)
        return super().forward(features, topology)

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that neither read raw features nor give the answer: Muon's share."""
        return linear_weights(self.blocks, self.head[0])
