"""Roll a model out without showing it the answer, and score it beside baselines that learn nothing."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from scipy.spatial import cKDTree

from pcloud.dynamics.baselines import interpolation, touch_rule
from pcloud.dynamics.plausibility import check_not_wrapped
from pcloud.errors import DivergenceError, InputError, check_choice, check_count, error_context
from pcloud.geometry import UP_AXES
from pcloud.io.episodes import DRIVEN, FREE, Episode, Episodes
from pcloud.progress import Track, silent

LARGEST = float(np.finfo(np.float32).max)  # past it a position is as good as infinite
METHODS = ("model", "nothing_moves", "constant_velocity", "touch_rule", "interpolation")
# Each measure, and the particles that it is a mean over.
MEASURES = {"error": "free", "moved_error": "moved", "chamfer": "free", "still_drift": "still"}
MOVED = 0.01
STILL_SHARE = 0.1  # of the distance that counts as moving
CONTACT_SHARE = 0.6  # of that distance too, so that the touch rule follows the unit of the data


class Dynamics(Protocol):
    """What scoring needs of a model. `pcloud.load` gives one for a dynamics model."""

    @property
    def history(self) -> int:
        """How many frames it needs."""

    @property
    def dimensions(self) -> int:
        """2 or 3."""

    def rollout(
        self,
        history: np.ndarray,
        kinds: np.ndarray,
        script: np.ndarray,
        *,
        features: np.ndarray | None = None,
        dt: float | None = None,
        track: Track = silent,
    ) -> np.ndarray:
        """(T, N, D) positions, from (H, N, D) past ones and the (T, driven, D) that are to come."""


@dataclass(frozen=True)
class Rollout:
    """A prediction of T steps beside its truth. Row 0 of both is frame `start`, the last that was given."""

    name: str
    start: int
    truth: Episode  # T + 1 frames
    prediction: np.ndarray | None  # (T + 1, N, D), or None if it diverged
    velocity: np.ndarray  # (N, D): the displacement in the step that led to frame `start`
    divergence: str | None = None  # where it stopped being finite


def roll_out(
    model: Dynamics, episode: Episode, start: int, steps: int, name: str = "", track: Track = silent
) -> Rollout:
    """Predict the `steps` frames after frame `start`, which is at least 1. The episode must hold them.

    Raises:
        InputError: the model refuses the episode, or answers in another shape.
    """
    frames = episode.positions[start : start + steps + 1]
    if frames.shape[2] != model.dimensions:
        raise InputError(
            f"it is in {frames.shape[2]}-D and the model in {model.dimensions}-D; train one on this data"
        )
    truth = Episode(frames, episode.kinds, episode.colors, episode.bodies, dt=episode.dt)
    velocity = frames[0].astype(np.float64) - episode.positions[start - 1]
    # Only a model of several materials is handed them, so that one's own need not take the argument.
    ids: dict[str, Any] = (
        {"materials": copy(episode.materials)} if len(getattr(model, "materials", ())) > 1 else {}
    )
    try:
        # Copies: a view would let a model reach the later frames, or alter what it is scored against.
        future = model.rollout(
            episode.positions[: start + 1].copy(),
            episode.kinds.copy(),
            frames[1:, episode.kinds == DRIVEN].copy(),
            features=None if episode.colors is None else episode.colors.copy(),
            dt=episode.dt,
            track=track,
            **ids,
        )
    except DivergenceError as error:
        return Rollout(name, start, truth, None, velocity, str(error))
    if np.shape(future) != frames[1:].shape:
        raise InputError(f"the model's rollout is {np.shape(future)}; it must return {frames[1:].shape}")
    sound = (np.abs(future) <= LARGEST).all(axis=(1, 2))
    if not sound.all():
        return Rollout(name, start, truth, None, velocity, f"step {sound.argmin() + 1} is not finite")
    return Rollout(name, start, truth, np.concatenate([frames[:1], future]), velocity)


class Horizon:
    """The `steps` frames after frame `start`, in the first `most` sequences that hold them.

    Attributes:
        rows: all the sequences that are long enough.
        too_short: the names of the others.

    Raises:
        InputError: `start` leaves fewer than `history` frames, or no sequence is long enough.
    """

    def __init__(
        self, sequences: Any, history: int, start: int, steps: int, most: int | None, whole: bool = False
    ) -> None:
        """`sequences` are `Episodes`, `Videos`, or a list of either's. `whole` reads each to its end."""
        self._whole = whole
        check_count("start", start, least=0)
        check_count("steps", steps)
        check_count("most", 1 if most is None else most)
        if start + 1 < history:
            raise InputError(
                f"starting at frame {start} leaves {start + 1} of the {history} frames of history that are "
                f"needed; raise --start to {history - 1} or more"
            )
        self.sequences = sequences
        self.most = most
        self._times: set[float | None] = set()
        self.stop = start + steps + 1
        self.stored = hasattr(sequences, "read")
        self.names = sequences.names if self.stored else [f"{row:05d}" for row in range(len(sequences))]
        lengths = sequences.lengths if self.stored else list(map(len, sequences))
        self.rows = [row for row, length in enumerate(lengths) if length >= self.stop]
        self.too_short = [
            name for name, length in zip(self.names, lengths, strict=True) if length < self.stop
        ]
        if not self.rows:
            raise InputError(
                (f"{sequences.path}: " if self.stored else "")
                + f"{steps} steps from frame {start} need {self.stop} frames, and the longest episode has "
                f"{max(lengths, default=0)}; lower --steps or --start"
            )

    def read(self, place: int, first: int = 0) -> Any:
        """The sequence at that place of `rows`, which wraps around, from frame `first` on."""
        row = self.rows[place % len(self.rows)]
        if self.stored:
            return self.sequences.read(row, first, None if self._whole else self.stop)
        whole = self.sequences[row]
        return whole[first : self.stop] if hasattr(whole, "__getitem__") else whole  # an episode is not cut

    def score(self, tally: Callable[[int, str, Any], Any], first: int, track: Track) -> dict[str, Any]:
        """By name, what `tally` makes of each sequence's place, name and frames from `first`."""
        tallies = {}
        for place in track(range(len(self.rows[: self.most])), "Rolling out"):
            name = self.names[self.rows[place]]
            sequence = self.read(place, first)
            self._times.add(sequence.dt)
            with error_context(
                f"{self.sequences.path}, episode {name}" if self.stored else f"episode {name}"
            ):
                tallies[name] = tally(place, name, sequence)
        return tallies

    @property
    def dt(self) -> float | None:
        """The seconds between frames, if all that were scored have the same."""
        return next(iter(self._times)) if len(self._times) == 1 else None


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
    up: str = "z",
    whole: bool = False,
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
        up: the vertical axis, for the touch rule.
        whole: go on to each episode's end, for `watch` alone.

    Raises:
        InputError: `start` leaves too little history, no episode is long enough, or the model refuses one.
    """
    if not 0 < moved < np.inf:
        raise InputError(f"moved is {moved}; give a distance above 0, in the data's units")
    check_choice("up", up, UP_AXES)
    horizon = Horizon(episodes, max(model.history, 2), start, steps, most, whole)  # a velocity takes two
    diverged = {}

    def tally(place: int, name: str, episode: Episode) -> Tally:
        check_not_wrapped(episodes, episode)
        rollout = roll_out(model, episode, start, len(episode) if whole else steps, name, track)
        if rollout.divergence:
            diverged[name] = rollout.divergence
        if watch:
            watch(rollout)
        truth = replace(rollout.truth, positions=rollout.truth.positions[: steps + 1])
        return _tally(replace(rollout, truth=truth), moved, "xyz".index(up[-1]))

    tallies = horizon.score(tally, 0, track)
    return RolloutScore(start, steps, moved, horizon.dt, tallies, diverged, horizon.too_short)


def particle_groups(truth: Episode, moved: float) -> dict[str, np.ndarray]:
    """(N,) masks of the free particles, and of those among them that move or stay after the first frame."""
    free = truth.kinds == FREE
    reach = np.linalg.norm(truth.positions - truth.positions[0], axis=2).max(axis=0)
    return {"free": free, "moved": free & (reach >= moved), "still": free & (reach <= STILL_SHARE * moved)}


def _tally(rollout: Rollout, moved: float, up: int) -> Tally:
    groups = particle_groups(rollout.truth, moved)
    free = groups["free"]
    truth = rollout.truth.positions[:, free].astype(np.float64)
    driven = rollout.truth.positions[:, rollout.truth.kinds == DRIVEN].astype(np.float64)
    velocity = rollout.velocity[free]
    members = [groups[group][free] for group in MEASURES.values()]
    sums = np.full((len(METHODS), len(MEASURES), len(truth) - 1), np.inf)
    rules = touch_rule(truth[0], driven, CONTACT_SHARE * moved, up), interpolation(truth[0], driven)
    for step, ruled in enumerate(zip(*rules, strict=True), 1):
        tree = _tree(truth[step])
        predicted = None if rollout.prediction is None else rollout.prediction[step, free].astype(np.float64)
        for method, guess in enumerate((predicted, truth[0], truth[0] + step * velocity, *ruled)):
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
