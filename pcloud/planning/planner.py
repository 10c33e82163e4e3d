"""Search for actions in batched rollouts of a learned model: freely, or among pushes."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pcloud.cloud import PointCloud, as_array
from pcloud.core.inference import isolated
from pcloud.dynamics.predictor import DynamicsModel
from pcloud.errors import InputError, check_count, check_counts
from pcloud.io.episodes import DRIVEN, FREE, Episode
from pcloud.io.episodes.episode import whole_ids
from pcloud.planning.contacts import BlockedError, Contacts, Pusher, Stroke
from pcloud.planning.costs import Chamfer, Cost, Rollouts, costs_by_frame, costs_of
from pcloud.planning.thinning import one_per_voxel, within_reach

ELITES = 0.2  # the share of a round's candidates that the next one is drawn around
SPREAD = (0.15, 0.8)  # the least and the first deviation of an action, in halves of its range
FINENESS = 0.4  # the default spacing, in the model's voxels
PAUSE = 3  # frames that a push is charged beside its own and its way's, for leaving it and planning again

Script = Callable[[np.ndarray, np.ndarray], ArrayLike]


class Observation(NamedTuple):
    """A scene as `DynamicsModel.rollout` takes it."""

    history: np.ndarray  # (H, N, 3), oldest first
    kinds: np.ndarray  # (N,)
    features: np.ndarray | None = None  # (N, F): what the model reads of each particle
    colors: np.ndarray | None = None  # (N, 3) in 0..1, to tell objects apart by


def translate(driven: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """(B, T, D, 3) scripts in which each of the (B, T, 3) actions shifts all (D, 3) driven particles."""
    return driven + actions.cumsum(1)[:, :, None]


class Planner:
    """Takes observations and returns actions, by trying candidates in a model of dynamics.

    Args:
        model: from `pcloud.load`: a model of tracked particles, or a visual one.
        limits: the lowest and the highest action, each a number or (A,). By default, an action shifts the
            driven particles along each axis by no more than the training data's typical step.
        script: turns the (D, 3) driven particles and (B, T, A) actions into (B, T, D, 3) coming positions.
        contacts: search for where to touch the goal's particles and how to push from there. `plan` then
            returns the way to that place and the push. Without it, the actions themselves are searched.
        horizon: the frames that a plan looks ahead; with `contacts`, those of the longest push.
        stride: how many of them the free search returns, to be taken before it is called again.
        candidates: plans tried in each round. Pushes want 32 or more.
        rounds: each is drawn around the best plans of the last.
        knots: a candidate's noise is drawn at so many frames, and is straight between them.
        spacing: keep one particle of a kind in each voxel of this size; 0 keeps all. By default it is
            0.4 of the model's own voxels, so a model without any gets the density that it is given.
        reach: leave out what stays farther than this from the box around the goal's particles.
        seed: the same seed and observations give the same actions.

    Attributes:
        best_rollout: the last plan and its predicted outcome, as a batch of one.
    """

    def __init__(
        self,
        model: Any,
        limits: tuple[ArrayLike, ArrayLike] | None = None,
        script: Script = translate,
        *,
        contacts: Contacts | None = None,
        horizon: int = 8,
        stride: int = 1,
        candidates: int = 16,
        rounds: int = 2,
        knots: int = 2,
        spacing: float | None = None,
        reach: float = math.inf,
        seed: int = 0,
    ) -> None:
        if not hasattr(model, "dynamics"):
            raise InputError("a planner needs a model of dynamics, such as pcloud.load('tabletop')")
        self.model = model
        self.dynamics: DynamicsModel = model.dynamics
        check_counts("", stride=stride, rounds=rounds, knots=knots)
        check_count("horizon", horizon, least=stride)
        check_count("candidates", candidates, least=3)
        check_count("seed", seed, least=0)
        spacing = FINENESS * self.dynamics.geometry.spacing if spacing is None else spacing
        for name, size in {"spacing": spacing, "reach": reach}.items():
            if not (isinstance(size, Real) and float(size) >= 0):
                raise InputError(f"{name} must be a length of at least 0, not {size!r}")
        self.low, self.high = self._limits(limits, script)
        if contacts is not None and not isinstance(contacts, Contacts):
            raise InputError(f"contacts must be a pcloud.planning.Contacts, not {contacts!r}")
        self._speed = np.minimum(-self.low, self.high)[: 3 if contacts and contacts.lift else 2].min()
        if contacts and (script is not translate or self._speed <= 0):
            raise InputError("a search for contacts takes no script, and needs limits on both sides of 0")
        self.script = script
        self.contacts = contacts
        self.horizon = horizon
        self.stride = stride
        self.candidates = candidates
        self.rounds = rounds
        self.spacing = spacing
        self.reach = reach
        self._seed = seed
        frames = np.linspace(0, knots - 1, horizon)
        self._blend = np.maximum(1 - np.abs(frames[:, None] - np.arange(knots)), 0)
        self.reset()

    def reset(self) -> None:
        """Forget the last plan and restart the random numbers, for a new task."""
        self._random = np.random.default_rng(self._seed)
        self._still = np.zeros((self.horizon, len(self.low))).clip(self.low, self.high)
        self._ahead = self._still
        self.best_rollout: Rollouts | None = None

    @property
    def foreseen(self) -> Rollouts | None:
        """The released name of `best_rollout`."""
        return self.best_rollout

    def observe(self, observation: Any) -> Observation:
        """The particles of `(history, kinds)`, `(history, kinds, colors)`, or a visual model's `Video`."""
        if not isinstance(observation, tuple | list) and hasattr(self.model, "particles"):
            observation = self.model.particles(observation)
        if not isinstance(observation, tuple | list) or not 2 <= len(observation) <= 4:
            raise InputError("an observation is (history, kinds) or (history, kinds, colors)")
        history, kinds, features, colors = Observation(*observation)
        past = Episode(as_array("history", history), as_array("kinds", kinds))
        features = None if features is None else as_array("features", features)
        if past.positions.shape[2] != self.dynamics.dimensions:
            raise InputError(f"history must be (frames, particles, {self.dynamics.dimensions})")
        if features is not None and features.shape[:1] != past.kinds.shape:
            raise InputError(f"features must have a row for each particle, not the shape {features.shape}")
        return Observation(past.positions, past.kinds, features, features if colors is None else colors)

    @isolated()
    def plan(
        self,
        observation: Any,
        goal: ArrayLike | PointCloud | Cost,
        rows: ArrayLike | None = None,
        *,
        instances: ArrayLike | None = None,
        materials: ArrayLike | None = None,
    ) -> np.ndarray:
        """The next actions, to be taken before it is called again.

        The free search gives (stride, A), and the rest of its best plan starts the next call's search. A
        search for contacts gives a whole push and the way to it, or one action of 0 if no push helps.

        Args:
            observation: as `observe` takes or gives it.
            goal: an (M, 3) cloud that the particles should cover, or a function from `Rollouts` to (B,)
                costs. It sees no candidate that diverged, and may rule one out with an infinite cost.
            rows: the free particles that the goal is about, as numbers or a mask; by default all.
            instances: (N,) ids, as for a rollout.
            materials: the same.

        Raises:
            InputError: the arguments do not fit each other or the model, or no candidate stays finite.
        """
        seen = self.observe(observation)
        cost = goal if callable(goal) else self._chamfer(goal)
        chosen = _chosen(seen.kinds, rows)
        ids = {
            name: whole_ids(name, as_array(name, values), len(seen.kinds))
            for name, values in {"instances": instances, "materials": materials}.items()
            if values is not None
        }
        if self.contacts is None:
            return self._search_actions(seen, cost, chosen, ids)
        pusher = Pusher(self.contacts, self._speed, seen.history[-1], seen.kinds, chosen)
        return self._search_pushes(pusher, seen, cost, chosen, ids)

    def _search_pushes(
        self, pusher: Pusher, seen: Observation, cost: Cost, chosen: np.ndarray, ids: dict[str, Any]
    ) -> np.ndarray:
        """The push and length with the most gain for its frames. All is taken to rest before a push."""
        now = seen.history[-1]
        seen = seen._replace(history=np.repeat(now[None], len(seen.history), 0))
        kept = self._thin(
            seen, chosen, np.broadcast_to(now[chosen][0], (1, 1, *now[seen.kinds == DRIVEN].shape))
        )
        still = np.zeros((1, 1, pusher.actions))
        resting = Rollouts(
            still, now[None, None, seen.kinds == DRIVEN], now[None, None, kept], now[kept], kept, chosen[kept]
        )
        before = costs_of(resting, cost)[0]
        if not np.isfinite(before):
            raise InputError("the cost of the scene as it lies must be finite, for a push to gain anything")
        best, self.best_rollout = 0.0, resting
        tried: list[tuple[float, Stroke]] = []
        for _ in range(self.rounds):
            elites = [push for _, push in tried[: math.ceil(ELITES * self.candidates / 2)]]
            pushes = pusher.draw(self.candidates, elites, self._random)
            if not pushes:
                raise BlockedError(
                    "the pusher has no clear way to the goal's particles; lower contacts.clearance, widen "
                    "its bounds, or let it lift"
                )
            steps, paths, allowed = map(
                np.stack, zip(*(pusher.path(push, self.horizon) for push in pushes), strict=True)
            )
            positions = self._roll(seen, kept, paths[:, 1:], ids, paths[:, 0])
            rollouts = resting._replace(actions=steps, scripts=paths[:, 1:], positions=positions)
            allowed &= pusher.has_touched(paths)[:, 1:]  # any other gain is the model's noise
            gains = np.where(allowed, before - costs_by_frame(rollouts, cost), -np.inf)
            frames = np.array([[push.travel] for push in pushes]) + np.arange(self.horizon) + 1 + PAUSE
            values = gains / frames
            tried = sorted([*tried, *zip(values.max(1), pushes, strict=True)], key=lambda pair: -pair[0])
            row, last = np.unravel_index(values.argmax(), values.shape)
            if values[row, last] > best:
                best = values[row, last]
                winner = pushes[row]
                self.best_rollout = rollouts.select(np.array([row])).until(int(last) + 1)
        return np.vstack([pusher.way(winner), self.best_rollout.actions[0]]) if best else still[0]

    def _search_actions(
        self, seen: Observation, cost: Cost, chosen: np.ndarray, ids: dict[str, Any]
    ) -> np.ndarray:
        """The cross-entropy method."""
        now = seen.history[-1]
        mean = self._ahead
        spread = SPREAD[1] * (self.high - self.low) / 2
        known = [self._ahead, self._still]
        kept = None
        tried: list[tuple[float, Rollouts]] = []
        for _ in range(self.rounds):
            actions = np.concatenate([*(plan[None] for plan in known), self._draw(mean, spread, len(known))])
            scripts = self._scripts(now[seen.kinds == DRIVEN], actions)
            known = []
            # All rounds share their particles, so that their costs can be compared.
            kept = self._thin(seen, chosen, scripts) if kept is None else kept
            rollouts = Rollouts(
                actions, scripts, self._roll(seen, kept, scripts, ids), now[kept], kept, chosen[kept]
            )
            tried = sorted(tried + _scored(rollouts, cost), key=lambda pair: pair[0])
            if tried:
                elites = np.concatenate([one.actions for _, one in tried[: math.ceil(ELITES * len(actions))]])
                mean = elites.mean(0)
                spread = np.maximum(elites.std(0), SPREAD[0] * (self.high - self.low) / 2)
        if not tried:
            raise InputError(
                "no candidate plan has a finite rollout and cost; narrow the limits, shorten the horizon, "
                "or check that the scene is in the model's unit"
            )
        # The best plan was itself rolled out. A mean of plans that pass on both sides would hit the object.
        self.best_rollout = tried[0][1]
        best = self.best_rollout.actions[0]
        self._ahead = best[np.minimum(np.arange(self.horizon) + self.stride, self.horizon - 1)]
        return best[: self.stride].copy()

    def _limits(self, limits: Any, script: Script) -> tuple[np.ndarray, np.ndarray]:
        if limits is None and script is not translate:
            raise InputError("a script of your own needs limits: the lowest and the highest action")
        step = self.dynamics.network.motion.speed
        axes = self.dynamics.dimensions
        try:
            low, high = (np.array(bound, float) for bound in ((-step, step) if limits is None else limits))
            low, high, _ = np.broadcast_arrays(low, high, np.zeros(axes if script is translate else 1))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"limits must be (low, high), equally long; without a script, a shift has {axes} numbers"
            ) from error
        if low.ndim != 1 or not (np.isfinite(high - low) & (low <= high)).all():
            raise InputError("limits must be two finite actions, the first nowhere above the second")
        return low, high

    def _chamfer(self, goal: Any) -> Chamfer:
        target = as_array("goal", goal.points if isinstance(goal, PointCloud) else goal)
        axes = self.dynamics.dimensions
        fits = target.shape[1:] == (axes,) and len(target) and target.dtype.kind in "fiu"
        if not (fits and np.isfinite(target).all()):
            raise InputError(
                f"the goal must be a cost function or finite (points, {axes}), not {target.shape}"
            )
        return Chamfer(target[one_per_voxel(target, np.zeros(len(target), int), self.spacing)])

    def _draw(self, mean: np.ndarray, spread: np.ndarray, taken: int) -> np.ndarray:
        """Smooth noise goes somewhere, where white noise would tremble on the spot."""
        noise = self._random.standard_normal((self.candidates - taken, self._blend.shape[1], len(self.low)))
        return (mean + spread * (self._blend @ noise)).clip(self.low, self.high)

    def _scripts(self, driven: np.ndarray, actions: np.ndarray) -> np.ndarray:
        scripts = as_array("script", self.script(driven, actions))
        shape = (*actions.shape[:2], *driven.shape)
        if scripts.shape != shape:
            raise InputError(f"script gave {scripts.shape}, not {shape}: candidates, frames, driven, axes")
        return scripts

    def _thin(self, seen: Observation, chosen: np.ndarray, scripts: np.ndarray) -> np.ndarray:
        now = seen.history[-1]
        rows = np.flatnonzero(within_reach(now, seen.kinds, chosen, scripts, self.reach))
        return rows[one_per_voxel(now[rows], (2 * seen.kinds + chosen)[rows], self.spacing)]

    def _roll(
        self,
        seen: Observation,
        kept: np.ndarray,
        scripts: np.ndarray,
        ids: dict[str, Any],
        starts: np.ndarray | None = None,
    ) -> np.ndarray:
        driven = np.isin(np.flatnonzero(seen.kinds == DRIVEN), kept)
        features = None if seen.features is None else seen.features[kept]
        options = {name: values[kept] for name, values in ids.items()}
        options |= {} if starts is None else {"starts": starts[:, driven]}
        return self.dynamics.rollout(
            seen.history[:, kept],
            seen.kinds[kept],
            scripts[:, :, driven],
            features=features,
            diverged="nan",
            **options,
        )


def _chosen(kinds: np.ndarray, rows: Any) -> np.ndarray:
    if not (kinds == DRIVEN).any():
        raise InputError("no particle is driven, so no action changes anything; give the robot's the kind 2")
    chosen = np.zeros(len(kinds), bool)
    try:
        chosen[kinds == FREE if rows is None else as_array("rows", rows)] = True
    except IndexError as error:
        raise InputError(f"rows must be numbers of the {len(kinds)} particles, or a mask of them") from error
    if not chosen.any() or (kinds[chosen] != FREE).any():
        raise InputError("the goal must be about one free particle or more, and about no others")
    return chosen


def _scored(rollouts: Rollouts, cost: Cost) -> list[tuple[float, Rollouts]]:
    """Each candidate whose rollout and cost are finite, after its cost."""
    costs = costs_of(rollouts, cost)
    return [(costs[row], rollouts.select(np.array([row]))) for row in np.flatnonzero(np.isfinite(costs))]
