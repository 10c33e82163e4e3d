"""What `pcloud eval rollout` does with a model of particles."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from pcloud.core import Predictor, Source, Summary, note, some, track
from pcloud.core.commands.scoring import dataset_to_score
from pcloud.dynamics import DynamicsModel, Rollout
from pcloud.dynamics.model.rigid import RigidBodies
from pcloud.dynamics.poses import PoseScore
from pcloud.dynamics.report.animation import draw_animation
from pcloud.dynamics.report.horizon import draw_horizon
from pcloud.dynamics.report.paraview import remove_frames, write_frames
from pcloud.dynamics.scoring import MOVED, particle_groups, score_rollouts
from pcloud.errors import InputError, check_choice
from pcloud.geometry import UP_AXES
from pcloud.io.paths import expanded


def rollout(model: DynamicsModel, options: Namespace, stem: Path) -> Summary:
    """The figures for one split. Curves, and one episode's animation and frames, are left beside `stem`."""
    up = "z" if options.up is None else options.up
    check_choice("--data.up", up, UP_AXES)
    moved = options.moved or MOVED
    facts, episodes = open_split(model, options, "episodes")
    start, steps = choose_horizon(model, episodes, options)
    shown: list[Rollout] = []
    poses = PoseScore()
    whole = isinstance(model.network, RigidBodies) and not options.steps

    def moves(found: Rollout) -> bool:
        return bool(particle_groups(found.truth, moved)["moved"].any())

    def watch(found: Rollout) -> None:
        """Keep the first in which something moves. Choosing by error would flatter the model."""
        poses.add(found.truth, found.prediction)
        wanted = not found.divergence and options.show in (None, found.name)
        if wanted and (not shown or (not moves(shown[0]) and moves(found))):
            shown[:] = [found]

    result = score_rollouts(
        model,
        episodes,
        start=start,
        steps=steps,
        moved=moved,
        most=options.episodes,
        watch=watch,
        track=track,
        up=up,
        whole=whole,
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
    facts |= poses.summary() | {"poses_to_the_end": whole} if poses.summary() else {}
    return {**facts, **result.summary(), "shown": shown[0].name if shown else None, "files": files}


def open_split(model: Predictor, options: Namespace, default: str) -> tuple[Summary, Any]:
    """What to call the dataset and the split that the options ask for, and its episodes or videos."""
    found = Source(dataset_to_score(model, options, default), options.root).open(options.split, track)
    root = expanded(options.root or found.path)
    if root.is_dir() and root.samefile(found.path):
        return {"dataset": root.resolve().name, "split": "all"}, found
    split = options.split if root.is_dir() else found.path.name
    return {"dataset": found.path.resolve().parent.name, "split": split}, found


def choose_horizon(model: Any, data: Any, options: Namespace, usual: int | None = None) -> tuple[int, int]:
    """Start and steps as asked, or else as in the model's validation: from its start, its steps at most.

    A model that names no horizon takes the `usual` steps, or all that there are.

    Raises:
        InputError: the episode to show would not be scored.
    """
    trained = model.data_config
    if (start := options.start) is None:
        start = max(min(trained.get("start", 0), max(data.lengths) - 2), model.history - 1)
        if start < trained.get("start", 0):
            note(
                f"Starting from frame {start} and not the model's {trained['start']}: the episodes are short"
            )
    if not (steps := options.steps):
        left = max(data.lengths) - 1 - start
        steps = trained.get("horizon", usual or left)
        if 0 < left < steps:
            note(f"Taking {left} steps and not the model's {steps}: no episode has more after frame {start}")
        steps = max(min(steps, left), 1)
    scored = [name for name, length in zip(data.names, data.lengths, strict=True) if length > start + steps]
    if scored and options.show not in (None, *scored[: options.episodes]):
        raise InputError(
            f"{data.path}: episode {options.show} is not among those to be scored; "
            f"give --show one of {some(scored[: options.episodes])}"
        )
    return start, steps
