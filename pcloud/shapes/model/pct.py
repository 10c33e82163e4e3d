"""The point cloud transformer (PCT, arXiv 2012.09688): its encoder, and the shape classifier."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import normalize

from pcloud.core import Description, Network
from pcloud.core.network import linear_weights
from pcloud.errors import InputError, check_count, check_counts
from pcloud.nn import Block, Context, SpectralEncoder
from pcloud.nn.attention.base import AttentionOptions
from pcloud.nn.graph_context import with_graph
from pcloud.nn.norm import BatchNorm
from pcloud.ops import knn_graph, max_over_members
from pcloud.shapes.geometry import Geometry, GeometrySettings, gather
from pcloud.shapes.geometry.features import CHANNELS, patch_features
from pcloud.shapes.geometry.pairs import PAIR_CHANNELS, pair_features
from pcloud.shapes.model.embedding import GroupEmbedding, NeighbourEmbedding
from pcloud.shapes.model.familiarity import Familiarity

PLACE_WIDTH = 64
TOKEN_NEIGHBOURS = 8  # in the graph that GRF and hop windows read


@dataclass
class PctSettings:
    """The architecture. The number of tokens is set by the geometry's centres.

    Args:
        encoding: "none", "rope" or "wire".
        attention: "softmax", "offset", "kmip", "sgformer", "bigbird", or linear attention with "relu" or
            "favor" features, which "grf" and "grf-favor" mask by the tokens' neighbour graph. "window" is
            softmax attention within `hops` on that graph.
        width: channels of a token.
        depth: transformer blocks.
        heads: attention heads.
        expansion: a block's hidden width over `width`.
        wire_scale: the standard deviation of WIRE's first frequencies.
        embedding: for each stage of the geometry, its MLP's hidden and output width.
        use_neighbours: give each token the shape of its patch.
        use_position: give each token its place in the cloud.
        relations: let attention see the distance and angles between patches (softmax or offset).
        concatenate: pool the outputs of all blocks, as published, not only the last.
        pooled: channels that the tokens are widened to before pooling.
        head: the hidden widths of the MLP that reads the pooled tokens.
        dropout: in that MLP.
        key_width: channels of each head's queries and keys. By default they are as wide as its values.
        top_k: the keys that each query attends to, for "kmip".
        hops: how many edges away a token sees, for "window".
        attention_options: those of an attention kind that a plugin has registered.
        wire_encoder: turn by a `SpectralEncoder`'s coordinates, as WIRE's authors do with `wire_scale` 0.
            It is given the eigenvalues as the patches estimate them.
    """

    encoding: str = "wire"
    attention: str = "softmax"
    width: int = 96
    depth: int = 3
    heads: int = 3
    expansion: int = 2
    wire_scale: float = 0.3
    embedding: list[list[int]] = field(default_factory=lambda: [[32, 64]])
    use_neighbours: bool = True
    use_position: bool = True
    relations: bool = False
    concatenate: bool = False
    pooled: int = 256
    head: list[int] = field(default_factory=lambda: [256])
    dropout: float = 0.3
    key_width: int | None = None
    top_k: int = 10
    hops: int = 2
    attention_options: AttentionOptions = field(default_factory=dict)
    wire_encoder: bool = False

    def __post_init__(self) -> None:
        check_counts("network.", width=self.width, depth=self.depth)
        for width in (self.pooled, *self.head, *(width for stage in self.embedding for width in stage)):
            check_count("each width in network.embedding, pooled and head", width)
        if not (self.use_neighbours or self.use_position):
            raise InputError("the network needs an input: set use_neighbours or use_position")


class Tokeniser(nn.Module):
    """Turns Geometry into tokens, one for each centre of the last stage, and their context."""

    def __init__(self, settings: PctSettings, geometry: GeometrySettings) -> None:
        super().__init__()
        if [len(stage) for stage in settings.embedding] != [2] * len(geometry.centres):
            raise InputError(
                f"network.embedding needs a [hidden, output] pair for each of the {len(geometry.centres)} "
                f"stages in geometry.centres, not {settings.embedding}"
            )
        self.settings = settings
        self.invariant = geometry.pose == "invariant"
        members, shape, place = CHANNELS[geometry.pose]
        hidden, width = settings.embedding[0]
        self.members = NeighbourEmbedding(members, hidden, width) if settings.use_neighbours else None
        inputs = (shape if settings.use_neighbours else 0) + (place if settings.use_position else 0)
        self.place = nn.Linear(inputs, PLACE_WIDTH)
        width = PLACE_WIDTH + (width if settings.use_neighbours else 0)
        self.groups = nn.ModuleList()
        for hidden, out in settings.embedding[1:]:
            self.groups.append(GroupEmbedding(width, hidden, out))
            width = out
        self.join = nn.Sequential(nn.Linear(width, settings.width, bias=False), BatchNorm(settings.width))

    def forward(self, geometry: Geometry) -> tuple[Float[Tensor, "batch tokens width"], Context]:
        surface, (first, *later) = geometry
        rows = first.centres
        with torch.autocast(rows.device.type, enabled=False):
            features = patch_features(surface, first, self.invariant)
        given = [features.shape] if self.settings.use_neighbours else []
        given += [features.place] if self.settings.use_position else []
        tokens = self.place(torch.cat(given, 2)).relu()
        normals = features.normals
        if self.members is not None:
            tokens = torch.cat([self.members(features.members), tokens], 2)
        for group, patches in zip(self.groups, later, strict=True):
            tokens = group(tokens, patches)
            normals = gather(normals, patches.centres)
            rows = rows.gather(1, patches.centres)

        tokens = self.join(tokens)
        positions = gather(surface.points, rows)
        pairs = None
        if self.settings.relations:
            with torch.autocast(rows.device.type, enabled=False):
                pairs = pair_features(positions, normals, tokens.dtype)
        return tokens, Context(positions, gather(surface.spectrum, rows), pairs=pairs)


class Encoded(NamedTuple):
    """What the encoder makes of a batch of clouds."""

    tokens: Float[Tensor, "batch tokens channels"]
    context: Context
    pooled: Float[Tensor, "batch channels"]


class PctEncoder(Network):
    """Patches become tokens, pass through transformer blocks, and are pooled."""

    settings: PctSettings
    geometry: GeometrySettings

    def __init__(self, settings: PctSettings, geometry: GeometrySettings) -> None:
        super().__init__()
        self.settings = settings
        self.geometry = geometry
        self.tokeniser = Tokeniser(settings, geometry)
        self.blocks = nn.ModuleList(
            Block(
                settings.width,
                settings.heads,
                settings.encoding,
                settings.attention,
                m=geometry.m,
                wire_scale=settings.wire_scale,
                expansion=settings.expansion,
                pair_channels=PAIR_CHANNELS if settings.relations else 0,
                key_width=settings.key_width,
                top_k=settings.top_k,
                hops=settings.hops,
                attention_options=settings.attention_options,
            )
            for _ in range(settings.depth)
        )
        self.encoder = SpectralEncoder(geometry.m) if settings.wire_encoder else None
        self.width = settings.width * (settings.depth if settings.concatenate else 1)
        self.widen = nn.Sequential(
            nn.LayerNorm(self.width), nn.Linear(self.width, settings.pooled, bias=False), nn.ReLU()
        )

    @property
    def spectral(self) -> bool:
        """Whether any layer reads the surface's spectrum."""
        return self.settings.encoding == "wire"

    def encode(self, geometry: Geometry) -> Encoded:
        """The tokens after the blocks, and their maximum and mean."""
        tokens, context = self.tokeniser(geometry)
        positions = context.get("positions")
        outputs = []
        context = with_graph(context, self.blocks, lambda: knn_graph(positions, TOKEN_NEIGHBOURS))
        inner = context
        if self.encoder is not None:
            inner = replace(context, spectrum=self.encoder(context.spectrum, _roughness(geometry)))
        for block in self.blocks:
            tokens = block(tokens, inner)
            outputs.append(tokens)
        tokens = torch.cat(outputs, 2) if self.settings.concatenate else tokens
        wide = self.widen(tokens)
        return Encoded(tokens, context, torch.cat([max_over_members(wide), wide.sum(1) / wide.shape[1]], 1))

    def embed(self, geometry: Geometry) -> Float[Tensor, "batch channels"]:
        """A unit vector for each cloud."""
        return normalize(self.encode(geometry).pooled)

    def hidden_matrices(self) -> list[Tensor]:
        members = self.tokeniser.members
        inner = linear_weights(self.tokeniser.groups, self.tokeniser.join, self.blocks, self.widen)
        return inner + ([members.second.weight] if members else [])


