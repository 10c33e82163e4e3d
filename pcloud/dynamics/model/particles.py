"""What every network of particle dynamics has, whatever moves its particles."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from pcloud.core import Description, Network
from pcloud.dynamics.geometry import Motion, ParticleSettings, State
from pcloud.dynamics.geometry.clusters import find_clusters
from pcloud.dynamics.geometry.start import ground_level, smoothed_history, without_floor


class ParticleNetwork(Network):
    """Its `forward(state, coming, prepared)` gives the free particles' steps. `integrator.roll` takes them.

    Attributes:
        channels: of the learned features that it reads and changes.
    """

    geometry: ParticleSettings

    def __init__(self, settings: Any, geometry: ParticleSettings, motion: Motion, channels: int = 0) -> None:
        super().__init__()
        self.settings = settings
        self.geometry = geometry
        self.motion = motion
        self.channels = channels

    def extras(self) -> Description:
        return {"motion": asdict(self.motion)}

    def clusters(self, state: State) -> Tensor:
        """Each particle's cluster, for a whole rollout."""
        if not self.geometry.pieces:
            return torch.zeros_like(state.kinds, dtype=torch.long)
        return find_clusters(state._replace(colors=state.colors * self.geometry.colors), self.geometry.pieces)

    def begin(self, state: State, clusters: Tensor) -> State:
        """The state that a rollout starts from: with its ground, and without its noise."""
        geometry = self.geometry
        if geometry.ground and self.motion.dimensions > geometry.up:  # 2-D data has no z
            state = state._replace(ground=ground_level(state, geometry.up, self.motion.gap / 2))
        if state.ground is not None and geometry.turned:
            state = without_floor(state, geometry.up, self.motion.gap / 2)
        if geometry.smoothing:
            state = state._replace(history=smoothed_history(state, clusters, geometry.smoothing))
        return state

    def prepare_step(self, state: State, coming: Tensor, clusters: Tensor, seed: int) -> Any:
        """All of a step that needs no gradient. The steps are those of its `frame.rows[: frame.free]`."""
        raise NotImplementedError
