"""Check what a user hands a rollout, and make it one scene for the network."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from pcloud.cloud import as_array
from pcloud.dynamics.geometry import PADDING, State, color_channels
from pcloud.dynamics.geometry.clusters import clusters_of
from pcloud.dynamics.model.particles import ParticleNetwork
from pcloud.dynamics.solids import split_solids
from pcloud.dynamics.tracks import checked_visible, fill_gaps, witnesses
from pcloud.errors import InputError
from pcloud.io.episodes import DRIVEN, FREE, Episode
from pcloud.io.episodes.episode import whole_ids


class Labels(NamedTuple):
    """What is known of the particles beside their places and kinds, as `rollout` takes it."""

    features: Any = None
    instances: Any = None
    materials: Any = None
    visible: Any = None


class Scene(NamedTuple):
    """The last frames, without gaps."""

    past: Episode
    script: np.ndarray
    visible: np.ndarray  # (frames, N): where `past` is as given
    start: np.ndarray  # (N, axes): the last frame, but as given for the particles that were never seen
    state: State  # without a batch axis or a history; those particles are padding
    carriers: np.ndarray | None  # (free, k) the free rows that each one moves with, if any was never seen

    @property
    def seen(self) -> np.ndarray:
        """(N,) the particles that take part."""
        return self.state.kinds.numpy() != PADDING


def make_scene(
    network: ParticleNetwork, history: ArrayLike, kinds: Any, script: ArrayLike, labels: Labels
) -> Scene:
    """Raises InputError if the arrays do not fit each other or the network."""
    needed, axes = network.geometry.history, network.motion.dimensions
    frames = numbers("history", history)
    if frames.ndim != 3 or len(frames) < needed or frames.shape[2] != axes:
        raise InputError(
            f"history must be (frames, particles, {axes}) with at least {needed} frames, not {frames.shape}"
        )
    count = frames.shape[1]
    visible = np.ones(count, bool) if labels.visible is None else numbers("visible", labels.visible)
    visible = checked_visible(visible, *frames.shape[:2])[-needed:]
    frames = frames[-needed:]
    colors, learned = _appearance(network, labels.features, count)
    past = Episode(np.where(visible[..., None], frames, 0), numbers("kinds", kinds), colors)
    script = checked_script(script, int((past.kinds == DRIVEN).sum()), axes)
    instances = _ids("instances", labels.instances, count)
    taking_part = past.kinds.copy()
    start, carriers = past.positions[-1], None
    if not visible.all():
        groups = past.kinds if instances is None else 3 * instances.clip(min=-1) + past.kinds
        filled = _filled(past, visible, groups, script)
        seen = np.isfinite(filled[-1, :, 0])
        start = np.where(seen[:, None], filled[-1], frames[-1]).astype(past.positions.dtype)
        past.positions[:] = np.where(seen[:, None], filled, filled[-1, seen][:1] if seen.any() else 0)
        taking_part[~seen] = PADDING
        carriers = _carriers(*(part[past.kinds == FREE] for part in (start, seen, groups)))
    state = State(
        torch.empty(0),
        torch.from_numpy(taking_part),
        torch.zeros(count, 4) if past.colors is None else color_channels(torch.from_numpy(past.colors)),
        None if learned is None else torch.tensor(learned).float(),
        _materials(network.geometry.materials, _ids("materials", labels.materials, count), past.kinds),
        None if instances is None else torch.from_numpy(instances),
    )
    if network.geometry.contacts and network.geometry.pieces:
        state = state._replace(instances=_objects(network, state, past.positions[-1]))
    return Scene(past, script, visible, start, state, carriers)


def checked_script(script: ArrayLike, driven: int, axes: int) -> np.ndarray:
    """A script for that many driven particles, or a batch of such, as an array."""
    script = numbers("script", script)
    if script.size == 0 and 1 <= script.ndim < 3 and not len(script) * driven:  # empty lists have no shape
        script = script.reshape(len(script), driven, axes)
    if script.ndim not in (3, 4) or script.shape[-2:] != (driven, axes):
        raise InputError(
            f"script must be (steps, {driven}, {axes}), a row for each driven particle, or a batch of such; "
            f"not {script.shape}"
        )
    if not np.isfinite(script).all():
        raise InputError("some positions in the script are not finite")
    return script


def checked_starts(starts: ArrayLike, script: tuple[int, ...]) -> np.ndarray:
    """A frame for each script of that shape, as an array."""
    starts = numbers("starts", starts)
    if starts.shape != (shape := script[:-3] + script[-2:]) or not np.isfinite(starts).all():
        raise InputError(f"starts must be finite and {shape}, a frame for each script; not {starts.shape}")
    return starts


def numbers(name: str, values: ArrayLike) -> np.ndarray:
    """An array of real numbers."""
    array = as_array(name, values)
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must be an array of real numbers, not of {array.dtype}")
    return array


def _objects(network: ParticleNetwork, state: State, now: np.ndarray) -> Tensor:
    """An instance for each free particle that the user gave none."""
    free = (state.kinds == FREE).numpy()
    ids = np.full(len(now), -1) if state.instances is None else state.instances.numpy().clip(min=-1)
    if (unknown := free & (ids < 0)).any() and now.shape[1] == 3:
        places = now[unknown].astype(np.float64)
        ids[unknown] = ids.max() + 1 + split_solids(places, clusters_of(places, network.geometry.pieces))
    return torch.from_numpy(ids)


def _ids(name: str, values: Any, count: int) -> np.ndarray | None:
    return None if values is None else whole_ids(name, numbers(name, values), count)


def _appearance(
    network: ParticleNetwork, features: Any, count: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The colours, and the learned features that a visual model puts after those."""
    channels = network.channels
    if not channels and not (network.geometry.colors and features is not None):
        return None, None
    features = numbers("features", [] if features is None else features)
    if features.shape != (shape := (count, 3 + channels)):
        wanted = "those of the visual model's particles()" if channels else "a colour for each particle"
        raise InputError(f"features must be {wanted}, {shape}, not {features.shape}")
    return features[:, :3], features[:, 3:] if channels else None


