"""SSIM and PSNR against horizon, for a visual model and its baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcloud.dynamics.scoring import Horizon
from pcloud.errors import InputError
from pcloud.io.rgbd import Video, Videos
from pcloud.progress import Track, silent
from pcloud.video.scoring.changes import changed_pixels
from pcloud.video.scoring.other_actions import borrow_motion
from pcloud.video.scoring.rollout import Forecast, VideoRollout, VisualDynamics, forecast
from pcloud.video.scoring.similarity import REACH, inside, psnr, squared_error, ssim_map

METHODS = ("model", "frozen", "robot_only", "other_actions", "flat")
MEASURES = ("ssim", "psnr", "changed_ssim", "changed_psnr")
STEPS = 10


def key(measure: str, method: str) -> str:
    """A figure's name in a summary, such as `ssim` or `ssim_frozen`."""
    return measure if method == "model" else f"{measure}_{method}"


@dataclass(frozen=True)
class PixelTally:
    """SSIM and squared errors, summed over the pixels of one video or of many."""

    pixels: np.ndarray  # (measures, steps)
    sums: np.ndarray  # (methods, measures, steps); NaN for a method that diverged or was not run

    def __add__(self, other: "PixelTally") -> "PixelTally":
        return PixelTally(self.pixels + other.pixels, self.sums + other.sums)

    def curve(self, measure: str, method: str = "model") -> np.ndarray:
        """(steps,) figures. NaN at a step without such pixels, and throughout if the method has no images."""
        row = MEASURES.index(measure)
        means = self.sums[METHODS.index(method), row] / np.where(self.pixels[row], self.pixels[row], np.nan)
        return psnr(means) if measure.endswith("psnr") else means

    def mean(self, measure: str, method: str = "model") -> float | None:
        """Over the steps that have a figure, if any does."""
        curve = self.curve(measure, method)
        return None if np.isnan(curve).all() else float(np.nanmean(curve))

    def summary(self) -> dict[str, Any]:
        """The means by `key`, and the number of changed pixels at each step."""
        means = {key(measure, way): self.mean(measure, way) for measure in MEASURES for way in METHODS}
        return means | {"changed_pixels": self.pixels[MEASURES.index("changed_psnr")].tolist()}


@dataclass(frozen=True)
class VideoScore:
    """Every pixel of every camera and video counts once."""

    start: int
    steps: int
    dt: float | None
    per_episode: dict[str, PixelTally]
    diverged: dict[str, dict[str, str]]  # by method and video, where a rollout stopped being finite
    skipped: list[str]  # the methods that were not run
    too_short: list[str]  # the videos that end before the horizon
    without_kinds: list[str]  # those in which the robot was told by its points

    @property
    def total(self) -> PixelTally:
        """All videos together, as in `total.mean("changed_psnr", "frozen")`."""
        first, *others = self.per_episode.values()
        return sum(others, first)

    def summary(self) -> dict[str, Any]:
        """What JSON can hold."""
        total = self.total
        curves = {key(measure, way): total.curve(measure, way) for measure in MEASURES for way in METHODS}
        return {
            "start": self.start,
            "steps": self.steps,
            "dt": self.dt,
            "episodes": len(self.per_episode),
            "too_short": self.too_short,
            "without_kinds": self.without_kinds,
            "skipped": self.skipped,
            "diverged": self.diverged.get("model", {}),
            "diverged_baselines": {way: names for way, names in self.diverged.items() if way != "model"},
            **total.summary(),
            "curves": {
                name: [None if np.isnan(value) else value for value in curve.tolist()]
                for name, curve in curves.items()
            },
            "per_episode": {name: tally.summary() for name, tally in self.per_episode.items()},
        }


def score_videos(
    model: VisualDynamics,
    videos: Videos | Sequence[Video],
    *,
    start: int,
    steps: int = STEPS,
    most: int | None = None,
    watch: Callable[[VideoRollout], object] | None = None,
    track: Track = silent,
) -> VideoScore:
    """Roll out each video in turn. A method that diverges in one has no overall figures.

    Args:
        model: it gets its history up to frame `start`, and the future of the robot and the cameras only.
        videos: from `open_videos`, or in a list. Each lends its robot's motion to the one before it.
        start: the last frame that is given.
        steps: how many frames after it are predicted. Videos that lack some are listed, not scored.
        most: score only the first so many of the videos that are long enough.
        watch: is shown each rollout.

    Raises:
        InputError: `start` leaves too little history, no video is long enough, or the model refuses one.
    """
    horizon = Horizon(videos, model.history, start, steps, most)
    first = start + 1 - model.history
    diverged: dict[str, dict[str, str]] = {}
    without_kinds = []
    skipped = [] if len(horizon.rows) > 1 else ["other_actions"]

    def tally(place: int, name: str, clip: Video) -> PixelTally:
        past = clip[: model.history]
        truth = clip[model.history - 1 :]
        other = None if skipped else horizon.read(place + 1, start).robot
        forecasts = _forecasts(model, past, truth, other, track)
        changed = changed_pixels(truth)
        if clip.kinds is None:
            without_kinds.append(name)
        for method, found in forecasts.items():
            if found.divergence:
                diverged.setdefault(method, {})[name] = found.divergence
        if watch:
            watch(VideoRollout(name, past, truth, changed, forecasts["model"].colors))
        return _tally(truth.colors[1:], changed, forecasts)

    tallies = horizon.score(tally, first, track)
    return VideoScore(start, steps, horizon.dt, tallies, diverged, skipped, horizon.too_short, without_kinds)


def _forecasts(
    model: VisualDynamics, past: Video, truth: Video, other: np.ndarray | None, track: Track
) -> dict[str, Forecast]:
    height, width = truth.depths.shape[2:]
    if min(height, width) <= 2 * REACH:
        raise InputError(f"its images are {width} x {height}, and SSIM needs {2 * REACH + 1} pixels each way")
    script = truth.robot[1:]
    cameras = (truth.poses[1:], truth.intrinsics)
    flat = truth.colors[0].mean(axis=(1, 2), keepdims=True).round().astype(truth.colors.dtype)
    found = {
        "model": forecast(model, past, script, *cameras, track=track),
        "frozen": Forecast(np.broadcast_to(truth.colors[0], truth.colors[1:].shape)),
        "robot_only": forecast(model, past, script, *cameras, still=True, track=track),
        "flat": Forecast(np.broadcast_to(flat, truth.colors[1:].shape)),
    }
    if other is not None:
        borrowed = borrow_motion(truth.robot, other)
        found["other_actions"] = forecast(model, past, borrowed, *cameras, track=track)
    return found


def _tally(truth: np.ndarray, changed: np.ndarray, forecasts: dict[str, Forecast]) -> PixelTally:
    def totals(similar: np.ndarray, errors: np.ndarray, mask: np.ndarray) -> list[float]:
        return [part.sum() for part in (inside(similar), errors, similar[mask], errors[mask])]

    sums = np.full((len(METHODS), len(MEASURES), len(truth)), np.nan)
    for method, (colors, _) in forecasts.items():
        for step, guess in enumerate([] if colors is None else colors):
            maps = ssim_map(guess, truth[step]), squared_error(guess, truth[step])
            sums[METHODS.index(method), :, step] = totals(*maps, changed[step])
    ones = np.ones(changed.shape[1:], int)
    return PixelTally(np.transpose([totals(ones, ones, mask) for mask in changed]), sums)
