"""Windows of episodes as batches: how they are varied, and the statistics of their motion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from torch import Tensor

from pcloud.dynamics.datasets.perception import seen_from_above
from pcloud.dynamics.geometry import PADDING, Motion, State, color_channels
from pcloud.errors import InputError, check_choice, check_share
from pcloud.io.episodes import DRIVEN, FREE, STATIC, Episode

FLOOR = 1e-5  # of the scene's extent: the least speed and acceleration


class Windows(NamedTuple):
    """What one step takes."""

    state: State
    future: Float[Tensor, "batch steps n 3"]


@dataclass
class WindowAugmentation:
    """How each training window is varied.

    Args:
        noise: of the free particles' past velocities, as a random walk, in typical accelerations.
        about: the axis that windows are turned about, which must be that of gravity; "" for none.
        heading: the largest such turn, in degrees.
        mirror: the axes that are mirrored half of the time, such as "xy".
        forget: the share of windows that lose their colours, so that scenes without any work.
        pace: the standard deviation of a smooth factor on past velocities, so that the network must
            also read from the scene how fast things go.
        jitter: the most noise of a tracker, in the data's units. Half of the windows have none.
        one_view: the share of windows that keep only what one camera sees, with z up.
        no_static: the share of windows that lose their static particles.
        instances: the share of windows that are told the episode's bodies, and so need not find clusters.
    """

    noise: float = 0.3
    about: str = ""
    heading: float = 180.0
    mirror: str = ""
    forget: float = 0.1
    pace: float = 0.0
    jitter: float = 0.0
    one_view: float = 0.0
    no_static: float = 0.0
    instances: float = 0.0

    def __post_init__(self) -> None:
        check_choice("augmentation.about", self.about, ("", "x", "y", "z"))
        if not set(self.mirror) <= set("xyz"):
            raise InputError(f"augmentation.mirror may hold only x, y and z, not {self.mirror!r}")
        for name in ("forget", "one_view", "no_static", "instances"):
            check_share(f"augmentation.{name}", getattr(self, name))
        for name, size in {"noise": self.noise, "pace": self.pace, "jitter": self.jitter}.items():
            if not size >= 0:
                raise InputError(f"augmentation.{name} must be 0 or more, not {size}")

    def __call__(
        self, windows: Windows, motion: Motion, shift: float, random: np.random.Generator
    ) -> Windows:
        """The windows turned, and shifted by up to `shift` against the voxel grid, with noisy histories."""
        history, kinds, colors = windows.state[:3]
        batch = len(windows.future)

        def tensor(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).float()

        heading = self.heading if self.about else 0
        angles = random.uniform(-heading, heading, (batch, 1))
        turns = Rotation.from_euler(self.about or "z", angles, degrees=True).as_matrix()
        mirrored = (random.random((batch, 1, 3)) < 0.5) & [axis in self.mirror for axis in "xyz"]
        turns = tensor(turns * np.where(mirrored, -1, 1))[:, None]
        flat = torch.arange(3) < motion.dimensions
        shifts = tensor(random.uniform(0, shift, (batch, 1, 1, 3))) * flat

        frames = history.shape[1]
        kicks = tensor(random.standard_normal(history.shape, np.float32)) * flat
        kicks[:, 0] = 0
        # What lies still is only ever given back still, so its noise is in proportion to its speed.
        speeds = history.diff(dim=1).norm(dim=3).amax(1) * (kinds == FREE) / (0.2 * motion.speed)
        size = speeds.clamp(max=1)[:, None, :, None] * self.noise * motion.acceleration / (frames - 1) ** 0.5
        history = history + kicks.cumsum(1).cumsum(1) * size

        if self.pace:
            now = history[:, -1:]
            waves = now @ tensor(random.normal(0, 2 / motion.extent, (batch, 1, 3, 4)))
            waves = (
                (waves + tensor(random.uniform(0, 2 * np.pi, (batch, 1, 1, 4)))).sin().sum(3, keepdim=True)
            )
            history = (
                history
                + (history - now)
                * (self.pace * waves / 2**0.5).clamp(min=-1)
                * (kinds == FREE)[:, None, :, None]
            )

        channels = torch.from_numpy(np.stack([[0, *1 + random.permutation(3)] for _ in range(batch)]))
        colors = colors.gather(2, channels[:, None].expand_as(colors))
        colors = colors * tensor(random.random((batch, 1, 1)) >= self.forget)
        state = windows.state._replace(history=history @ turns + shifts, colors=colors)
        return self._perceived(Windows(state, windows.future @ turns + shifts), motion, random)

    def _perceived(self, windows: Windows, motion: Motion, random: np.random.Generator) -> Windows:
        """As a camera and a tracker would give them."""
        state = windows.state
        history, kinds, future = state.history.clone(), state.kinds.clone(), windows.future.clone()
        instances = None if state.instances is None else state.instances.clone()
        for item, own in enumerate(kinds):
            if random.random() < self.one_view:
                real = own != PADDING
                seen = real.masked_scatter(
                    real, seen_from_above(history[item, -1, real], motion.gap / 2, random)
                )
                if (seen & (own == FREE)).any():
                    own[~seen & (own != DRIVEN)] = PADDING  # the robot is known from its joints
            if random.random() < self.no_static:
                own[own == STATIC] = PADDING
            if instances is not None and random.random() >= self.instances:
                instances[item] = -1
            if self.jitter and random.random() < 0.5:
                errors = torch.from_numpy(random.standard_normal(history.shape[1:], np.float32))
                errors *= self.jitter * random.random() ** 0.5 * (torch.arange(3) < motion.dimensions)
                errors[:, own == DRIVEN] *= int(random.integers(2))
                history[item] += errors
                future[item, :, own == FREE] += errors[-1, own == FREE]  # which no model can take away
        return Windows(state._replace(history=history, kinds=kinds, instances=instances), future)


def stack_windows(episodes: Sequence[Episode], starts: Sequence[int], history: int, steps: int) -> Windows:
    """`history` frames from each start and the `steps` after, centred on the free particles."""
    count = max(len(episode.kinds) for episode in episodes)
    positions = np.zeros((len(episodes), history + steps, count, 3), np.float32)
    kinds = torch.full((len(episodes), count), PADDING)
    colors = torch.zeros(len(episodes), count, 4)
    materials, instances = torch.full((2, *kinds.shape), -1)
    for item, (episode, start) in enumerate(zip(episodes, starts, strict=True)):
        window = episode.positions[start : start + history + steps]
        rows = slice(len(episode.kinds))
        origin = window[history - 1, episode.kinds == FREE].mean(axis=0, dtype=np.float64)
        positions[item, :, rows, : len(origin)] = window - origin
        kinds[item, rows] = torch.from_numpy(episode.kinds)
        if episode.colors is not None:
            colors[item, rows] = color_channels(torch.from_numpy(episode.colors))
        for ids, own in ((materials, episode.materials), (instances, episode.bodies)):
            if own is not None:
                ids[item, rows] = torch.from_numpy(own)
    past, future = torch.from_numpy(positions).split([history, steps], 1)
    return Windows(State(past, kinds, colors, None, materials, instances), future)


def measure_motion(episodes: Sequence[Episode], spacing: float, dt: float | None) -> Motion:
    """Sizes from some training episodes. What lies still does not count, and none falls to zero."""
    speeds = []
    accelerations = []
    gaps = []
    extents = []
    for episode in episodes:
        free = episode.positions[:, episode.kinds == FREE].astype(np.float64)
        speeds.append(np.linalg.norm(np.diff(episode.positions[:, episode.kinds != STATIC], axis=0), axis=2))
        accelerations.append(np.linalg.norm(np.diff(free, 2, axis=0), axis=2))
        extents.append(np.linalg.norm(free[0] - free[0].mean(0), axis=1))
        first = np.unique(episode.positions[0], axis=0)
        gaps.append(KDTree(first).query(free[0], [2])[0] if len(first) > 1 else np.zeros(1))
    gap = spacing or _typical(gaps) or 1.0
    extent = max(_typical(extents), gap)
    speed = max(_typical(speeds), FLOOR * extent)
    return Motion(
        speed, max(_typical(accelerations), 0.02 * speed), gap, extent, episodes[0].positions.shape[2], dt
    )


def _typical(parts: Sequence[np.ndarray]) -> float:
    """The mean of the sizes that are not next to nothing."""
    sizes = np.concatenate([part.ravel() for part in parts])
    counted = sizes[sizes > 0.1 * np.sqrt(np.square(sizes).sum() / max(1, len(sizes)))]
    return float(counted.mean()) if len(counted) else 0.0
