"""What `pcloud info` says of a model or a dataset of particles. This file does not import torch."""

from typing import Any

import numpy as np

from pcloud.core import Source, Summary
from pcloud.io.episodes import KINDS


def describe_model(model: Any) -> Summary:
    """What a `DynamicsModel` reads."""
    settings = model.network.settings
    layers = ("rigid",) if settings.rigid else ("encoding", "local", "features")
    return {
        **{name: getattr(settings, name) for name in layers},
        **{name: getattr(model, name) for name in ("dimensions", "dt", "history")},
        "spacing": model.geometry.spacing,
        "colors": model.geometry.colors,
    }


def describe_dataset(source: Source) -> Summary:
    """The sizes of its splits, and its first episode."""
    splits = {split: source.open(split) for split in source.splits() or ["train"]}
    frames, particles, axes = np.array([shape for own in splits.values() for shape in own.shapes]).T
    first = next(iter(splits.values()))[0]
    return {
        "task": "dynamics",
        "episodes": {split: len(own) for split, own in splits.items()},
        "frames": {"min": int(frames.min()), "max": int(frames.max())},
        "particles": {"min": int(particles.min()), "max": int(particles.max())},
        "dimensions": int(axes.max()),
        "dt": first.dt,
        "first_episode": {
            **dict(zip(KINDS, np.bincount(first.kinds, minlength=len(KINDS)).tolist(), strict=True)),
            "min": first.positions.min((0, 1)).astype(float).round(6).tolist(),
            "max": first.positions.max((0, 1)).astype(float).round(6).tolist(),
            **{name: getattr(first, name) is not None for name in ("colors", "bodies", "actions")},
        },
    }
