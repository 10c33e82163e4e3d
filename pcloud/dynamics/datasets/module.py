"""The Lightning data module for particle dynamics."""

from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np

from pcloud.core import Facts, Source, SteppedData, mix_seeds, track
from pcloud.dynamics.datasets.windows import (
    WindowAugmentation,
    Windows,
    measure_motion,
    stack_windows,
)
from pcloud.dynamics.geometry import ParticleSettings
from pcloud.dynamics.plausibility import check_not_wrapped
from pcloud.errors import InputError, check_count, check_share, error_context
from pcloud.io.episodes import DRIVEN, FREE, STATIC, Episode, Episodes
from pcloud.io.paths import expanded

HELD_BYTES = 4e9  # of thinned episodes, kept in memory between batches
MEASURED = 16  # episodes that the statistics come from
VALIDATED = 32
FEWEST = 4  # particles of a kind that thinning keeps


class SequenceData(SteppedData):
    """What episodes and videos share: sequences with more frames than `history`, to train and validate on.

    Attributes:
        training: `Episodes` or `Videos`.
        validating: the valid split, or else the same.
    """

    linked = ("geometry", "motion")

    def open(self, source: Source, validation: float, history: int) -> None:
        """Without a valid split, that share of the training sequences is held out."""
        self.training = self.validating = source.open("train", track)
        self.train_rows = _longer(self.training, history)
        if "valid" in source.splits() and not expanded(source.root or ".").is_file():
            self.validating = source.open("valid", track)
            if len({float(f"{own.dt:.3g}") for own in (self.training, self.validating) if own.dt}) > 1:
                raise InputError(
                    f"{self.validating.path}: its frames are not as far apart as the training ones"
                )
            self.validation_rows = _longer(self.validating, history)[:VALIDATED]
            return
        check_share("data.validation", validation, whole=False)
        rows = np.random.default_rng(0).permutation(self.train_rows)
        held = int(validation * len(rows))
        self.train_rows = np.sort(rows[held:])
        self.validation_rows = rows[:held][:VALIDATED]

    def measured_rows(self) -> list[int]:
        """The few training sequences that the statistics come from."""
        return self.train_rows[:: -(-len(self.train_rows) // MEASURED)].tolist()


def _longer(sequences: Any, history: int) -> np.ndarray:
    """Those that have a frame to predict."""
    rows = np.flatnonzero(np.array(sequences.lengths) > history)
    if len(rows) == 0:
        raise InputError(
            f"{sequences.path}: no episode has more than the {history} frames of data.geometry.history"
        )
    return rows


class EpisodeData(SequenceData):
    """Windows of the training episodes, and rollouts of the validation ones. The test split is not used.

    Args:
        name: "episodes", or a dataset that a plugin has registered.
        root: a folder with train.h5 and valid.h5, or GNS's train.npz and valid.npz.
        validation: without a valid split, the share of the training episodes that is held out.
        start: the frame that validation and `eval rollout` start from, at the earliest.
        horizon: the steps that they take, at most.
        particles: an episode with more is thinned to this many. Without geometry.spacing, the model is then
            one of that density.
        early_particles: fewer particles, which make the early epochs cheaper.
        early_share: the share of `trainer.max_epochs` that uses them.
        unroll: steps that a window is rolled out for, in the first epoch and in the last.
        batch_size: windows in a batch.
        steps: batches in an epoch.
        workers: data-loader processes. On a CPU, 0 is fastest.
        geometry: what the network sees of each frame.
        augmentation: how windows are varied.
        materials: learn the training episodes' materials, unless geometry.materials names some.
        openings: the share of windows that start at an episode's first frame, where objects are let go.
    """

    def __init__(
        self,
        name: str = "episodes",
        root: str | None = None,
        validation: float = 0.1,
        start: int = 0,
        horizon: int = 20,
        particles: int | None = None,
        early_particles: int | None = None,
        early_share: float = 0.85,
        unroll: tuple[int, int] = (2, 6),
        batch_size: int = 4,
        steps: int = 200,
        workers: int = 0,
        geometry: ParticleSettings = ParticleSettings(),
        augmentation: WindowAugmentation = WindowAugmentation(),
        materials: bool = False,
        openings: float = 0.0,
    ) -> None:
        super().__init__(steps, workers)
        check_count("data.start", start, least=0)
        counts = {"horizon": horizon, "batch_size": batch_size, "unroll": min(unroll)}
        for key, count in (counts | {"particles": particles, "early_particles": early_particles}).items():
            check_count(f"data.{key}", 1 if count is None else count)
        if particles and early_particles and early_particles > particles:
            raise InputError(
                "data.early_particles must not exceed data.particles; lower it, or set it to null"
            )

        check_share("data.openings", openings)

        self.openings = openings
        self.start = max(start, geometry.history - 1)
        self.horizon = horizon
        self.particles = particles
        self.early_particles = early_particles
        self.early_share = early_share
        self.unroll = unroll
        self.batch_size = batch_size
        self.augmentation = augmentation
        self.geometry = geometry
        self.open(Source(name, root), validation, geometry.history)
        if len({shape[2] for shape in (*self.training.shapes, *self.validating.shapes)}) > 1:
            raise InputError(f"{self.validating.path}: some episodes are 2-D and others 3-D; keep one kind")
        size = max(
            frames * min(count, particles or count) * 4 * axes for frames, count, axes in self.training.shapes
        )
        self._room = max(1, int(HELD_BYTES / size))
        self._measure()
        if materials and not geometry.materials:
            self.geometry = replace(self.geometry, materials=self._materials())

    def _measure(self) -> None:
        some = [self._episode(self.training, row, self.particles) for row in self.measured_rows()]
        self.motion = measure_motion(some, self.geometry.spacing, self.training.dt or some[0].dt)
        if self.motion.dimensions == 2 and self.augmentation.about in ("x", "y"):
            raise InputError("2-D episodes can only be turned about z; set data.augmentation.about")
        self.colored = any(episode.colors is not None for episode in some)
        self.geometry = replace(self.geometry, colors=self.geometry.colors and self.colored)
        self.digest = sha256(b"".join(episode.positions[-1].tobytes() for episode in some)).hexdigest()

    def resume_as(self, stored: dict[str, Any]) -> bool:
        return "materials" not in stored

    def _materials(self) -> tuple[int, ...]:
        """The ids in the training episodes, if all of those have ids."""
        found: set[int] = set()
        for row in range(len(self.training)):
            first = self.training.read(row, 0, 1)
            if first.materials is None:
                return ()
            found.update(first.materials[first.kinds == FREE].tolist())
        return tuple(sorted(found))

    def facts(self) -> Facts:
        remarks = [f"A typical step is {self.motion.speed:.3g}, and tokens lie {self.motion.gap:.3g} apart"]
        if self.colored and not self.geometry.colors:
            remarks.append("The episodes have colours, which are read only with --data.geometry.colors true")
        if short := [length for length in self.training.lengths if length <= self.geometry.history]:
            remarks.append(f"Ignored, as no longer than data.geometry.history: {len(short)} episodes")
        identity = [self.digest, self.training.shapes, self.rows, *self.geometry.told_apart]
        if self.geometry.told_apart:
            remarks.append(f"The network tells the materials {list(self.geometry.materials)} apart")
        return Facts(
            f"episodes in {self.motion.dimensions}-D", identity, remarks, self.augmentation.about or "z"
        )

    def _episode(self, episodes: Episodes, row: int, most: int | None) -> Episode:
        return self.held((episodes.path, row, most), self._room, lambda: self._read(episodes, row, most))

    def _read(self, episodes: Episodes, row: int, most: int | None) -> Episode:
        episode = episodes.read(row)
        free = np.flatnonzero(episode.kinds == FREE)
        with error_context(f"{episodes.path}, episode {episodes.names[row]}"):
            if len(free) == 0:
                raise InputError("no particle is free; remove it")
            check_not_wrapped(episodes, episode)
            known = self.geometry.told_apart
            if known and (episode.materials is None or not np.isin(episode.materials[free], known).all()):
                raise InputError(
                    f"the network knows the materials {list(known)}, and this has others or none"
                )
        if most is None or most >= len(episode.kinds):
            return episode
        lots = np.random.default_rng(row).random(len(episode.kinds))
        for kind in (STATIC, DRIVEN):  # so that a robot of a few markers stays
            rows = np.flatnonzero(episode.kinds == kind)
            lots[rows[lots[rows].argsort()[:FEWEST]]] = -1
        lots[free[0]] = -2
        kept = np.sort(lots.argpartition(most)[:most])
        colors, bodies, materials = (
            None if part is None else part[kept]
            for part in (episode.colors, episode.bodies, episode.materials)
        )
        return Episode(
            episode.positions[:, kept], episode.kinds[kept], colors, bodies, None, episode.dt, materials
        )

    def training_batch(self, number: int) -> Windows:
        epoch, epochs = self.progress
        most = self.early_particles if epoch + 1 <= self.early_share * epochs else None
        random = np.random.default_rng(mix_seeds(self.seed, number))
        frames = np.array([self.training.shapes[row][0] for row in self.train_rows])
        steps = min(self.unrolled(*self.unroll), frames.max() - self.geometry.history)
        windows = (frames - self.geometry.history - steps + 1).clip(min=0)
        chosen = random.choice(len(frames), self.batch_size, p=windows / windows.sum())
        episodes = [
            self._episode(self.training, int(row), most or self.particles) for row in self.train_rows[chosen]
        ]
        starts = random.integers(windows[chosen])
        if self.openings:
            starts *= random.random(len(starts)) >= self.openings
        batch = stack_windows(episodes, starts.tolist(), self.geometry.history, steps)
        return self.augmentation(
            batch, self.motion, max((self.geometry.spacing, *self.geometry.fields)), random
        )

    def validation_batch(self, number: int) -> Windows:
        episode = self._episode(self.validating, int(self.validation_rows[number]), self.particles)
        start = min(self.start, len(episode) - 2)
        batch = stack_windows(
            [episode],
            [start + 1 - self.geometry.history],
            self.geometry.history,
            min(self.horizon, len(episode) - 1 - start),
        )
        return batch._replace(state=batch.state._replace(instances=None))
