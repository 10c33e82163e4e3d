"""What the network reads of each particle and token. Gradients pass through, for unrolled training."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import one_hot, pad

from pcloud.dynamics.geometry.frame import Frame
from pcloud.dynamics.geometry.settings import Motion, ParticleSettings
from pcloud.geometry.topology import edge_features
from pcloud.io.episodes import DRIVEN, FREE
from pcloud.ops import Edges, KnnGraph, mean_over_groups

NEAR_CHANNELS = 15
TOKEN_CHANNELS = 15


class State(NamedTuple):
    """A batch of scenes at one moment, near the origin."""

    history: Float[Tensor, "batch frames n 3"]  # oldest first
    kinds: Int[Tensor, "batch n"]
    colors: Float[Tensor, "batch n 4"]  # 1 and the colour from -2 to 2, or zeros where it is unknown
    features: Float[Tensor, "batch n channels"] | None = None  # learned ones, which each step changes


class Features(NamedTuple):
    """The inputs of one step."""

    particles: Float[Tensor, "free channels"]
    tokens: Float[Tensor, "batch tokens channels"]
    centres: Float[Tensor, "batch tokens 3"]
    velocities: Float[Tensor, "free 3"]
    changes: Float[Tensor, "free frames 3"]  # the past accelerations
    pushes: Float[Tensor, "free 3"]  # the coming step of the nearest driven particle


def particle_channels(settings: ParticleSettings) -> int:
    """The width of `Features.particles` without learned features. A token's is `TOKEN_CHANNELS` more."""
    return 3 * settings.history + 3 + 4 + NEAR_CHANNELS


def color_channels(colors: Float[Tensor, "*n 3"]) -> Float[Tensor, "*n 4"]:
    """Colours in 0..1 as `State` holds them."""
    return pad(4 * colors - 2, (1, 0), value=1.0)


def features_of(
    state: State, coming: Float[Tensor, "batch n 3"], frame: Frame, settings: ParticleSettings, motion: Motion
) -> Features:
    """`coming` has the next positions of the driven particles. Its other rows are not read."""
    kinds = state.kinds.flatten()[frame.rows]
    history = state.history.transpose(1, 2).flatten(0, 1)
    now = history[:, -1]
    last = now - history[:, -2]
    action = torch.where(state.kinds.view(-1, 1) == DRIVEN, coming.flatten(0, 1) - now, last)

    own = history.index_select(0, frame.rows)
    steps = torch.cat([own.diff(dim=1), action.index_select(0, frame.rows)[:, None]], 1)
    here = own[:, -1]
    velocities = steps[:, -2]
    changes = steps.diff(dim=1)
    pushes = action.index_select(0, frame.nearest[0])
    offsets = now.index_select(0, frame.nearest.flatten()).view(2, -1, 3) - here[: frame.free]
    jolts = pushes - last.index_select(0, frame.nearest[0])
    felt = (frame.nearest != frame.rows[: frame.free])[..., None]
    near = _near(offsets, felt, pushes - velocities[: frame.free], jolts, motion)
    parts = [
        _squash(velocities / motion.speed),
        _squash(changes.flatten(1) / motion.acceleration),
        one_hot(kinds, 3).to(now.dtype),
        state.colors.flatten(0, 1)[frame.rows] * settings.colors,
        pad(near, (0, 0, 0, len(kinds) - frame.free)),
        *([] if state.features is None else [state.features.flatten(0, 1).index_select(0, frame.rows)]),
    ]
    members = torch.cat([*parts, here], 1)
    means = mean_over_groups(members, frame.slots, frame.mask.numel()).unflatten(0, frame.mask.shape)
    tokens, centres = means.split([members.shape[1] - 3, 3], 2)
    tokens = torch.cat([tokens, _surroundings(tokens, centres, settings, frame, motion)], 2)
    return Features(
        members[: frame.free, :-3],
        tokens,
        centres,
        velocities[: frame.free],
        changes[: frame.free, :-1],
        pushes,
    )


def _squash(values: Tensor) -> Tensor:
    """Close to the identity near zero, and below 6."""
    return values / (1 + values.abs() / 6)


def _near(offsets: Tensor, felt: Tensor, relative: Tensor, jolts: Tensor, motion: Motion) -> Tensor:
    """Where the nearest driven and static particles are, and how the driven one is about to move."""
    fading = felt * (1 - offsets.square().sum(2, keepdim=True) / motion.reach**2).clamp(min=0)
    offsets = torch.cat([offsets, offsets[:1] + relative]) / motion.gap  # the third is after its step
    closeness = (1 + offsets.square().sum(2, keepdim=True)).rsqrt() * fading[[0, 1, 0]]
    # Over the closeness, so that a robot that moves far away does not stir what is at rest.
    moves = _squash(torch.cat([relative / motion.speed, jolts / motion.acceleration], 1)) * closeness[0]
    return torch.cat([*(2 * (offsets * closeness)[:2]), *(4 * closeness - 2), 2 * moves], 1)


def neighbour_slots(frame: Frame) -> Int[Tensor, "batch tokens k"]:
    """The graph's indices, over the flattened batch."""
    batch, count = frame.mask.shape
    return frame.graph.indices + count * torch.arange(batch, device=frame.mask.device)[:, None, None]


def _surroundings(
    tokens: Tensor, centres: Tensor, settings: ParticleSettings, frame: Frame, motion: Motion
) -> Tensor:
    """Place and velocity against the neighbours'; place in the cluster, the free and the driven."""
    own = torch.cat([centres * (2 / motion.gap), 3 * tokens[..., :3]], 2)
    slots = neighbour_slots(frame)
    weights = frame.graph.weights.to(own.dtype)
    others = own.flatten(0, 1).index_select(0, slots.flatten()).view(*slots.shape, 6)
    local = ((others - own[:, :, None]) * weights[..., None]).sum(2) / (weights.sum(2, keepdim=True) + 0.1)
    flat = centres.flatten(0, 1)
    arms = flat - mean_over_groups(flat, frame.clusters, frame.cluster_count).index_select(0, frame.clusters)
    places = [arms.view_as(centres) / motion.gap]
    for kind in (FREE, DRIVEN):
        shares = tokens[..., 3 * settings.history + kind, None].detach()
        total = shares.sum(1, keepdim=True)
        centroid = (centres * shares).sum(1, keepdim=True) / total.clamp(min=1)
        places.append((centres - centroid) * (total > 0) * (2 / motion.extent))
    return _squash(torch.cat([local, *places], 2))


def token_edges(centres: Float[Tensor, "batch tokens 3"], frame: Frame, motion: Motion) -> Edges:
    """The batch's edges as one graph, for message passing."""
    parts = neighbour_slots(frame), frame.graph.distances, frame.graph.weights
    indices, distances, weights = (part.flatten(0, 1) for part in parts)
    graph = KnnGraph(indices, distances, weights, [len(indices)])
    features = edge_features(centres.detach().flatten(0, 1), graph, motion.gap)
    return Edges.from_knn(graph, features.to(centres.dtype))
