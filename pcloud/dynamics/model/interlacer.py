"""The Interlacer (arXiv 2406.19800): local and global attention in turn, predicting how particles move."""

from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import pad

from pcloud import ops
from pcloud.core import Description, Network
from pcloud.core.network import keep_stored_names, linear_weights
from pcloud.dynamics.geometry import Frame, Motion, ParticleSettings, State, build_frame
from pcloud.dynamics.geometry import features as inputs
from pcloud.dynamics.geometry.clusters import find_clusters
from pcloud.dynamics.model.forces import PairForces
from pcloud.errors import check_choice, check_count
from pcloud.geometry.topology import EDGE_CHANNELS
from pcloud.nn import Block, Context

LOCAL_LAYERS = ("grf", "message", "unmasked")
GRF_KINDS = {"relu": "grf", "favor": "grf-favor"}
CHANGE = 0.5  # the most that a learned feature changes in a step
STORED_NAMES = {"cluster_layers": "shares", "output_projection": "tell", "particle_projection": "own"}


@dataclass
class InterlacerSettings:
    """The architecture.

    Args:
        local: the local layer: "grf" (masked linear attention), "message" (GatedGCN) or "unmasked".
        features: of linear attention: "relu" or "favor".
        encoding: "none", "rope" or "wire".
        width: channels of a token.
        depth: pairs of a local and a global layer.
        heads: attention heads.
        key_width: channels of each head's queries and keys.
        expansion: a block's hidden width over `width`.
        wire_scale: the standard deviation of WIRE's first frequencies.
        resting: let the network stop a particle outright. It suits scenes in which most objects lie still.
        forces: add springs and dampers along the graph's edges. They suit ropes and other sparse markers.
    """

    local: str = "grf"
    features: str = "relu"
    encoding: str = "none"
    width: int = 64
    depth: int = 3
    heads: int = 1
    key_width: int = 16
    expansion: int = 1
    wire_scale: float = 0.3
    resting: bool = False
    forces: bool = False

    def __post_init__(self) -> None:
        check_choice("network.local", self.local, LOCAL_LAYERS)
        check_choice("network.features", self.features, GRF_KINDS)
        check_count("network.depth", self.depth)


class Prepared(NamedTuple):
    """All of a step that needs no gradient, so that checkpointing does not compute it twice."""

    frame: Frame
    walks: ops.Walks | None
    spectrum: Tensor | None


