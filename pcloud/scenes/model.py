"""A GPS network on a voxel pyramid, which labels every point of a scene."""

from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Self, cast

from jaxtyping import Float
from torch import Tensor, nn

from pcloud.core import Description, Network
from pcloud.core.network import linear_weights
from pcloud.errors import InputError, check_count
from pcloud.nn import Block, Context
from pcloud.nn.attention.base import AttentionOptions
from pcloud.nn.graph_context import with_graph
from pcloud.nn.rows import by_rows
from pcloud.ops import max_over_groups
from pcloud.scenes.geometry import Level, Pyramid, SceneSettings, Strata, point_channels
from pcloud.scenes.geometry.features import EDGE_CHANNELS, OFFSET_CHANNELS, SHAPE_CHANNELS


@dataclass
class PyramidSettings:
    """The architecture. Its lists have one entry for each size in the geometry's voxels.

    Args:
        widths: channels of a voxel at each level.
        depths: GPS blocks at each level, on the way to the coarsest.
        returns: message-passing blocks at each level, on the way back to the points.
        attention: beside message passing: "kmip", "relu", "favor", "grf", "grf-favor", "window", "softmax",
            "offset", "sgformer", "bigbird" or "none".
        attending: how many of the coarsest levels have it.
        encoding: "none", "rope" or "wire".
        heads: attention heads.
        key_width: channels of each head's queries and keys.
        top_k: the keys that each query attends to, for "kmip".
        wire_scale: the standard deviation of WIRE's first frequencies.
        hops: how many edges away a voxel sees, for "window".
        attention_options: those of an attention kind that a plugin has registered.
    """

    widths: list[int] = field(default_factory=lambda: [32, 64, 96])
    depths: list[int] = field(default_factory=lambda: [1, 2, 2])
    returns: list[int] = field(default_factory=lambda: [1, 1, 0])
    attention: str = "kmip"
    attending: int = 2
    encoding: str = "wire"
    heads: int = 2
    key_width: int = 8
    top_k: int = 10
    wire_scale: float = 0.3
    hops: int = 2
    attention_options: AttentionOptions = field(default_factory=dict)

    def __post_init__(self) -> None:
        for width in self.widths:
            check_count("each of network.widths", width)
        for depth in (*self.depths, *self.returns, self.attending):
            check_count("network.attending, and each of depths and returns,", depth, least=0)


class Stage(nn.Module):
    """One level: members are pooled into voxels, and later receive the voxels' new features."""

    def __init__(self, below: int, number: int, settings: PyramidSettings, m: int) -> None:
        super().__init__()
        width = settings.widths[number]
        attends = number >= len(settings.widths) - settings.attending

        def blocks(count: int, attention: str) -> nn.ModuleList:
            return nn.ModuleList(
                Block(
                    width,
                    settings.heads,
                    settings.encoding,
                    attention,
                    m=m,
                    wire_scale=settings.wire_scale,
                    key_width=settings.key_width,
                    top_k=settings.top_k,
                    hops=settings.hops,
                    edge_channels=EDGE_CHANNELS,
                    attention_options=settings.attention_options,
                )
                for _ in range(count)
            )

        self.gather = nn.Sequential(nn.LayerNorm(below), nn.Linear(below, width, bias=False))
        self.place, self.shape = (
            nn.Linear(OFFSET_CHANNELS, width, bias=False),
            nn.Linear(SHAPE_CHANNELS, width),
        )
        self.blocks = blocks(settings.depths[number], settings.attention if attends else "none")
        self.returns = blocks(settings.returns[number], "none")
        self.spread = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, below, bias=False))

    def encode(self, members: Tensor, level: Level) -> Tensor:
        """From the members' features to the voxels'."""
        members = by_rows(lambda own, offsets: self.gather(own) + self.place(offsets), members, level.offsets)
        voxels = max_over_groups(members, level.parents, level.shapes.shape[0]) + self.shape(level.shapes)
        del members
        return self._through(self.blocks, voxels, level)

    def decode(self, voxels: Tensor, level: Level) -> Tensor:
        """What each voxel hands to its members."""
        return by_rows(self.spread, self._through(self.returns, voxels, level))

    @staticmethod
    def _through(blocks: nn.ModuleList, voxels: Tensor, level: Level) -> Tensor:
        context = Context(level.positions[None], level.spectrum[None], edges=level.edges, sizes=level.sizes)
        context = with_graph(context, blocks, lambda: level.edges.graph(level.sizes))
        for block in blocks:
            voxels = block(voxels[None], context)[0]
        return voxels


class SceneNetwork(Network):
    """A U-Net of GPS blocks. Each point keeps features of its own, so a voxel may hold several classes.

    Attributes:
        strata: the classes that prediction tells apart by their height over the ground, if any.
        votes: the passes that prediction averages by default.
    """

    architecture = "gps-pyramid"
    settings: PyramidSettings
    geometry: SceneSettings
    strata: Strata | None = None
    votes = 1

    def __init__(self, settings: PyramidSettings, geometry: SceneSettings, classes: int) -> None:
        super().__init__()
        if {len(settings.widths), len(settings.depths), len(settings.returns)} != {len(geometry.voxels)}:
            raise InputError(
                f"network.widths, depths and returns each need {len(geometry.voxels)} numbers, "
                "one for each size in geometry.voxels"
            )
        self.settings = settings
        self.geometry = geometry
        width = settings.widths[0]
        self.embed = nn.Sequential(
            nn.Linear(point_channels(geometry), width), nn.ReLU(inplace=True), nn.Linear(width, width)
        )
        self.stages = nn.ModuleList(
            Stage(below, number, settings, geometry.m)
            for number, below in enumerate([width, *settings.widths[:-1]])
        )
        self.head = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(inplace=True), nn.Linear(2 * width, classes)
        )

    @classmethod
    def from_description(cls, description: Description) -> Self:
        settings = PyramidSettings(**description["network"])
        network = cls(settings, SceneSettings(**description["geometry"]), len(description["classes"]))
        network.votes = int(description.get("votes", 1))
        if "strata" in description:
            network.strata = Strata(**description["strata"])
            network.strata.check(dict(description["classes"]))
        return network

    def extras(self) -> Description:
        return {"votes": self.votes} | ({"strata": asdict(self.strata)} if self.strata else {})

    @property
    def _stages(self) -> list[Stage]:
        return cast(list[Stage], list(self.stages))

    @property
    def output(self) -> nn.Module:
        """The layer with a row for each class."""
        return self.head[-1]

    @property
    def spectral(self) -> bool:
        """Whether any layer reads the pyramid's spectrum."""
        return (
            self.settings.encoding == "wire"
            and self.settings.attention != "none"
            and self.settings.attending > 0
        )

    def forward(self, pyramid: Pyramid) -> Float[Tensor, "points classes"]:
        pairs = list(zip(self._stages, pyramid.levels, strict=True))
        features = [by_rows(self.embed, pyramid.features)]
        for stage, level in pairs:
            features.append(stage.encode(features[-1], level))
        for stage, level in reversed(pairs):
            handed = stage.decode(features.pop(), level)
            features.append(by_rows(partial(_receive, handed), features.pop(), level.parents))
        return by_rows(self.head, features[0])

    def hidden_matrices(self) -> list[Tensor]:
        inner = [
            part
            for stage in self._stages
            for part in (stage.gather, stage.blocks, stage.returns, stage.spread)
        ]
        return linear_weights(self.embed[-1], self.head[0], *inner)


def _receive(handed: Tensor, members: Tensor, parents: Tensor) -> Tensor:
    return handed.index_select(0, parents) + members
