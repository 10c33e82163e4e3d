"""Error against horizon, for a dynamics model and for two baselines that learn nothing."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.spatial import cKDTree

from pcloud.dynamics.scoring.rollout import Dynamics, Rollout, roll_out
from pcloud.errors import InputError, check_count
from pcloud.io.episodes import FREE, Episode, Episodes
from pcloud.progress import Track, silent

METHODS = ("model", "nothing_moves", "constant_velocity")
# Each measure, and the particles that it is a mean over.
MEASURES = {"error": "free", "moved_error": "moved", "chamfer": "free", "still_drift": "still"}
MOVED = 0.01
STILL_SHARE = 0.1  # of the distance that counts as moving


@dataclass(frozen=True)
class Tally:
    """Distances summed over the particles of one episode or of many."""

    particles: dict[str, int]  # how many are free, moved and still
    sums: np.ndarray  # (methods, measures, steps); the model's are infinite if it diverged

    def __add__(self, other: "Tally") -> "Tally":
        counts = {group: count + other.particles[group] for group, count in self.particles.items()}
        return Tally(counts, self.sums + other.sums)

    def curve(self, measure: str, method: str = "model") -> np.ndarray | None:
        """(steps,) means over the particles. None if there are none, or if the method diverged."""
        sums = self.sums[METHODS.index(method), list(MEASURES).index(measure)]
        count = self.particles[MEASURES[measure]]
        return sums / count if count and np.isfinite(sums).all() else None

    def summary(self, *, curves: bool) -> dict[str, Any]:
        """The counts, and the figures by measure and then by method."""

        def figures(curve: np.ndarray | None) -> dict[str, Any]:
            return {
                "last_step": None if curve is None else float(curve[-1]),
                "mean_over_steps": None if curve is None else float(curve.mean()),
            } | ({"curve": None if curve is None else curve.tolist()} if curves else {})

        return {"particles": self.particles} | {
            measure: {method: figures(self.curve(measure, method)) for method in METHODS}
            for measure in MEASURES
        }


@dataclass(frozen=True)
class RolloutScore:
    """Distances in the data's units. Every particle of every episode counts once."""

    start: int
    steps: int
    moved: float
    dt: float | None
    per_episode: dict[str, Tally]
    diverged: dict[str, str]  # by episode, where its rollout stopped being finite
    too_short: list[str]  # the episodes that end before the horizon

    @property
    def total(self) -> Tally:
        """All episodes together, as in `total.curve("moved_error", "nothing_moves")`."""
        first, *others = self.per_episode.values()
        return sum(others, first)

    def summary(self) -> dict[str, Any]:
        """What JSON can hold."""
        return {
            "start": self.start,
            "steps": self.steps,
            "dt": self.dt,
            "thresholds": {"moved": self.moved, "still": STILL_SHARE * self.moved},
            "episodes": len(self.per_episode),
            "too_short": self.too_short,
            "diverged": self.diverged,
            **self.total.summary(curves=True),
            "per_episode": {name: tally.summary(curves=False) for name, tally in self.per_episode.items()},
        }


