"""The Interlacer (arXiv 2406.19800): local and global attention in turn, predicting how particles move."""

import operator
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import pad

from pcloud import ops
from pcloud.core import Description
from pcloud.core.network import keep_stored_names, linear_weights
from pcloud.dynamics.geometry import Frame, Motion, ParticleSettings, State
from pcloud.dynamics.geometry import features as inputs
from pcloud.dynamics.geometry.fields import turned
from pcloud.dynamics.geometry.frame import unlinked_frame
from pcloud.dynamics.model.forces import PairForces
from pcloud.dynamics.model.mesh import MeshLayer
from pcloud.dynamics.model.particles import ParticleNetwork
from pcloud.dynamics.model.steps import (
    accelerated_steps,
    cluster_steps,
    fall_share,
    landed,
    moving,
    steered_steps,
)
from pcloud.errors import InputError, check_choice, check_count
from pcloud.geometry.topology import EDGE_CHANNELS
from pcloud.nn import Block, Context
from pcloud.nn.dense import dense
from pcloud.ops.kernels.threads import thread_count, thread_map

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
        wide: the layer after each local one: "global" (linear attention over the scene), or "mesh" (through
            the two coarsest grids of `geometry.fields` in turn).
        rigid: train a contact solver for rigid bodies on level ground in the Interlacer's place. Of the
            other settings it reads `width` alone.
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
    _: KW_ONLY  # so that a subclass's fields keep their places
    wide: str = "global"
    rigid: bool = False

    def __post_init__(self) -> None:
        check_choice("network.local", self.local, LOCAL_LAYERS)
        check_choice("network.features", self.features, GRF_KINDS)
        check_choice("network.wide", self.wide, ("global", "mesh"))
        check_count("network.depth", self.depth)


class Prepared(NamedTuple):
    """All of a step that needs no gradient, so that checkpointing does not compute it twice."""

    frame: Frame
    walks: ops.Walks | None
    spectrum: Tensor | None
    features: inputs.Features | None = None  # only in prediction


