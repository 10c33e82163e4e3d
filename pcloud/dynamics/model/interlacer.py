"""The Interlacer (arXiv 2406.19800): local and global attention in turn, predicting how particles move."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import pad

from pcloud import ops
from pcloud.dynamics.geometry import Frame, Motion, ParticleSettings, build_frame
from pcloud.dynamics.geometry import features as inputs
from pcloud.dynamics.geometry.clusters import find_pieces
from pcloud.dynamics.geometry.features import State
from pcloud.dynamics.model.forces import PairForces
from pcloud.errors import check_choice, check_count
from pcloud.geometry.topology import EDGE_CHANNELS
from pcloud.nn import Block, Context
from pcloud.shapes.model.pct import linear_weights

LOCAL_LAYERS = ("grf", "message", "unmasked")
GRF_KINDS = {"relu": "grf", "favor": "grf-favor"}
CHANGE = 0.5  # the most that a learned feature changes in a step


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
        resting: let the network stop a particle outright. It suits scenes in which most things lie still.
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


class Interlacer(nn.Module):
    """Gives each free particle its next step. `integrator.roll` takes the steps.

    With `channels`, it also reads that many of `State.features`, and gives their changes.
    """

    def __init__(
        self, settings: InterlacerSettings, geometry: ParticleSettings, motion: Motion, channels: int = 0
    ) -> None:
        super().__init__()
        self.settings, self.geometry, self.motion = settings, geometry, motion
        self.channels, width = channels, settings.width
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
        self.shares = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width, bias=False))
            for _ in range(settings.depth * bool(geometry.pieces))
        )
        self.tell = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width, bias=False))
        self.forces = PairForces(width) if settings.forces else None
        self.own = nn.Linear(channels + 3, width)
        self.output = nn.Linear(width, self.channels + 4 + geometry.history)
        for weight in self.output.parameters():  # so that it starts at constant velocity
            nn.init.zeros_(weight)

    def pieces(self, state: State) -> Tensor:
        """Each particle's piece, for a whole rollout."""
        reach = self.geometry.pieces
        if not reach:
            return torch.zeros_like(state.kinds, dtype=torch.long)
        return find_pieces(state._replace(colors=state.colors * self.geometry.colors), reach)

    def prepare(self, state: State, pieces: Tensor, seed: int) -> Prepared:
        """The present frame's Geometry."""
        geometry, settings = self.geometry, self.settings
        frame, walks, spectrum = (
            build_frame(state.history[:, -1], state.kinds, pieces, geometry, self.motion.reach),
            None,
            None,
        )
        if settings.local == "grf":
            walks = ops.sample_walks(
                frame.graph, geometry.walkers, geometry.p_halt, geometry.max_length, seed
            )
        if settings.encoding == "wire":
            spectrum = ops.spectral_coordinates(frame.graph, geometry.m, tolerance=1e-3).vectors
        return Prepared(frame, walks, spectrum)

    def forward(
        self, state: State, coming: Float[Tensor, "batch n 3"], prepared: Prepared
    ) -> Float[Tensor, "free outputs"]:
        """The frame's free rows' steps, then their features' changes, if the driven go to `coming`."""
        frame, motion = prepared.frame, self.motion
        found = inputs.features_of(state, coming, frame, self.geometry, motion)
        tokens, context = self.embed(found.tokens), self._context(found.centres, prepared)
        for number, block in enumerate(self.blocks):
            tokens = block(tokens, context)
            if self.shares and number % 2 == 0:
                most = ops.max_over_groups(tokens.flatten(0, 1), frame.pieces, frame.piece_count)
                tokens = tokens + self.shares[number // 2](most).index_select(0, frame.pieces).view_as(tokens)

        slots, here = frame.slots[: frame.free], state.history[:, -1].flatten(0, 1)[frame.rows[: frame.free]]
        offsets = here - found.centres.flatten(0, 1).index_select(0, slots)
        hidden = self.own(torch.cat([found.particles, offsets * (2 / motion.gap)], 1))
        hidden = hidden.add_(self.tell(tokens).flatten(0, 1).index_select(0, slots)).relu_()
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
        motion, (change, follow, keep, logits) = self.motion, outputs.tensor_split([3, 4, -2], 1)
        slip = (found.pushes - found.velocities) * min(1.0, motion.acceleration / motion.speed)
        steps = found.velocities + motion.acceleration * change + follow * slip
        steps = steps + (keep.tanh()[..., None] * found.changes).sum(1)
        if self.geometry.pieces:
            pieces = frame.pieces[frame.slots[: frame.free]]
            shared = ops.mean_over_groups(logits, pieces, frame.piece_count).index_select(0, pieces)
            rigidity = (3 * shared[:, 1:]).sigmoid()
            logits = logits.lerp(shared, rigidity)
        steps = steps * (3 * logits[:, :1] + 1).sigmoid() if self.settings.resting else steps
        if not self.geometry.pieces:
            return steps
        rigid = ops.rigid_steps(here / motion.gap, steps / motion.gap, pieces, frame.piece_count) * motion.gap
        return steps.lerp(rigid, rigidity)

    def _context(self, centres: Tensor, prepared: Prepared) -> Context:
        frame = prepared.frame
        edges = inputs.token_edges(centres, frame, self.motion) if self.settings.local == "message" else None
        mask = None if min(frame.graph.counts) == frame.mask.shape[1] else frame.mask
        return Context(
            centres / self.motion.extent, prepared.spectrum, mask, edges=edges, walks=prepared.walks
        )

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that neither read raw features nor give the answer: Muon's share."""
        return linear_weights(self.embed[-1], self.blocks, self.shares, self.tell)
