"""What `pcloud eval rollout` does with a dynamics model."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from pcloud.cli.terminal import note, some, track
from pcloud.errors import InputError, check_choice
from pcloud.evaluation.rollout import Rollout
from pcloud.evaluation.rollout_scoring import particle_groups, score_rollouts
from pcloud.geometry import UP_AXES
from pcloud.inference import Simulator
from pcloud.io.episodes import Episodes, open_episodes
from pcloud.io.paths import expanded
from pcloud.report.animation import draw_animation
from pcloud.report.horizon import draw_horizon
from pcloud.report.paraview import remove_frames, write_frames


def rollout_score(model: Simulator, options: Namespace, stem: Path) -> dict[str, Any]:
    """The figures for one split. Curves, and one episode's animation and frames, are left beside `stem`."""
    if options.root is None:
        raise InputError("pass --data.root, a folder or file of episodes; pcloud simulate records some")
    check_choice("--data.up", options.up, UP_AXES)
    episodes = open_episodes(options.root, options.split)
    start, steps = _horizon(model, episodes, options)
    if options.show is not None:
        _check_shown(episodes, options, start + steps + 1)
    shown: list[Rollout] = []

    def moves(rollout: Rollout) -> bool:
        return bool(particle_groups(rollout.truth, options.moved)["moved"].any())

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
        moved=options.moved,
        most=options.episodes,
        watch=watch,
        track=track,
    )
    curves, animation, frames = Path(f"{stem}-curves.png"), Path(f"{stem}.gif"), Path(f"{stem}-frames")
    draw_horizon(result, curves)
    files = {"curves": str(curves)}
    if shown and (prediction := shown[0].prediction) is not None:
        draw_animation(shown[0].truth, prediction, start, animation, up=options.up)
        write_frames(shown[0].truth, prediction, start, frames)
        files |= {"animation": str(animation), "frames": str(frames)}
    else:  # an earlier run's would pass for this one's
        animation.unlink(missing_ok=True)
        remove_frames(frames)
    split = options.split if expanded(options.root).is_dir() else episodes.path.name
    facts = {"dataset": episodes.path.resolve().parent.name, "split": split}
    return {**facts, **result.summary(), "shown": shown[0].name if shown else None, "files": files}


def _horizon(model: Simulator, episodes: Episodes, options: Namespace) -> tuple[int, int]:
    """As asked, or else as in the model's validation: from its start at the earliest, its steps at most."""
    trained = model.training.get("config", {}).get("data", {})
    start = max(trained.get("start", 0), model.history - 1) if options.start is None else options.start
    if options.steps:
        return start, options.steps
    left = max(shape[0] for shape in episodes.shapes) - 1 - start
    steps = trained.get("horizon", left)
    if 0 < left < steps:
        note(f"Taking {left} steps and not the model's {steps}: no episode has more after frame {start}")
    return start, max(min(steps, left), 1)


def _check_shown(episodes: Episodes, options: Namespace, frames: int) -> None:
    scored = [name for name, shape in zip(episodes.names, episodes.shapes, strict=True) if shape[0] >= frames]
    if scored and options.show not in scored[: options.episodes]:
        raise InputError(
            f"{episodes.path}: episode {options.show} is not among those to be scored; "
            f"give --show one of {some(scored[: options.episodes])}"
        )