def _materials(known: tuple[int, ...], ids: np.ndarray | None, kinds: np.ndarray) -> Tensor | None:
    """The ids, if the network tells several apart."""
    others = [] if ids is None else np.setdiff1d(ids[kinds == FREE], known).tolist()
    if len(known) == 1 and others:
        warnings.warn(
            f"the model knows only the material {known[0]}, and takes {others} for it", stacklevel=5
        )
    if len(known) < 2:
        return None
    if ids is None or others:
        raise InputError(
            f"the model tells the materials {list(known)} apart; give each free particle one of those as "
            "materials" + (f", not {others}" if others else "")
        )
    return torch.from_numpy(ids)


def _filled(past: Episode, visible: np.ndarray, groups: np.ndarray, script: np.ndarray) -> np.ndarray:
    """NaN for the particles that were never seen. The first script tells where hidden driven ones are."""
    driven = past.kinds == DRIVEN
    coming = past.positions[-1:].copy()
    if script.size:
        coming[0, driven] = script.reshape(-1, *script.shape[-2:])[0]
    return fill_gaps(np.concatenate([past.positions, coming]), np.vstack([visible, driven]), groups)[:-1]


def _carriers(places: np.ndarray, seen: np.ndarray, groups: np.ndarray) -> np.ndarray | None:
    """A particle that was never seen goes with the seen ones near where it is said to be, if anywhere."""
    if seen.all():
        return None
    lost = ~seen & (np.abs(places) < np.finfo(np.float32).max).all(1)
    nearest = witnesses(places[seen], groups[seen], places[lost], groups[lost])
    carriers = np.tile(np.arange(len(places))[:, None], nearest.shape[1])
    carriers[lost] = np.where(nearest < 0, carriers[lost], np.r_[np.flatnonzero(seen), 0][nearest])
    return carriers