class Interlacer(Network):
    """Gives each free particle its next step. `integrator.roll` takes the steps.

    With `channels`, it also reads that many of `State.features`, and gives their changes.
    """

    architecture = "interlacer"
    settings: InterlacerSettings
    geometry: ParticleSettings

    def __init__(
        self, settings: InterlacerSettings, geometry: ParticleSettings, motion: Motion, channels: int = 0
    ) -> None:
        super().__init__()
        self.settings = settings
        self.geometry = geometry
        self.motion = motion
        self.channels = channels
        width = settings.width
        channels += inputs.particle_channels(geometry)
        local = {"grf": GRF_KINDS[settings.features], "message": "none", "unmasked": settings.features}
        self.blocks = nn.ModuleList(
            Block(
                width,
                settings.heads,
                settings.encoding,
                attention,
                m=geometry.m,
                wire_scale=settings.wire_scale,
                expansion=settings.expansion,
                key_width=settings.key_width,
                max_length=geometry.max_length,
                edge_channels=EDGE_CHANNELS if attention == "none" else None,
            )
            for attention in [local[settings.local], settings.features] * settings.depth
        )
        self.embed = nn.Sequential(
            nn.Linear(channels + inputs.TOKEN_CHANNELS, 2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, width),
        )
        self.cluster_layers = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width, bias=False))
            for _ in range(settings.depth if geometry.pieces else 0)
        )
        self.output_projection = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width, bias=False))
        self.forces = PairForces(width) if settings.forces else None
        self.particle_projection = nn.Linear(channels + 3, width)
        self.output = nn.Linear(width, self.channels + 4 + geometry.history)
        for weight in self.output.parameters():  # so that it starts at constant velocity
            nn.init.zeros_(weight)
        keep_stored_names(self, STORED_NAMES)

    @classmethod
    def from_description(cls, description: Description) -> Self:
        settings = InterlacerSettings(**description["network"])
        return cls(settings, ParticleSettings(**description["geometry"]), Motion(**description["motion"]))

    def extras(self) -> Description:
        return {"motion": asdict(self.motion)}

    def clusters(self, state: State) -> Tensor:
        """Each particle's cluster, for a whole rollout."""
        if not self.geometry.pieces:
            return torch.zeros_like(state.kinds, dtype=torch.long)
        return find_clusters(state._replace(colors=state.colors * self.geometry.colors), self.geometry.pieces)

    pieces = clusters  # its released name

    def prepare(self, state: State, pieces: Tensor, seed: int) -> Prepared:
        """The present frame's Geometry, given each particle's cluster."""
        geometry = self.geometry
        frame = build_frame(state.history[:, -1], state.kinds, pieces, geometry, self.motion.reach)
        walks = None
        spectrum = None
        if self.settings.local == "grf":
            walks = ops.sample_walks(
                frame.graph, geometry.walkers, geometry.p_halt, geometry.max_length, seed
            )
        if self.settings.encoding == "wire":
            spectrum = ops.spectral_coordinates(frame.graph, geometry.m, tolerance=1e-3).vectors
        return Prepared(frame, walks, spectrum)

    def forward(
        self, state: State, coming: Float[Tensor, "batch n 3"], prepared: Prepared
    ) -> Float[Tensor, "free outputs"]:
        """The frame's free rows' steps, then their features' changes, if the driven go to `coming`."""
        frame = prepared.frame
        motion = self.motion
        found = inputs.features_of(state, coming, frame, self.geometry, motion)
        tokens = self.embed(found.tokens)
        context = self._context(found.centres, prepared)
        for number, block in enumerate(self.blocks):
            tokens = block(tokens, context)
            if self.cluster_layers and number % 2 == 0:
                most = ops.max_over_groups(tokens.flatten(0, 1), frame.clusters, frame.cluster_count)
                tokens = tokens + self.cluster_layers[number // 2](most).index_select(
                    0, frame.clusters
                ).view_as(tokens)

        slots = frame.slots[: frame.free]
        here = state.history[:, -1].flatten(0, 1)[frame.rows[: frame.free]]
        offsets = here - found.centres.flatten(0, 1).index_select(0, slots)
        hidden = self.particle_projection(torch.cat([found.particles, offsets * (2 / motion.gap)], 1))
        hidden = hidden.add_(self.output_projection(tokens).flatten(0, 1).index_select(0, slots)).relu_()
        with torch.autocast(hidden.device.type, enabled=False):
            outputs, changes = self.output(hidden.to(here.dtype)).tensor_split([4 + self.geometry.history], 1)
            if self.forces is not None:
                state_of_tokens = torch.stack([found.centres / motion.gap, 3 * found.tokens[..., :3]], 2)
                graph = inputs.neighbour_slots(frame), frame.graph.weights
                forces = self.forces(
                    *(part.flatten(0, 1) for part in (tokens.to(here.dtype), state_of_tokens, *graph))
                )
                outputs = outputs + pad(forces.index_select(0, slots), (0, outputs.shape[1] - 3))
            steps = self._steps(outputs, here, found, frame)
        steps = steps if motion.dimensions == 3 else steps * steps.new_tensor([1, 1, 0])
        return torch.cat([steps, CHANGE * changes.tanh()], 1) if self.channels else steps

    def _steps(self, outputs: Tensor, here: Tensor, found: inputs.Features, frame: Frame) -> Tensor:
        """From an acceleration, shares of the robot's step and of past ones, and logits: moving, rigid."""
        motion = self.motion
        change, follow, keep, logits = outputs.tensor_split([3, 4, -2], 1)
        slip = (found.pushes - found.velocities) * min(1.0, motion.acceleration / motion.speed)
        steps = found.velocities + motion.acceleration * change + follow * slip
        steps = steps + (keep.tanh()[..., None] * found.changes).sum(1)
        if self.geometry.pieces:
            clusters = frame.clusters[frame.slots[: frame.free]]
            shared = ops.mean_over_groups(logits, clusters, frame.cluster_count).index_select(0, clusters)
            rigidity = (3 * shared[:, 1:]).sigmoid()
            logits = logits.lerp(shared, rigidity)
        steps = steps * (3 * logits[:, :1] + 1).sigmoid() if self.settings.resting else steps
        if not self.geometry.pieces:
            return steps
        rigid = (
            ops.rigid_steps(here / motion.gap, steps / motion.gap, clusters, frame.cluster_count) * motion.gap
        )
        return steps.lerp(rigid, rigidity)

    def _context(self, centres: Tensor, prepared: Prepared) -> Context:
        frame = prepared.frame
        edges = inputs.token_edges(centres, frame, self.motion) if self.settings.local == "message" else None
        mask = None if min(frame.graph.counts) == frame.mask.shape[1] else frame.mask
        return Context(
            centres / self.motion.extent, prepared.spectrum, mask, edges=edges, walks=prepared.walks
        )

    def hidden_matrices(self) -> list[Tensor]:
        return linear_weights(self.embed[-1], self.blocks, self.cluster_layers, self.output_projection)
