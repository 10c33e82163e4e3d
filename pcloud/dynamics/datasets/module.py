"""The Lightning data module for particle dynamics."""

from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np

from pcloud.core.seeds import mix_seeds
from pcloud.core.training.data import SteppedData
from pcloud.dynamics.datasets.windows import WindowAugmentation, Windows, measure_motion, stack_windows
from pcloud.dynamics.geometry import ParticleSettings
from pcloud.errors import InputError, check_choice, check_count
from pcloud.io.episodes import DRIVEN, FREE, STATIC, Episode, Episodes, episode_files, open_episodes
from pcloud.io.paths import expanded

EPISODE_SETS = ("episodes",)
HELD_BYTES = 4e9  # of thinned episodes, kept in memory between batches
MEASURED = 16  # episodes that the statistics come from
VALIDATED = 32
FEWEST = 4  # particles of a kind that thinning keeps


def hold_out(rows: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and that share of them to validate on."""
    if not 0 <= share < 1:
        raise InputError(f"data.validation must be from 0 to below 1, not {share}")
    rows, held = np.random.default_rng(0).permutation(rows), int(share * len(rows))
    return np.sort(rows[held:]), rows[:held]


def check_same_dt(training: float | None, validating: float | None, path: Path) -> None:
    """Refuse a validation split at `path` that has another frame time."""
    if len({float(f"{dt:.3g}") for dt in (training, validating) if dt}) > 1:
        raise InputError(f"{path}: its frames are not as far apart as the training ones")


class EpisodeData(SteppedData):
    """Windows of the training episodes, and rollouts of the validation ones. The test split is not used.

    Args:
        name: "episodes".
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
    ) -> None:
        super().__init__(steps, workers)
        check_choice("data.name", name, EPISODE_SETS)
        check_count("data.start", start, least=0)
        counts = {"horizon": horizon, "batch_size": batch_size, "unroll": min(unroll)}
        for key, count in (counts | {"particles": particles, "early_particles": early_particles}).items():
            check_count(f"data.{key}", 1 if count is None else count)
        if particles and early_particles and early_particles > particles:
            raise InputError(
                "data.early_particles must not exceed data.particles; lower it, or set it to null"
            )
        if root is None:
            raise InputError("point --data.root at a folder of episodes; pcloud simulate records some")
        self.start, self.horizon = max(start, geometry.history - 1), horizon
        self.particles, self.early_particles, self.early_share = particles, early_particles, early_share
        self.unroll, self.batch_size, self.augmentation = unroll, batch_size, augmentation
        self.geometry, self.training = geometry, open_episodes(root, "train")
        self.train_rows = self._usable(self.training)
        if "valid" in episode_files(root) and expanded(root).is_dir():
            self.validating = open_episodes(root, "valid")
            check_same_dt(self.training.dt, self.validating.dt, self.validating.path)
            self.validation_rows = self._usable(self.validating)
        else:
            self.validating = self.training
            self.train_rows, self.validation_rows = hold_out(self.train_rows, validation)
        self.validation_rows = self.validation_rows[:VALIDATED]
        size = max(
            frames * min(count, particles or count) * 4 * axes for frames, count, axes in self.training.shapes
        )
        self._room = max(1, int(HELD_BYTES / size))
        self._measure()

    def _usable(self, episodes: Episodes) -> np.ndarray:
        """The episodes that have a frame to predict."""
        rows = np.flatnonzero([shape[0] > self.geometry.history for shape in episodes.shapes])
        if len(rows) == 0:
            raise InputError(
                f"{episodes.path}: no episode has more than the {self.geometry.history} frames of "
                "data.geometry.history"
            )
        if len({shape[2] for shape in (*episodes.shapes, *self.training.shapes)}) > 1:
            raise InputError(f"{episodes.path}: some episodes are 2-D and others 3-D; keep one kind")
        return rows

    def _measure(self) -> None:
        rows = self.train_rows[:: -(-len(self.train_rows) // MEASURED)]
        some = [self._episode(self.training, int(row), self.particles) for row in rows]
        self.motion = measure_motion(some, self.geometry.spacing, self.training.dt or some[0].dt)
        if self.motion.dimensions == 2 and self.augmentation.about in ("x", "y"):
            raise InputError("2-D episodes can only be turned about z; set data.augmentation.about")
        self.colored = any(episode.colors is not None for episode in some)
        self.geometry = replace(self.geometry, colors=self.geometry.colors and self.colored)
        self.digest = sha256(b"".join(episode.positions[-1].tobytes() for episode in some)).hexdigest()

    def _episode(self, episodes: Episodes, row: int, most: int | None) -> Episode:
        return self.held((episodes.path, row, most), self._room, lambda: self._read(episodes, row, most))

    def _read(self, episodes: Episodes, row: int, most: int | None) -> Episode:
        episode = episodes.read(row)
        free = np.flatnonzero(episode.kinds == FREE)
        if len(free) == 0:
            raise InputError(
                f"{episodes.path}, episode {episodes.names[row]}: no particle is free; remove it"
            )
        if most is None or most >= len(episode.kinds):
            return episode
        lots = np.random.default_rng(row).random(len(episode.kinds))
        for kind in (STATIC, DRIVEN):  # so that a robot of a few markers stays
            rows = np.flatnonzero(episode.kinds == kind)
            lots[rows[lots[rows].argsort()[:FEWEST]]] = -1
        lots[free[0]] = -2
        kept = np.sort(lots.argpartition(most)[:most])
        colors = None if episode.colors is None else episode.colors[kept]
        return Episode(episode.positions[:, kept], episode.kinds[kept], colors, dt=episode.dt)

    def training_batch(self, number: int) -> Windows:
        epoch, epochs = (self.trainer.current_epoch, self.trainer.max_epochs or 0) if self.trainer else (0, 0)
        most = self.early_particles if epoch + 1 <= self.early_share * epochs else None
        random, history = np.random.default_rng(mix_seeds(self.seed, number)), self.geometry.history
        frames = np.array([self.training.shapes[row][0] for row in self.train_rows])
        steps = min(self.unrolled(*self.unroll), frames.max() - history)
        windows = (frames - history - steps + 1).clip(min=0)
        chosen = random.choice(len(frames), self.batch_size, p=windows / windows.sum())
        episodes = [
            self._episode(self.training, int(row), most or self.particles) for row in self.train_rows[chosen]
        ]
        batch = stack_windows(episodes, random.integers(windows[chosen]).tolist(), history, steps)
        return self.augmentation(batch, self.motion, self.geometry.spacing, random)

    def validation_batch(self, number: int) -> Windows:
        episode = self._episode(self.validating, int(self.validation_rows[number]), self.particles)
        start, history = min(self.start, len(episode) - 2), self.geometry.history
        return stack_windows(
            [episode], [start + 1 - history], history, min(self.horizon, len(episode) - 1 - start)
        )
