"""What `pcloud eval rollout` does with a model of particles."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcloud.core.terminal import note, some, track
from pcloud.dynamics.report.animation import draw_animation
from pcloud.dynamics.report.horizon import draw_horizon
from pcloud.dynamics.report.paraview import remove_frames, write_frames
from pcloud.dynamics.scoring.distances import MOVED, particle_groups, score_rollouts
from pcloud.dynamics.scoring.rollout import Rollout
from pcloud.errors import InputError, check_choice
from pcloud.geometry import UP_AXES
from pcloud.io.episodes import Episodes, open_episodes
from pcloud.io.paths import expanded

if TYPE_CHECKING:
    from pcloud.dynamics.predictor import Simulator
    from pcloud.io.rgbd import Videos
    from pcloud.video.predictor import VisualSimulator


def rollout_score(model: Simulator, options: Namespace, stem: Path) -> dict[str, Any]:
    """The figures for one split. Curves, and one episode's animation and frames, are left beside `stem`."""
    if options.root is None:
        raise InputError("pass --data.root, a folder or file of episodes; pcloud simulate records some")
    for name in set_up(options):
        raise InputError(f"--data.geometry.{name} is for visual models, and {options.model} reads particles")
    up, moved = "z" if options.up is None else options.up, options.moved or MOVED
    check_choice("--data.up", up, UP_AXES)
    episodes = open_episodes(options.root, options.split)
    start, steps = choose_horizon(model, episodes, [shape[0] for shape in episodes.shapes], options)
    shown: list[Rollout] = []

    def moves(rollout: Rollout) -> bool:
        return bool(particle_groups(rollout.truth, moved)["moved"].any())

    def watch(rollout: Rollout) -> None:
        """Keep the first in which something moves. Choosing by error would flatter the model."""
        wanted = not rollout.divergence and options.show in (None, rollout.name)
        if wanted and (not shown or (not moves(shown[0]) and moves(rollout))):
            shown[:] = [rollout]

    result = score_rollouts(
        model,
        episodes,
        start=start,
        steps=steps,
        moved=moved,
        most=options.episodes,
        watch=watch,
        track=track,
    )
    curves, animation, frames = Path(f"{stem}-curves.png"), Path(f"{stem}.gif"), Path(f"{stem}-frames")
    draw_horizon(result, curves)
    files = {"curves": str(curves)}
    if shown and (prediction := shown[0].prediction) is not None:
        draw_animation(shown[0].truth, prediction, start, animation, up=up)
        write_frames(shown[0].truth, prediction, start, frames)
        files |= {"animation": str(animation), "frames": str(frames)}
    else:  # an earlier run's would pass for this one's
        animation.unlink(missing_ok=True)
        remove_frames(frames)
    facts = source(episodes.path, options)
    return {**facts, **result.summary(), "shown": shown[0].name if shown else None, "files": files}


def set_up(options: Namespace) -> dict[str, Any]:
    """What the flags say of the table and the cameras."""
    given = {name: getattr(options, name) for name in ("table", "within", "slack")}
    return {name: value for name, value in given.items() if value is not None}


def source(path: Path, options: Namespace) -> dict[str, str]:
    """What to call the dataset and the split that were found at `path`."""
    root = expanded(options.root)
    if root.is_dir() and root.samefile(path):
        return {"dataset": root.resolve().name, "split": "all"}
    split = options.split if root.is_dir() else path.name
    return {"dataset": path.resolve().parent.name, "split": split}


def choose_horizon(
    model: Simulator | VisualSimulator,
    data: Episodes | Videos,
    lengths: list[int],
    options: Namespace,
    usual: int | None = None,
) -> tuple[int, int]:
    """Start and steps as asked, or else as in the model's validation: from its start, its steps at most.

    A model that names no horizon takes the `usual` steps, or all that there are.

    Raises:
        InputError: the episode to show would not be scored.
    """
    trained = model.training.get("config", {}).get("data", {})
    if (start := options.start) is None:
        start = max(min(trained.get("start", 0), max(lengths) - 2), model.history - 1)
        if start < trained.get("start", 0):
            note(
                f"Starting from frame {start} and not the model's {trained['start']}: the episodes are short"
            )
    if not (steps := options.steps):
        left = max(lengths) - 1 - start
        steps = trained.get("horizon", usual or left)
        if 0 < left < steps:
            note(f"Taking {left} steps and not the model's {steps}: no episode has more after frame {start}")
        steps = max(min(steps, left), 1)
    scored = [name for name, length in zip(data.names, lengths, strict=True) if length > start + steps]
    if scored and options.show not in (None, *scored[: options.episodes]):
        raise InputError(
            f"{data.path}: episode {options.show} is not among those to be scored; "
            f"give --show one of {some(scored[: options.episodes])}"
        )
    return start, steps
