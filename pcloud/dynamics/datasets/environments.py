"""Episodes from Gymnasium's environments."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcloud.cloud import as_array
from pcloud.errors import InputError, check_count
from pcloud.io.episodes import Episode


def from_gymnasium(
    env: Any,
    particles: Callable[[Any], tuple[ArrayLike, ArrayLike]],
    *,
    policy: Callable[[Any], Any] | None = None,
    steps: int = 100,
    seed: int | None = None,
    options: dict[str, Any] | None = None,
    dt: float | None = None,
) -> Episode:
    """Reset an environment, and record it until it ends or has taken `steps` actions.

    Args:
        env: has Gymnasium's `reset` and `step`.
        particles: turns an observation into (N, 2 or 3) positions and (N,) kinds. A row must always stand
            for the same particle.
        policy: turns an observation into an action. By default, actions are drawn at random.
        seed: of the reset, and of random actions.
        options: of the reset.
        dt: the seconds that an action lasts. Environments have no common way to say so.
    """
    check_count("steps", steps)
    observation, _ = env.reset(seed=seed, options=options)
    if policy is None:
        env.action_space.seed(seed)
    frames = [_frame(particles(observation))]
    actions = []
    for _ in range(steps):
        action = env.action_space.sample() if policy is None else policy(observation)
        actions.append(np.array(action))
        observation, _, terminated, truncated, _ = env.step(action)
        frames.append(_frame(particles(observation)))
        if terminated or truncated:
            break
    first, kinds = frames[0]
    if any(own.shape != first.shape or not np.array_equal(theirs, kinds) for own, theirs in frames):
        raise InputError("particles must give the same rows and kinds for every observation")
    commands = np.stack([np.zeros_like(actions[0]), *actions]) if actions[0].dtype.kind in "fiub" else None
    return Episode(np.stack([own for own, _ in frames]), kinds, actions=commands, dt=dt)


def _frame(found: Any) -> tuple[np.ndarray, np.ndarray]:
    """Copies, since an environment may reuse its arrays."""
    if not isinstance(found, tuple) or len(found) != 2:
        raise InputError("particles must return a pair: the positions and the kinds")
    return as_array("positions", found[0]).copy(), as_array("kinds", found[1]).copy()
