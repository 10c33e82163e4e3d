"""Advance particle scenes, in training and in prediction alike."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from pcloud.dynamics.geometry.features import State
from pcloud.dynamics.model.particles import ParticleNetwork
from pcloud.errors import DivergenceError
from pcloud.io.episodes import DRIVEN
from pcloud.ops.kernels.threads import torch_threads

FARTHEST = 1e15  # beyond this, squared distances leave float32


def roll(
    network: ParticleNetwork, state: State, script: Iterable[Tensor], *options: Any, **named: Any
) -> Iterator[Float[Tensor, "batch n 3"]]:
    """The positions of the states that `advance` yields."""
    return (later.history[:, -1] for later in advance(network, state, script, *options, **named))


def advance(
    network: ParticleNetwork,
    state: State,
    script: Iterable[Float[Tensor, "batch n 3"]],
    seed: int = 0,
    checkpointing: bool = False,
    tolerant: bool = False,
) -> Iterator[State]:
    """Yield the state after each frame of the script, of which only the driven rows are read.

    Args:
        network: gives the free particles' steps.
        state: where to start.
        script: the coming frames.
        seed: of the first step's random walks; each later step takes the next number.
        checkpointing: keep no activations, and compute each step again in the backward pass.
        tolerant: a scene whose step is not finite is NaN from there on, and the others go on.

    Raises:
        DivergenceError: a step is not finite, and `tolerant` is off.
    """
    driven = (state.kinds == DRIVEN)[..., None]
    clusters = network.clusters(state)
    state = network.begin(state, clusters)
    lost = torch.zeros_like(driven[:, :1])
    for number, coming in enumerate(script):
        now = state.history[:, -1]
        coming = torch.where(driven, coming, now)
        with torch_threads():
            prepared = network.prepare_step(state, coming, clusters, seed + number)
            if checkpointing and torch.is_grad_enabled():
                steps = checkpoint(network, state, coming, prepared, use_reentrant=False)
            else:
                steps = network(state, coming, prepared)
        free = prepared.frame.rows[: prepared.frame.free]
        positions = coming.flatten(0, 1).index_add(0, free, steps[:, :3]).view_as(now)
        if (features := state.features) is not None:
            state = state._replace(
                features=features.flatten(0, 1).index_add(0, free, steps[:, 3:]).view_as(features)
            )
        if tolerant:
            lost = lost | ~(positions.abs().amax((1, 2), keepdim=True) < FARTHEST)
            positions = torch.where(lost, now, positions)
        elif not positions.detach().sum().isfinite():
            raise DivergenceError(f"the rollout is no longer finite at step {number + 1}")
        state = state._replace(history=torch.cat([state.history[:, 1:], positions[:, None]], 1))
        yield (
            state._replace(history=state.history.masked_fill(lost[..., None], torch.nan))
            if tolerant
            else state
        )
