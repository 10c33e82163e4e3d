"""What `pcloud info` says of a visual model or a dataset of videos. This file does not import torch."""

from typing import Any

import numpy as np

from pcloud.core import Source, Summary, track
from pcloud.dynamics.commands import describe as particles


def describe_model(model: Any) -> Summary:
    """What a `VisualDynamicsModel` reads."""
    own = {"task": "dynamics", "reads": "RGB-D video", "image_size": model.geometry.size}
    return particles.describe_model(model.dynamics) | own


def describe_dataset(source: Source) -> Summary:
    """The sizes of its splits, and its first frame. Simulated videos come with their particles."""
    splits = {split: source.open(split, track) for split in source.splits() or ["train"]}
    lengths = [length for own in splits.values() for length in own.lengths]
    videos = next(iter(splits.values()))
    frame = videos.read(0, 0, 1)
    cloud = frame.cloud()
    _, cameras, height, width = frame.depths.shape
    first = {"cameras": cameras, "width": width, "height": height, "robot_points": frame.robot.shape[1]}
    first |= {"kinds": frame.kinds is not None, "valid_pixels": len(cloud)}
    if len(cloud):  # a wrong unit or an inverted pose shows in these
        first["median_depth"] = round(float(np.median(frame.depths[frame.depths > 0])), 4)
        points = cloud.points.round(4) + 0.0  # no negative zeros
        first |= {"min": points.min(0).tolist(), "max": points.max(0).tolist()}
    episodes = Source("episodes", source.root)
    simulated = {"name": episodes.name, **particles.describe_dataset(episodes)} if episodes.splits() else {}
    return simulated | {
        "task": "dynamics",
        "videos": {split: len(own) for split, own in splits.items()},
        "frames": {"min": min(lengths), "max": max(lengths)},
        "dt": videos.dt,
        "first_frame": first,
    }
