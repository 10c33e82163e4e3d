"""What the network reads of each particle and token. Gradients pass through, for unrolled training."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad

from pcloud.dynamics.geometry.contacts import CONTACT_CHANNELS, cluster_headings, contact_features
from pcloud.dynamics.geometry.fields import FIELD_CHANNELS, Fields, fields_of, turned
from pcloud.dynamics.geometry.frame import Frame
from pcloud.dynamics.geometry.settings import Motion, ParticleSettings
from pcloud.geometry.topology import edge_features
from pcloud.io.episodes import DRIVEN, FREE
from pcloud.ops import Edges, KnnGraph, mean_over_groups

NEAR_CHANNELS = 15
NEIGHBOURHOOD_CHANNELS = 9


class State(NamedTuple):
    """A batch of scenes at one moment, near the origin."""

    history: Float[Tensor, "batch frames n 3"]  # oldest first
    kinds: Int[Tensor, "batch n"]
    colors: Float[Tensor, "batch n 4"]  # 1 and the colour from -2 to 2, or zeros where it is unknown
    features: Float[Tensor, "batch n channels"] | None = None  # learned ones, which each step changes
    materials: Int[Tensor, "batch n"] | None = None  # ids
    instances: Int[Tensor, "batch n"] | None = None  # the same id for all of an object; negative if unknown
    ground: Float[Tensor, " batch"] | None = None  # its height, once a rollout has found it


class Features(NamedTuple):
    """The inputs of one step."""

    particles: Float[Tensor, "free channels"]
    tokens: list[Float[Tensor, "slots channels"]]  # parts that belong side by side
    centres: Float[Tensor, "batch tokens 3"]
    velocities: Float[Tensor, "free 3"]
    changes: Float[Tensor, "free frames 3"]  # the past accelerations
    pushes: Float[Tensor, "free 3"]  # the coming step of the nearest driven particle
    fields: Fields | None
    headings: Float[Tensor, " free"] | None  # with these, all vectors above are in each token's own frame
    token_headings: Float[Tensor, " slots"] | None


def particle_channels(settings: ParticleSettings) -> int:
    """The width of `Features.particles` without learned features."""
    return 3 * settings.history + 3 + 4 + NEAR_CHANNELS + len(settings.told_apart)


def surrounding_channels(settings: ParticleSettings) -> int:
    """How many more a token has."""
    if settings.contacts:
        return CONTACT_CHANNELS + NEIGHBOURHOOD_CHANNELS
    return FIELD_CHANNELS * len(settings.fields) or NEIGHBOURHOOD_CHANNELS + 6


def color_channels(colors: Float[Tensor, "*n 3"]) -> Float[Tensor, "*n 4"]:
    """Colours in 0..1 as `State` holds them."""
    return pad(4 * colors - 2, (1, 0), value=1.0)


def features_of(
    state: State,
    coming: Float[Tensor, "batch n 3"],
    frame: Frame,
    settings: ParticleSettings,
    motion: Motion,
    steady: bool = False,
) -> Features:
    """`coming` has the next positions of the driven particles. For `steady`, see `fields_of`."""
    # Quantities are rows here, and particles columns: torch is slow on rows of three numbers.
    rows, free = frame.rows, frame.free
    kinds = state.kinds.flatten().index_select(0, rows)
    history = state.history.permute(1, 3, 0, 2).flatten(2).contiguous()
    now = history[-1]
    last = now - history[-2]
    action = torch.where(state.kinds.flatten() == DRIVEN, coming.flatten(0, 1).T - now, last)

    own = _columns(history, rows)
    steps = torch.cat([own.diff(dim=0), _columns(action, rows)[None]])
    here = own[-1]
    pushes = _columns(action, frame.nearest[0])
    offsets = torch.stack([_columns(now, nearest) for nearest in frame.nearest]) - here[:, :free]
    felt = (frame.nearest != rows[:free])[:, None]
    if state.ground is not None:
        drops = state.ground[rows[:free] // state.kinds.shape[1]] - here[settings.up, :free]
        offsets = torch.stack([offsets[0], pad(drops[None], (0, 0, settings.up, 2 - settings.up))])
        felt = torch.stack([felt[0], torch.ones_like(felt[1])])
    jolts = pushes - _columns(last, frame.nearest[0])
    fields = of_tokens = headings = None
    if settings.fields:
        fields = _fields(here, steps[-2:] / motion.speed, kinds, frame, settings, motion, steady)
        of_tokens = fields.headings
    elif settings.contacts:
        of_tokens = cluster_headings(
            offsets[0] / motion.gap, felt[0], pushes, steps[-1], frame, motion, steady
        )
    if of_tokens is not None:
        headings = of_tokens.index_select(0, frame.slots)
        steps, headings = turned(steps, headings), headings[:free]
        offsets, pushes, jolts = (turned(part, headings) for part in (offsets, pushes, jolts))
    velocities = steps[-2]
    changes = steps.diff(dim=0)
    near = _near(offsets, felt, pushes - velocities[:, :free], jolts, motion)
    parts = [
        _squash(velocities / motion.speed),
        _squash(changes.flatten(0, 1) / motion.acceleration),
        kinds == torch.arange(3, device=kinds.device)[:, None],
        state.colors.flatten(0, 1)[rows].T if settings.colors else here.new_zeros(4, len(rows)),
        pad(near, (0, len(rows) - free)),
    ]
    if settings.told_apart:
        assert state.materials is not None
        parts.append(
            (state.materials.flatten()[rows] == rows.new_tensor(settings.materials)[:, None])
            & (kinds == FREE)
        )
    if state.features is not None:
        parts.append(state.features.flatten(0, 1).index_select(0, rows).T)
    members = torch.cat([*parts, here]).T.contiguous()
    tokens, centres = _as_tokens(members, frame, settings).split([members.shape[1] - 3, 3], 2)
    around = fields.values if fields else [_neighbourhood(tokens, centres, of_tokens, frame, motion)]
    if settings.contacts:
        assert headings is not None
        relative = pushes - velocities[:, :free]
        around.append(contact_features(here[:, :free], offsets, felt[0], relative, headings, frame, motion))
    elif not fields:
        around.append(_place_in_scene(tokens, centres, settings, motion))
    return Features(
        members[:free, :-3],
        [tokens.flatten(0, 1), *around],
        centres,
        velocities[:, :free].T,
        changes[:-1, :, :free].permute(2, 0, 1),
        pushes.T,
        fields,
        headings,
        of_tokens,
    )


def _as_tokens(members: Tensor, frame: Frame, settings: ParticleSettings) -> Float[Tensor, "batch tokens c"]:
    count = frame.mask.numel()
    if settings.spacing:
        return mean_over_groups(members, frame.slots, count).unflatten(0, frame.mask.shape)
    tokens = members.new_zeros(count, members.shape[1]).index_copy_(0, frame.slots, members)
    return tokens.unflatten(0, frame.mask.shape)


def _columns(values: Tensor, columns: Tensor) -> Tensor:
    return values.gather(-1, columns.expand(*values.shape[:-1], -1))


def _squash(values: Tensor) -> Tensor:
    """Close to the identity near zero, and below 6."""
    return values / (1 + values.abs() / 6)


def _near(offsets: Tensor, felt: Tensor, relative: Tensor, jolts: Tensor, motion: Motion) -> Tensor:
    """Where the nearest driven and static particles are, and how the driven one is about to move."""
    fading = felt * (1 - offsets.square().sum(1, keepdim=True) / motion.reach**2).clamp(min=0)
    offsets = torch.cat([offsets, offsets[:1] + relative]) / motion.gap  # the third is after its step
    closeness = (1 + offsets.square().sum(1, keepdim=True)).rsqrt() * torch.cat([fading, fading[:1]])
    # Over the closeness, so that a robot that moves far away does not stir what is at rest.
    moves = _squash(torch.cat([relative / motion.speed, jolts / motion.acceleration])) * closeness[0]
    return torch.cat([*(2 * offsets[:2] * closeness[:2]), *(4 * closeness - 2), 2 * moves])


def _fields(
    here: Tensor,
    steps: Tensor,
    kinds: Tensor,
    frame: Frame,
    settings: ParticleSettings,
    motion: Motion,
    steady: bool,
) -> Fields:
    shares = torch.stack([kinds == FREE, kinds == DRIVEN])
    tokens = _as_tokens(torch.cat([here / motion.gap, shares, *steps]).T, frame, settings)
    cells = [size / motion.gap for size in settings.fields]
    shares, velocities, pushes = tokens.flatten(0, 1)[:, 3:].split([2, 3, 3], 1)
    return fields_of(tokens[..., :3], shares, velocities, pushes, cells, steady)


def neighbour_slots(frame: Frame) -> Int[Tensor, "batch tokens k"]:
    """The graph's indices, over the flattened batch."""
    batch, count = frame.mask.shape
    return frame.graph.indices + count * torch.arange(batch, device=frame.mask.device)[:, None, None]