class Interlacer(ParticleNetwork):
    """Gives each free particle its next step. `integrator.roll` takes the steps.

    With `channels`, it also reads that many of `State.features`, and gives their changes.
    """

    architecture = "interlacer"
    settings: InterlacerSettings

    def __init__(
        self, settings: InterlacerSettings, geometry: ParticleSettings, motion: Motion, channels: int = 0
    ) -> None:
        super().__init__(settings, geometry, motion, channels)
        if settings.rigid:
            raise InputError("network.rigid is for episodes of particles, and makes no Interlacer")
        width = settings.width
        channels += inputs.particle_channels(geometry)
        local = {"grf": GRF_KINDS[settings.features], "message": "none", "unmasked": settings.features}
        if settings.wide == "mesh" and not geometry.fields:
            raise InputError("network.wide is mesh, which needs geometry.fields; give some cell sizes")
        wide = "mesh" if settings.wide == "mesh" else settings.features
        self.blocks = nn.ModuleList(
            MeshLayer(width, settings.expansion)
            if attention == "mesh"
            else Block(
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
            for attention in [local[settings.local], wide] * settings.depth
        )
        self.embed = nn.Sequential(
            nn.Linear(channels + inputs.surrounding_channels(geometry), 2 * width),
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
        for_steps = 6 + bool(geometry.pieces) if geometry.turned else 4 + geometry.history
        self._parts = [for_steps, self.channels, int(bool(geometry.ground))]
        self.output = nn.Linear(width, sum(self._parts))
        for weight in self.output.parameters():  # so that it starts at constant velocity
            nn.init.zeros_(weight)
        keep_stored_names(self, STORED_NAMES)

    @classmethod
    def from_description(cls, description: Description) -> Self:
        settings = InterlacerSettings(**description["network"])
        return cls(settings, ParticleSettings(**description["geometry"]), Motion(**description["motion"]))

    pieces = ParticleNetwork.clusters  # its released name

    def prepare(self, state: State, pieces: Tensor, seed: int) -> Prepared:
        """The present frame's Geometry, given each particle's cluster."""
        frame, link = self._unlinked_frame(state, pieces)
        return self._on_graph(frame._replace(graph=link()), seed)

    def prepare_step(self, state: State, coming: Tensor, clusters: Tensor, seed: int) -> Prepared:
        """`prepare`, for a `forward` to `coming`.

        Fields need no graph, and much of the work on each is serial. So a prediction on two threads finds
        the features on one and the graph on the other.
        """
        if not self.geometry.fields or thread_count() != 2 or not coming.is_cpu or torch.is_grad_enabled():
            return self.prepare(state, clusters, seed)
        frame, link = self._unlinked_frame(state, clusters)
        tasks: list[Callable[[], Any]] = [
            lambda: self._features(state, coming, frame),
            lambda: self._on_graph(frame._replace(graph=link()), seed),
        ]
        features, prepared = thread_map(operator.call, tasks)
        return prepared._replace(features=features)

    def _unlinked_frame(self, state: State, clusters: Tensor) -> tuple[Frame, Callable[[], ops.KnnGraph]]:
        # In bfloat16, a CPU compiles its products anew for each number of rows.
        multiple = 128 if torch.is_autocast_enabled("cpu") else 1
        now = state.history[:, -1]
        return unlinked_frame(now, state.kinds, clusters, self.geometry, self.motion.reach, multiple)

    def _on_graph(self, frame: Frame, seed: int) -> Prepared:
        geometry = self.geometry
        walks = None
        spectrum = None
        if self.settings.local == "grf":
            walks = ops.sample_walks(
                frame.graph, geometry.walkers, geometry.p_halt, geometry.max_length, seed
            )
        if self.settings.encoding == "wire":
            spectrum = ops.spectral_coordinates(frame.graph, geometry.m, tolerance=1e-3).vectors
        return Prepared(frame, walks, spectrum)

    def _features(self, state: State, coming: Tensor, frame: Frame) -> inputs.Features:
        with torch.autocast(coming.device.type, enabled=False):
            return inputs.features_of(state, coming, frame, self.geometry, self.motion, steady=self.training)

    def forward(
        self, state: State, coming: Float[Tensor, "batch n 3"], prepared: Prepared
    ) -> Float[Tensor, "free outputs"]:
        """The frame's free rows' steps, then their features' changes, if the driven go to `coming`."""
        frame = prepared.frame
        motion = self.motion
        found = prepared.features or self._features(state, coming, frame)
        tokens = self._mix(found, prepared)

        slots = frame.slots[: frame.free]
        rows = frame.rows[: frame.free]
        here = state.history[:, -1].flatten(0, 1).index_select(0, rows)
        offsets = (here - found.centres.flatten(0, 1).index_select(0, slots)) * (2 / motion.gap)
        if found.headings is not None:
            offsets = turned(offsets.T, found.headings).T
        told = dense([*self.output_projection], tokens.flatten(0, 1)).index_select(0, slots)
        hidden = dense([self.particle_projection], found.particles, offsets, residual=told).relu_()
        with torch.autocast(here.device.type, enabled=False):
            outputs, changes, falling = dense([self.output], hidden.to(here.dtype)).split(self._parts, 1)
            if self.forces is not None:
                outputs = outputs + self._forces(self.forces, tokens.to(here.dtype), found, frame)
            steps, rigidity = self._steps(outputs, here, found, frame)
            if state.ground is not None:
                heights = here[:, self.geometry.up] - state.ground[rows // state.kinds.shape[1]]
                fall = motion.reach * fall_share(falling, rigidity, frame)
                steps = landed(steps, fall, heights[:, None], self.geometry.up, rigidity, frame)
        steps = steps if motion.dimensions == 3 else steps * steps.new_tensor([1, 1, 0])
        return torch.cat([steps, CHANGE * changes.tanh()], 1) if self.channels else steps

    def _mix(self, found: inputs.Features, prepared: Prepared) -> Float[Tensor, "batch tokens width"]:
        """The tokens after all the layers."""
        frame = prepared.frame
        tokens = dense([*self.embed], *found.tokens).unflatten(0, frame.mask.shape)
        context = self._context(found.centres, prepared)
        for pair, (local, wide) in enumerate(zip(self.blocks[::2], self.blocks[1::2], strict=True)):
            tokens = local(tokens, context)
            if self.cluster_layers:
                most = ops.max_over_groups(tokens.flatten(0, 1), frame.clusters, frame.cluster_count)
                tokens = tokens + self.cluster_layers[pair](most).index_select(0, frame.clusters).view_as(
                    tokens
                )
            if found.fields and self.settings.wide == "mesh":
                scales = found.fields.scales
                scale = scales[-1 - (self.settings.depth - 1 - pair) % min(2, len(scales))]
                real = frame.mask.view(-1, 1).to(found.centres)
                tokens = wide(tokens.flatten(0, 1), real, scale, found.fields.headings).view_as(tokens)
            else:
                tokens = wide(tokens, context)
        return tokens

    def _forces(self, forces: PairForces, tokens: Tensor, found: inputs.Features, frame: Frame) -> Tensor:
        """What they add to each free particle's outputs."""
        velocities = found.tokens[0][:, :3]
        if found.token_headings is not None:
            velocities = turned(velocities.T, -found.token_headings).T
        motion = torch.stack(
            [found.centres / self.motion.gap, 3 * velocities.reshape(found.centres.shape)], 2
        )
        parts = tokens, motion, inputs.neighbour_slots(frame), frame.graph.weights
        pulls = forces(*(part.flatten(0, 1) for part in parts)).index_select(0, frame.slots[: frame.free])
        if found.headings is None:
            return pad(pulls, (0, self._parts[0] - 3))
        return pad(turned(pulls.T, found.headings).T, (1, self._parts[0] - 4))

    def _steps(
        self, outputs: Tensor, here: Tensor, found: inputs.Features, frame: Frame
    ) -> tuple[Tensor, Tensor | None]:
        """The steps, and each particle's cluster's rigidity if there are clusters."""
        if found.headings is None:
            steps, logits = accelerated_steps(outputs, found, self.motion)
        else:
            steps, logits = steered_steps(outputs, found, self.motion)
        if self.geometry.pieces:
            return cluster_steps(steps, logits, here, frame, self.motion, self.settings.resting)
        return (steps * moving(logits) if self.settings.resting else steps), None

    def _context(self, centres: Tensor, prepared: Prepared) -> Context:
        frame = prepared.frame
        edges = inputs.token_edges(centres, frame, self.motion) if self.settings.local == "message" else None
        mask = None if min(frame.graph.counts) == frame.mask.shape[1] else frame.mask
        return Context(
            centres / self.motion.extent, prepared.spectrum, mask, edges=edges, walks=prepared.walks
        )

    def hidden_matrices(self) -> list[Tensor]:
        return linear_weights(
            self.embed if self.geometry.turned else self.embed[-1],
            self.blocks,
            self.cluster_layers,
            self.output_projection,
        )
