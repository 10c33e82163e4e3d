"""What `pcloud eval rollout` does with a visual model."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcloud.core import Summary, track
from pcloud.dynamics.commands.evaluate import choose_horizon, open_split
from pcloud.video.predictor import VisualDynamicsModel
from pcloud.video.report.pictures import draw_comparison, draw_new_view, draw_video_horizon
from pcloud.video.scoring.images import STEPS, score_videos
from pcloud.video.scoring.rollout import VideoRollout, VisualDynamics, forecast
from pcloud.video.scoring.viewpoints import orbit


def rollout(model: VisualDynamicsModel, options: Namespace, stem: Path) -> Summary:
    """The figures for one split. Curves, and two animations of one video, are left beside `stem`."""
    set_up = {name: getattr(options, name) for name in ("table", "within", "slack")}
    model.geometry = replace(
        model.geometry, **{name: value for name, value in set_up.items() if value is not None}
    )
    facts, videos = open_split(model, options, "videos")
    start, steps = choose_horizon(model, videos, options, STEPS)
    shown: list[VideoRollout] = []

    def watch(found: VideoRollout) -> None:
        """Keep the one in which most truly changes. Choosing by error would flatter the model."""
        wanted = found.prediction is not None and options.show in (None, found.name)
        if wanted and (not shown or found.changed.sum() > shown[0].changed.sum()):
            shown[:] = [found]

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
    return {**facts, **result.summary(), "shown": name, "files": files}


def _new_view(model: VisualDynamics, found: VideoRollout) -> np.ndarray | None:
    """(T, 2, H, W, 3): the prediction along an orbit, and from its end."""
    if not found.past.depths[-1].any():
        return None
    script = found.truth.robot[1:]
    path, lens = orbit(found.past, len(script))
    poses = np.stack(np.broadcast_arrays(path, path[-1]), axis=1)
    return forecast(model, found.past, script, poses, np.stack([lens, lens]), track=track).colors