def _roughness(geometry: Geometry) -> Float[Tensor, "batch 1 m"]:
    """How much each eigenvector changes within the patches: about in proportion to its eigenvalue."""
    members = gather(geometry.surface.spectrum, geometry.stages[0].members)
    steps = (members - members[:, :, :1]).square() * geometry.stages[0].weights[..., None]
    return steps.mean((1, 2))[:, None]


class PctClassifier(PctEncoder):
    """An MLP turns the pooled tokens into class logits.

    Attributes:
        familiarity: what its training shapes look like to it. A run adds that when it ends.
    """

    architecture = "pct-classifier"

    def __init__(self, settings: PctSettings, geometry: GeometrySettings, classes: int) -> None:
        super().__init__(settings, geometry)
        self.head = pooled_head(settings, classes)
        self.familiarity: Familiarity | None = None
        self._embedding_layers = max(1, len(self.head) - 3)  # up to the last ReLU, which loses much

    @classmethod
    def from_description(cls, description: Description) -> Self:
        settings = PctSettings(**description["network"])
        network = cls(settings, GeometrySettings(**description["geometry"]), len(description["classes"]))
        if description.get("familiarity"):
            network.familiarity = Familiarity(len(description["classes"]), network.output.in_features)
        return network

    def extras(self) -> Description:
        return {"familiarity": self.familiarity is not None}

    @property
    def output(self) -> Any:
        """The layer with a row for each class."""
        return self.head[-1]

    def forward(self, geometry: Geometry) -> Float[Tensor, "batch classes"]:
        return self.head(self.encode(geometry).pooled)

    def embed(self, geometry: Geometry) -> Float[Tensor, "batch channels"]:
        return normalize(self.head[: self._embedding_layers](self.encode(geometry).pooled))

    def judge(self, geometry: Geometry) -> tuple[Float[Tensor, "batch classes"], Float[Tensor, " batch"]]:
        """Probabilities, and how unfamiliar each cloud is: without `familiarity`, 1 less the largest."""
        first, last = self.head[: self._embedding_layers], self.head[self._embedding_layers :]
        # Row by row, because a product of one row is rounded otherwise than that of a batch.
        hidden = torch.cat([first(row) for row in self.encode(geometry).pooled.split(1)])
        scores = torch.cat([last(row) for row in hidden.split(1)]).float().softmax(1)
        return scores, self.familiarity(normalize(hidden)) if self.familiarity else 1 - scores.amax(1)


def pooled_head(settings: PctSettings, outputs: int) -> nn.Sequential:
    """The MLP that reads `Encoded.pooled`."""
    width = 2 * settings.pooled
    head = nn.Sequential(BatchNorm(width), nn.Dropout(settings.dropout))
    for hidden in settings.head:
        head.extend([nn.Linear(width, hidden), BatchNorm(hidden), nn.ReLU(), nn.Dropout(settings.dropout)])
        width = hidden
    return head.append(nn.Linear(width, outputs))
