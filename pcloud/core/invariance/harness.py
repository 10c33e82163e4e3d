"""Measure how much any function of a cloud changes when the cloud is moved, shuffled or disturbed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pcloud.cloud import PointCloud
from pcloud.core.invariance.observation import as_observation, compare
from pcloud.core.invariance.transforms import EXACT, TRANSFORMS
from pcloud.errors import InputError, check_choice, check_count
from pcloud.geometry.meshes import sample_surface
from pcloud.progress import Track, silent

MESH_SAMPLES = 1024
STAGES = ("graph", "encoding", "output")
# Rigid motions and shuffles, then the two that are only reported. "scale" is there to be asked for.
DEFAULT_TRANSFORMS = tuple(name for name in TRANSFORMS if name != "scale")


@dataclass(frozen=True)
class Invariance:
    """The outcome of `check_invariance`.

    A trial's change is the largest absolute difference of any entry: edge weight, coordinate or
    score. It is infinite if an entry is not finite or the shapes differ.

    Attributes:
        changes: by transform and stage, one change per trial.
        agreement: by transform, the share of labels kept, over all trials.
        failures: one sentence for each limit that was passed.
    """

    changes: dict[str, dict[str, np.ndarray]]
    agreement: dict[str, float]
    failures: list[str]

    @property
    def passed(self) -> bool:
        """Whether every judged transform stayed within the limits."""
        return not self.failures

    def summary(self) -> dict[str, Any]:
        """The figures as plain values for JSON, with None for a change that is not finite."""
        transforms = {
            name: {
                "judged": name in EXACT,
                "label_agreement": self.agreement.get(name),
                **{stage: _spread(values) for stage, values in stages.items()},
            }
            for name, stages in self.changes.items()
        }
        return {"passed": self.passed, "failures": self.failures, "transforms": transforms}


def check_invariance(
    function: Callable[[np.ndarray], Any],
    clouds: Any,
    *,
    transforms: Sequence[str] = DEFAULT_TRANSFORMS,
    trials: int = 1,
    tolerance: float = 1e-3,
    outliers: float = 0.05,
    agreement: float = 0.998,
    seed: int = 0,
    track: Track = silent,
) -> Invariance:
    """Compare `function` on each cloud with `function` on changed copies of it.

    Args:
        function: takes (N, 3) NumPy points and returns an `Observation`, a model's prediction, a
            `Graph`, a `Spectrum`, or an array for the whole cloud. The largest entry of a vector
            counts as its label, unless a change within the tolerance could put another ahead. For
            an array with a row per point, return `Observation(array, per_point=True)`.
        clouds: one (N, 3) array or `PointCloud`, or a sequence of them. Rows that are not finite are
            left out, and a mesh's surface is sampled. Copies of a float32 cloud are rounded to float32.
        transforms: names from `pcloud.core.invariance.transforms.TRANSFORMS`.
        trials: copies of each cloud under each transform.
        tolerance: the change of graph, encoding or output that counts as none.
        outliers: the share of trials that may pass the tolerance. Rounding now and then decides a
            near-tie the other way; 0 allows no such trial.
        agreement: the least share of labels that must be kept.
        seed: for the random changes.
        track: reports progress.
    """
    check_count("trials", trials)
    check_count("seed", seed, least=0)
    if not (tolerance >= 0 and 0 <= outliers < 1 and 0 <= agreement <= 1):
        raise InputError("tolerance must not be negative, and outliers and agreement are shares below 1")
    for name in transforms:
        check_choice("transform", name, TRANSFORMS)
    if isinstance(clouds, PointCloud) or getattr(clouds, "ndim", None) == 2:
        clouds = [clouds]
    if len(clouds) == 0 or not set(transforms) & set(EXACT):
        raise InputError(f"there is nothing to check: give at least one cloud and one of {', '.join(EXACT)}")

    measured: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in transforms}
    for item in track(range(len(clouds)), "Invariance"):
        points, dtype = _finite_points(clouds[item])
        before = as_observation(function(points.astype(dtype)), margin=2 * tolerance)
        for name in transforms:
            random = np.random.default_rng([seed, item, list(TRANSFORMS).index(name)])
            for _ in range(trials):
                changed, rows = TRANSFORMS[name](points, random)
                after = as_observation(function(changed.astype(dtype)))
                for part, value in compare(before, after, rows, len(points)).items():
                    measured[name][part].append(value)

    kept = {name: float(np.mean(parts["label"])) for name, parts in measured.items() if "label" in parts}
    changes = {
        name: {stage: np.array(parts[stage]) for stage in STAGES if stage in parts}
        for name, parts in measured.items()
    }
    failures = []
    for name in filter(EXACT.__contains__, transforms):
        if kept.get(name, 1) < agreement:
            failures.append(f"{name}: only {kept[name]:.1%} of the labels were kept")
        for stage, values in changes[name].items():
            share = np.mean(values > tolerance)
            if np.isinf(values).any():
                failures.append(f"{name}: the {stage} changed shape or was not finite")
            elif share > outliers:
                failures.append(f"{name}: the {stage} changed by over {tolerance:g} in {share:.1%} of trials")
    return Invariance(changes, kept, failures)


def _finite_points(cloud: Any) -> tuple[np.ndarray, type]:
    single = getattr(cloud, "dtype", None) in (np.float32, torch.float32)
    cloud = cloud if isinstance(cloud, PointCloud) else PointCloud(cloud)
    if not cloud.finite.any():
        raise InputError("a cloud has no point with finite coordinates")
    samples = sample_surface(cloud, MESH_SAMPLES)
    return cloud.points[cloud.finite] if samples is None else samples, np.float32 if single else np.float64


def _spread(changes: np.ndarray) -> dict[str, float | None]:
    figures = {"median": np.median(changes), "largest": changes.max()}
    return {name: float(value) if np.isfinite(value) else None for name, value in figures.items()}