def _neighbourhood(
    tokens: Tensor, centres: Tensor, headings: Tensor | None, frame: Frame, motion: Motion
) -> Tensor:
    """Place and velocity against the neighbours', and place in the cluster."""
    flat, velocities = centres.flatten(0, 1), tokens.flatten(0, 1)[:, :3]
    velocities = velocities if headings is None else turned(velocities.T, -headings).T
    own = torch.cat([flat * (2 / motion.gap), 3 * velocities], 1)
    slots = neighbour_slots(frame).flatten(0, 1)
    weights = frame.graph.weights.flatten(0, 1).to(own.dtype)
    others = own.index_select(0, slots.flatten()).view(*slots.shape, 6)
    local = ((others - own[:, None]) * weights[..., None]).sum(1) / (weights.sum(1, keepdim=True) + 0.1)
    arms = flat - mean_over_groups(flat, frame.clusters, frame.cluster_count).index_select(0, frame.clusters)
    vectors = torch.cat([local, arms / motion.gap], 1)
    return _squash(
        vectors if headings is None else turned(vectors.T.reshape(3, 3, -1), headings).flatten(0, 1).T
    )


def _place_in_scene(tokens: Tensor, centres: Tensor, settings: ParticleSettings, motion: Motion) -> Tensor:
    """Against the middles of the free and of the driven."""
    places = []
    for kind in (FREE, DRIVEN):
        shares = tokens[..., 3 * settings.history + kind, None].detach()
        total = shares.sum(1, keepdim=True)
        centroid = (centres * shares).sum(1, keepdim=True) / total.clamp(min=1)
        places.append((centres - centroid) * (total > 0) * (2 / motion.extent))
    return _squash(torch.cat(places, 2)).flatten(0, 1)


def token_edges(centres: Float[Tensor, "batch tokens 3"], frame: Frame, motion: Motion) -> Edges:
    """The batch's edges as one graph, for message passing."""
    parts = neighbour_slots(frame), frame.graph.distances, frame.graph.weights
    indices, distances, weights = (part.flatten(0, 1) for part in parts)
    graph = KnnGraph(indices, distances, weights, [len(indices)])
    features = edge_features(centres.detach().flatten(0, 1), graph, motion.gap)
    return Edges.from_knn(graph, features.to(centres.dtype))
