"""The point cloud transformer as a part segmenter."""

from collections.abc import Sequence
from typing import Self

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from pcloud.core import Description
from pcloud.core.network import linear_weights
from pcloud.nn import Context
from pcloud.shapes.geometry import Geometry, GeometrySettings, Surface
from pcloud.shapes.geometry.features import POINT_CHANNELS, point_features
from pcloud.shapes.model.decoder import PointDecoder
from pcloud.shapes.model.pct import Encoded, PctEncoder, PctSettings, pooled_head


class PctSegmenter(PctEncoder):
    """Gives part logits to any points on an encoded surface, and category logits to the whole.

    The category enters after the encoder, so one pass can first infer it and then use it.

    Args:
        settings: the architecture.
        geometry: how its input is made.
        parts: how many there are in all.
        categories: each category's parts, as positions among them. If empty, one category has all.
    """

    architecture = "pct-segmenter"
    allowed: Tensor

    def __init__(
        self,
        settings: PctSettings,
        geometry: GeometrySettings,
        parts: int,
        categories: Sequence[Sequence[int]] = (),
    ) -> None:
        super().__init__(settings, geometry)
        allowed = torch.tensor(
            [[part in own for part in range(parts)] for own in categories or [range(parts)]]
        )
        self.register_buffer("allowed", allowed, persistent=False)
        self.categories: dict[str, list[int]] = {}  # the same by name and part id, as a model file has them
        width = settings.width
        self.invariant = geometry.pose == "invariant"
        self.summarise = pooled_head(settings, width)
        self.recognise = nn.Linear(width, len(allowed))
        self.category = nn.Parameter(torch.zeros(len(allowed), width))
        self.narrow = nn.Linear(self.width, width, bias=False) if settings.concatenate else nn.Identity()
        self.point = nn.Linear(POINT_CHANNELS[geometry.pose], width)
        self.decoder = PointDecoder(width, settings.encoding, geometry.m, settings.wire_scale, self.invariant)
        self.norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, parts)

    @classmethod
    def of_parts(
        cls,
        settings: PctSettings,
        geometry: GeometrySettings,
        ids: list[int],
        categories: dict[str, list[int]],
    ) -> Self:
        """A segmenter whose outputs follow the order of the part `ids` and of the named `categories`."""
        positions = [[ids.index(part) for part in parts] for parts in categories.values()]
        network = cls(settings, geometry, len(ids), positions)
        network.categories = categories
        return network

    @classmethod
    def from_description(cls, description: Description) -> Self:
        return cls.of_parts(
            PctSettings(**description["network"]),
            GeometrySettings(**description["geometry"]),
            [label for label, _ in description["classes"]],
            dict(description.get("categories", [])),
        )

    def extras(self) -> Description:
        return {"categories": list(self.categories.items())}

    def encode(self, geometry: Geometry) -> Encoded:
        """The tokens and a summary of the whole, both of the decoder's width."""
        tokens, context, pooled = super().encode(geometry)
        return Encoded(self.narrow(tokens), context, self.summarise(pooled))

    def decode(
        self, encoded: Encoded, surface: Surface, queries: Surface, category: Int[Tensor, " batch"]
    ) -> Float[Tensor, "batch queries parts"]:
        """Part logits in float32, which are minus infinity outside each cloud's category."""
        with torch.autocast(category.device.type, enabled=False):
            features = point_features(queries, surface, self.invariant)
        points = (self.point(features) + (encoded.pooled + self.category[category])[:, None]).relu()
        own = Context(queries.points, queries.spectrum)
        logits = self.output(self.norm(self.decoder(points, own, encoded.tokens, encoded.context)))
        return logits.float().masked_fill(~self.allowed[category, None], -torch.inf)

    def forward(
        self, geometry: Geometry, queries: Surface, category: Int[Tensor, " batch"]
    ) -> tuple[Float[Tensor, "batch queries parts"], Float[Tensor, "batch categories"]]:
        encoded = self.encode(geometry)
        return self.decode(encoded, geometry.surface, queries, category), self.recognise(encoded.pooled)

    def hidden_matrices(self) -> list[Tensor]:
        return super().hidden_matrices() + linear_weights(self.narrow, self.decoder)
