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

from pcloud.cloud import as_array
from pcloud.core import ModelFile, Predictor
from pcloud.dynamics.geometry import ParticleSettings, State, color_channels
from pcloud.dynamics.model.integrator import FARTHEST, roll
from pcloud.dynamics.model.interlacer import Interlacer
from pcloud.dynamics.plausibility import misfits
from pcloud.errors import InputError, check_choice
from pcloud.io.episodes import DRIVEN, FREE, Episode
from pcloud.progress import Track, silent


class DynamicsModel(Predictor):
    """A trained model of particle dynamics. Get one from `pcloud.load`.

    Attributes:
        history: the frames that a rollout needs to start from.
        dt: the seconds between the frames of its training data, if that said.
        dimensions: 2 or 3.
    """

    network: Interlacer
    geometry: ParticleSettings

    def __init__(self, file: ModelFile, device: torch.device, backend: Any = None) -> None:
        super().__init__(file, device, backend)
        self.network.geometry = self.geometry
        self.history = self.geometry.history
        self.dt: float | None = self.network.motion.dt
        self.dimensions: int = self.network.motion.dimensions

    @property
    def dynamics(self) -> Self:
        """The part of a model that moves particles, which a planner rolls out: here, all of it."""
        return self

    def rollout(
        self,
        history: ArrayLike,
        kinds: ArrayLike,
        script: ArrayLike,
        *,
        features: ArrayLike | None = None,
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
        past, appearance, script = self._checked(history, kinds, script, features, dt)
        driven, free = past.kinds == DRIVEN, past.kinds == FREE
        scripts = script if script.ndim == 4 else script[None]
        batch, steps = scripts.shape[:2]
        future = np.empty((batch, steps, *past.positions.shape[1:]), past.positions.dtype)
        future[:] = past.positions[-1]
        future[:, :, driven] = scripts
        if free.any() and batch:
            # The network works in float32, so positions are taken from the scene's middle first.
            origin = past.positions[-1, free].mean(axis=0, dtype=np.float64)
            with torch.inference_mode():
                frames, places = (torch.from_numpy(part - origin) for part in (past.positions, scripts))
                shifts = self._shifts(frames, past.kinds, appearance, places, tolerant=diverged == "nan")
                moved = torch.empty(batch, steps, free.sum(), self.dimensions, device=self.device)
                for step in track(range(steps), "Rolling out"):
                    moved[:, step] = next(shifts)
            future[:, :, free] += moved.cpu().numpy()
        return future if script.ndim == 4 else future[0]

    def rollout_torch(
        self,
        history: Tensor,
        kinds: ArrayLike,
        script: Tensor,
        *,
        features: ArrayLike | None = None,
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
        past, appearance, checked = self._checked(history, kinds, script, features, dt)
        history = history[-self.history :]
        scripts = script.to(history).reshape(checked.shape if checked.ndim == 4 else (1, *checked.shape))
        batch, steps = scripts.shape[:2]
        driven, free = (_rows(past.kinds, kind, history.device) for kind in (DRIVEN, FREE))
        future = history[-1].expand(batch, steps, -1, -1).index_copy(2, driven, scripts)
        if len(free) and batch and steps:
            origin = history[-1, free].detach().mean(0)
            shifts = self._shifts(
                history - origin, past.kinds, appearance, scripts - origin, checkpointing=checkpointing
            )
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

    def _past(self, history: ArrayLike, kinds: Any, features: Any) -> tuple[Episode, np.ndarray | None]:
        """The frames with their colours, and the learned features that a visual model puts after those."""
        frames = _numbers("history", history)
        channels = self.network.channels
        if frames.ndim != 3 or len(frames) < self.history or frames.shape[2] != self.dimensions:
            raise InputError(
                f"history must be (frames, particles, {self.dimensions}) with at least {self.history} "
                f"frames, not {frames.shape}"
            )
        colors = learned = None
        if channels or (self.geometry.colors and features is not None):
            features = _numbers("features", [] if features is None else features)
            shape = (frames.shape[1], 3 + channels)
            if features.shape != shape:
                wanted = (
                    "those of the visual model's particles()" if channels else "a colour for each particle"
                )
                raise InputError(f"features must be {wanted}, {shape}, not {features.shape}")
            colors = features[:, :3]
            learned = features[:, 3:] if channels else None
        return Episode(frames[-self.history :], _numbers("kinds", kinds), colors), learned

    def check_script(self, script: ArrayLike, driven: int) -> np.ndarray:
        """A script for that many driven particles, or a batch of such, as an array."""
        script = _numbers("script", script)
        if (
            script.size == 0 and 1 <= script.ndim < 3 and not len(script) * driven
        ):  # empty lists have lost their shape
            script = script.reshape(len(script), driven, self.dimensions)
        if script.ndim not in (3, 4) or script.shape[-2:] != (driven, self.dimensions):
            raise InputError(
                f"script must be (steps, {driven}, {self.dimensions}), a row for each driven particle, or a "
                f"batch of such; not {script.shape}"
            )
        if not np.isfinite(script).all():
            raise InputError("some positions in the script are not finite")
        return script

    def _checked(
        self, history: Any, kinds: Any, script: Any, features: Any, dt: float | None
    ) -> tuple[Episode, list[Tensor], np.ndarray]:
        """The past, what `State` holds of its colours and features, and the script. Misfits get a warning."""
        self.check_dt(dt)
        past, learned = self._past(history, kinds, features)
        script = self.check_script(script, int((past.kinds == DRIVEN).sum()))
        scripts = script if script.ndim == 4 else script[None]
        for misfit in misfits(past, scripts, self.network.motion, self.geometry.spacing > 0):
            warnings.warn(misfit, stacklevel=3)
        colors = torch.zeros(len(past.kinds), 4)
        colors = colors if past.colors is None else color_channels(torch.from_numpy(past.colors))
        return past, [colors] if learned is None else [colors, torch.tensor(learned).float()], script

    def _shifts(
        self, history: Tensor, kinds: np.ndarray, appearance: list[Tensor], scripts: Tensor, **options: bool
    ) -> Iterator[Tensor]:
        """(B, free, axes) how far the free particles have come after each step. Places are near 0."""
        parts = self._for_network(history), torch.from_numpy(kinds), *appearance
        state = State(
            *(part.to(self.device).expand(len(scripts), *part.shape).contiguous() for part in parts)
        )
        start = state.history[:, -1]
        driven, free = (_rows(kinds, kind, self.device) for kind in (DRIVEN, FREE))
        coming = (start.index_copy(1, driven, places) for places in self._for_network(scripts).unbind(1))
        for frame in roll(self.network, state, coming, **options):
            yield (frame - start).index_select(1, free)[..., : self.dimensions]

    def _for_network(self, positions: Tensor) -> Tensor:
        if (positions.abs() > FARTHEST).any():
            raise InputError(f"some particles lie more than {FARTHEST:g} from the others; check their unit")
        return pad(positions.float(), (0, 3 - self.dimensions)).to(self.device)


def _rows(kinds: np.ndarray, kind: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.flatnonzero(kinds == kind)).to(device)


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    array = as_array(name, values)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must be an array of real numbers, not of {array.dtype}")
    return array