def score_rollouts(
    model: Dynamics,
    episodes: Episodes | Sequence[Episode],
    *,
    start: int,
    steps: int,
    moved: float = MOVED,
    most: int | None = None,
    watch: Callable[[Rollout], object] | None = None,
    track: Track = silent,
) -> RolloutScore:
    """Roll out each episode in turn. If one diverges, the model's overall figures are None.

    Args:
        model: it gets frames 0 to `start`, and the future of the driven particles only.
        episodes: from `open_episodes`, or in a list.
        start: the last frame that is given.
        steps: how many frames after it are predicted. Episodes that lack some are listed, not scored.
        moved: a free particle has moved if it truly gets this far from its place at `start` within those
            steps. It is still if it never gets further than a tenth of this.
        most: score only the first so many of the episodes that are long enough.
        watch: is shown each rollout.

    Raises:
        InputError: `start` leaves too little history, no episode is long enough, or the model refuses one.
    """
    _check(model, start, steps, moved, most)
    stop = start + steps + 1
    if isinstance(episodes, Episodes):
        names, lengths = episodes.names, [shape[0] for shape in episodes.shapes]
    else:
        names, lengths = [f"{row:05d}" for row in range(len(episodes))], list(map(len, episodes))
    rows = [row for row, length in enumerate(lengths) if length >= stop][:most]
    if not rows:
        with _blaming(episodes):
            raise InputError(
                f"{steps} steps from frame {start} need {stop} frames, and the longest episode has "
                f"{max(lengths, default=0)}; lower --steps or --start"
            )
    tallies, diverged, times = {}, {}, set()
    for row in track(rows, "Rolling out"):
        episode = episodes.read(row, 0, stop) if isinstance(episodes, Episodes) else episodes[row]
        with _blaming(episodes, names[row]):
            rollout = roll_out(model, episode, start, steps, names[row], track)
        tallies[rollout.name] = _tally(rollout, moved)
        times.add(episode.dt)
        if rollout.divergence:
            diverged[rollout.name] = rollout.divergence
        if watch:
            watch(rollout)
    short = [name for name, length in zip(names, lengths, strict=True) if length < stop]
    dt = times.pop() if len(times) == 1 else None
    return RolloutScore(start, steps, moved, dt, tallies, diverged, short)


def particle_groups(truth: Episode, moved: float) -> dict[str, np.ndarray]:
    """(N,) masks of the free particles, and of those among them that move or stay after the first frame."""
    free = truth.kinds == FREE
    reach = np.linalg.norm(truth.positions - truth.positions[0], axis=2).max(axis=0)
    return {"free": free, "moved": free & (reach >= moved), "still": free & (reach <= STILL_SHARE * moved)}


def _check(model: Dynamics, start: int, steps: int, moved: float, most: int | None) -> None:
    check_count("start", start, least=0)
    check_count("steps", steps)
    if most is not None:
        check_count("most", most)
    if not 0 < moved < np.inf:
        raise InputError(f"moved is {moved}; give a distance above 0, in the data's units")
    if start + 1 < (needed := max(model.history, 2)):  # a velocity takes two frames
        raise InputError(
            f"starting at frame {start} leaves {start + 1} of the {needed} frames of history that are "
            f"needed; raise --start to {needed - 1} or more"
        )


def _blaming(episodes: Episodes | Sequence[Episode], name: str | None = None) -> AbstractContextManager[None]:
    return episodes.blaming(name) if isinstance(episodes, Episodes) else nullcontext()


def _tally(rollout: Rollout, moved: float) -> Tally:
    groups = particle_groups(rollout.truth, moved)
    free = groups["free"]
    truth, velocity = rollout.truth.positions[:, free].astype(np.float64), rollout.velocity[free]
    members = [groups[group][free] for group in MEASURES.values()]
    sums = np.full((len(METHODS), len(MEASURES), len(truth) - 1), np.inf)
    for step in range(1, len(truth)):
        tree = _tree(truth[step])
        predicted = None if rollout.prediction is None else rollout.prediction[step, free].astype(np.float64)
        for method, guess in enumerate((predicted, truth[0], truth[0] + step * velocity)):
            if guess is None:
                continue
            error = np.linalg.norm(guess - truth[step], axis=1)
            distances = {
                "error": error,
                "moved_error": error,
                "chamfer": (_nearest(tree, guess) + _nearest(_tree(guess), truth[step])) / 2,
                "still_drift": np.linalg.norm(guess - truth[0], axis=1),
            }
            sums[method, :, step - 1] = [
                distances[measure][rows].sum() for measure, rows in zip(MEASURES, members, strict=True)
            ]
    return Tally({group: int(rows.sum()) for group, rows in groups.items()}, sums)


def _tree(points: np.ndarray) -> cKDTree:
    """Plain midpoint splits are the quickest to build, and to search from far off a surface."""
    return cKDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)


def _nearest(tree: cKDTree, points: np.ndarray) -> np.ndarray:
    workers = torch.get_num_threads() if len(points) > 4096 else 1  # starting threads costs more than a few
    return tree.query(points, workers=workers)[0]
