"""Say where every particle will be."""

import math
import warnings
from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import pad
from torch.utils._pytree import tree_map_only

from pcloud.core import ModelFile, Predictor
from pcloud.core.inference import isolated
from pcloud.dynamics.geometry import ParticleSettings
from pcloud.dynamics.model.integrator import FARTHEST, roll
from pcloud.dynamics.model.particles import ParticleNetwork
from pcloud.dynamics.plausibility import misfit
from pcloud.dynamics.scene import Labels, Scene, checked_script, checked_starts, make_scene
from pcloud.errors import InputError, check_choice
from pcloud.io.episodes import DRIVEN, FREE
from pcloud.progress import Track, silent


class DynamicsModel(Predictor):
    """A trained model of particle dynamics. Get one from `pcloud.load`.

    Attributes:
        history: the frames that a rollout needs to start from.
        dt: the seconds between the frames of its training data, if that said.
        dimensions: 2 or 3.
        materials: the ids of those that it learned, if its training data had ids.
    """

    network: ParticleNetwork
    geometry: ParticleSettings

    def __init__(self, file: ModelFile, device: torch.device, backend: Any = None) -> None:
        super().__init__(file, device, backend)
        self.network.geometry = self.geometry
        self.history = self.geometry.history
        self.dt: float | None = self.network.motion.dt
        self.dimensions: int = self.network.motion.dimensions
        self.materials = self.geometry.materials

    @property
    def dynamics(self) -> Self:
        """The part of a model that moves particles, which a planner rolls out: here, all of it."""
        return self

    @isolated()
    def rollout(
        self,
        history: ArrayLike,
        kinds: ArrayLike,
        script: ArrayLike,
        *,
        features: ArrayLike | None = None,
        instances: ArrayLike | None = None,
        materials: ArrayLike | None = None,
        visible: ArrayLike | None = None,
        starts: ArrayLike | None = None,
        dt: float | None = None,
        diverged: str = "raise",
        track: Track = silent,
    ) -> np.ndarray:
        """The (T, N, 3) coming positions; (B, T, N, 3) for a batch of scripts. A 2-D model has 2 for 3.

        Lengths are in the unit of the training data, at any place. On a CPU, results repeat exactly.
        A warning says if the spacing or the steps are far from that data's, or the history is not tracks.

        Args:
            history: (H, N, 3), oldest first. Only the last `self.history` frames are read.
            kinds: (N,) 0 for a free particle, 1 for a static one, 2 for one that the script drives.
            script: (T, D, 3) or (B, T, D, 3): where the D driven particles go, in the order of their rows.
            features: (N, 3) colours in 0..1. A model that learned from none ignores them.
            instances: (N,) the same id for all particles of an object. A model of objects finds those with
                negative ids, or all without this, by their distances.
            materials: (N,) ids, which a model needs if `self.materials` has several.
            visible: (H, N) or (N,), false where a track is lost, and the history may hold anything. Such
                gaps are filled from the neighbours' motion. A particle that was never seen takes no part:
                it goes along with the seen ones near its last given place, or stays NaN. Hidden driven
                ones are placed from the first script.
            starts: (D, 3) or (B, D, 3): for each script, where the driven particles rest before it, in
                place of their history.
            dt: the seconds between frames, to be checked against the model's.
            diverged: with "nan", a script's rollout is NaN from its first step that is not finite.
            track: reports the progress over the steps.

        Raises:
            InputError: the arrays do not fit each other or the model, a value is not finite, `dt` is not
                the model's.
            DivergenceError: the rollout stops being finite.
        """
        check_choice("diverged", diverged, ("raise", "nan"))
        if torch.is_grad_enabled() and any(
            getattr(part, "requires_grad", False) for part in (history, script)
        ):
            warnings.warn(
                "rollout returns an array, without gradients; rollout_torch keeps them", stacklevel=2
            )
        scene = self._scene(history, kinds, script, Labels(features, instances, materials, visible), dt)
        past, script = scene.past, scene.script
        driven, free = past.kinds == DRIVEN, past.kinds == FREE
        scripts = script if script.ndim == 4 else script[None]
        batch, steps = scripts.shape[:2]
        future = np.empty((batch, steps, *past.positions.shape[1:]), past.positions.dtype)
        future[:] = scene.start
        if starts is not None:
            starts = checked_starts(starts, script.shape).reshape(batch, *scripts.shape[2:])
        future[:, :, driven] = scripts
        if (free & scene.seen).any() and batch:
            # The network works in float32, so positions are taken from the scene's middle first.
            origin = past.positions[-1, free & scene.seen].mean(axis=0, dtype=np.float64)
            with torch.inference_mode():
                frames, places = (torch.from_numpy(part - origin) for part in (past.positions, scripts))
                rests = None if starts is None else torch.from_numpy(starts - origin)
                shifts = self._shifts(frames, scene, places, rests, tolerant=diverged == "nan")
                moved = torch.empty(batch, steps, free.sum(), self.dimensions, device=self.device)
                for step in track(range(steps), "Rolling out"):
                    moved[:, step] = next(shifts)
            future[:, :, free] += moved.cpu().numpy()
        return future if script.ndim == 4 else future[0]

    @isolated()
    def rollout_torch(
        self,
        history: Tensor,
        kinds: ArrayLike,
        script: Tensor,
        *,
        features: ArrayLike | None = None,
        instances: ArrayLike | None = None,
        materials: ArrayLike | None = None,
        visible: ArrayLike | None = None,
        dt: float | None = None,
        checkpointing: bool = False,
    ) -> Tensor:
        """`rollout` on tensors. The result is on the history's device, and of its type.

        Gradients reach the history, the script and the network's weights. They hold each step's graph,
        voxels and clusters fixed. `checkpointing` keeps one step's activations at a time, and computes
        them twice.
        """
        if not all(isinstance(part, Tensor) and part.is_floating_point() for part in (history, script)):
            raise InputError("history and script must be tensors of floats; rollout takes arrays")
        scene = self._scene(history, kinds, script, Labels(features, instances, materials, visible), dt)
        past, checked = scene.past, scene.script
        given = torch.tensor(scene.visible[..., None], device=history.device)
        start = history[-1].where(given[-1], history.new_tensor(scene.start))
        history = history[-self.history :].where(given, history.new_tensor(past.positions))
        scripts = script.to(history).reshape(checked.shape if checked.ndim == 4 else (1, *checked.shape))
        batch, steps = scripts.shape[:2]
        driven, free = (_rows(past.kinds, kind, history.device) for kind in (DRIVEN, FREE))
        future = start.expand(batch, steps, -1, -1).index_copy(2, driven, scripts)
        if len(seen := _rows(scene.state.kinds.numpy(), FREE, history.device)) and batch and steps:
            origin = history[-1, seen].detach().mean(0)
            shifts = self._shifts(history - origin, scene, scripts - origin, checkpointing=checkpointing)
            future = future.index_add(2, free, torch.stack(list(shifts), 1).to(history))
        return future if checked.ndim == 4 else future[0]

    def check_dt(self, dt: float | None) -> None:
        """Refuse frames that lie otherwise apart than those of the training data."""
        if dt is not None and not isinstance(dt, Real):
            raise InputError(f"dt must be a number of seconds, not {dt!r}")
        if dt is not None and self.dt is not None and not math.isclose(dt, self.dt, rel_tol=0.01):
            raise InputError(
                f"the frames are {dt:g} s apart, but the model's are {self.dt:g} s; resample them"
            )

    def check_script(self, script: ArrayLike, driven: int) -> np.ndarray:
        """A script for that many driven particles, or a batch of such, as an array."""
        return checked_script(script, driven, self.dimensions)

    def _scene(self, history: Any, kinds: Any, script: Any, labels: Labels, dt: float | None) -> Scene:
        """It warns of one that is unlike the training data."""
        self.check_dt(dt)
        scene = make_scene(self.network, history, kinds, script, labels)
        free = scene.past.positions[-2:, scene.state.kinds.numpy() == FREE]
        any_density = self.geometry.spacing > 0 or self.network.settings.rigid
        if message := misfit(free, scene.script, self.network.motion, any_density):
            warnings.warn(message, stacklevel=3)
        return scene

    def _shifts(
        self, history: Tensor, scene: Scene, scripts: Tensor, starts: Tensor | None = None, **options: bool
    ) -> Iterator[Tensor]:
        """(B, free, axes) how far the free particles have come after each step. Places are near 0."""
        state = tree_map_only(
            Tensor,
            lambda part: part.to(self.device).expand(len(scripts), *part.shape).contiguous(),
            scene.state._replace(history=self._for_network(history)),
        )
        driven, free = (_rows(scene.past.kinds, kind, self.device) for kind in (DRIVEN, FREE))
        if starts is not None:
            state.history[:, :, driven] = self._for_network(starts)[:, None]
        start = state.history[:, -1]
        coming = (start.index_copy(1, driven, places) for places in self._for_network(scripts).unbind(1))
        for frame in roll(self.network, state, coming, **options):
            shifts = (frame - start).index_select(1, free)[..., : self.dimensions]
            yield shifts if scene.carriers is None else shifts[:, scene.carriers].mean(2)

    def _for_network(self, positions: Tensor) -> Tensor:
        if (positions.abs() > FARTHEST).any():
            raise InputError(f"some particles lie more than {FARTHEST:g} from the others; check their unit")
        return pad(positions.float(), (0, 3 - self.dimensions)).to(self.device)


def _rows(kinds: np.ndarray, kind: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.flatnonzero(kinds == kind)).to(device)
