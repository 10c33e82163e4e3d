"""What `pcloud eval rollout` does with a visual model."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pcloud.core.terminal import track
from pcloud.dynamics.commands.evaluate import choose_horizon, set_up, source
from pcloud.dynamics.report.horizon import draw_video_horizon
from pcloud.errors import InputError
from pcloud.io.rgbd import open_videos
from pcloud.video.report.animation import draw_comparison, draw_new_view
from pcloud.video.scoring.images import STEPS, score_videos
from pcloud.video.scoring.rollout import VideoRollout, VisualDynamics, forecast
from pcloud.video.scoring.viewpoints import orbit

if TYPE_CHECKING:
    from pcloud.video.predictor import VisualSimulator


def video_score(model: VisualSimulator, options: Namespace, stem: Path) -> dict[str, Any]:
    """The figures for one split. Curves, and two animations of one video, are left beside `stem`."""
    for flag, given in {"--moved": options.moved, "--data.up": options.up}.items():
        if given is not None:
            raise InputError(f"{flag} is for models of particles, and {options.model} predicts images")
    if options.root is None:
        raise InputError("pass --data.root, a folder of videos; pcloud simulate --cameras 2 records some")
    model.geometry = replace(model.geometry, **set_up(options))
    videos = open_videos(options.root, options.split, track=track)
    start, steps = choose_horizon(model, videos, videos.lengths, options, STEPS)
    shown: list[VideoRollout] = []

    def watch(rollout: VideoRollout) -> None:
        """Keep the one in which most truly changes. Choosing by error would flatter the model."""
        wanted = rollout.prediction is not None and options.show in (None, rollout.name)
        if wanted and (not shown or rollout.changed.sum() > shown[0].changed.sum()):
            shown[:] = [rollout]

    result = score_videos(
        model, videos, start=start, steps=steps, most=options.episodes, watch=watch, track=track
    )
    curves, animation, view = Path(f"{stem}-curves.png"), Path(f"{stem}.gif"), Path(f"{stem}-view.gif")
    draw_video_horizon(result, curves)
    for path in (animation, view):  # an earlier run's would pass for this one's
        path.unlink(missing_ok=True)
    if shown and (prediction := shown[0].prediction) is not None:
        draw_comparison(shown[0], prediction, animation)
        if (colors := _new_view(model, shown[0])) is not None:
            draw_new_view(colors, shown[0].truth.dt, view)
    paths = {"curves": curves, "animation": animation, "viewpoint": view}
    files = {name: str(path) for name, path in paths.items() if path.exists()}
    name = shown[0].name if shown else None
    return {**source(videos.path, options), **result.summary(), "shown": name, "files": files}


def _new_view(model: VisualDynamics, rollout: VideoRollout) -> np.ndarray | None:
    """(T, 2, H, W, 3): the prediction along an orbit, and from its end."""
    if not rollout.past.depths[-1].any():
        return None
    script = rollout.truth.robot[1:]
    path, lens = orbit(rollout.past, len(script))
    poses = np.stack(np.broadcast_arrays(path, path[-1]), axis=1)
    return forecast(model, rollout.past, script, poses, np.stack([lens, lens]), track=track).colors
