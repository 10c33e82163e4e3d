"""Paths as users type them."""

import os
from pathlib import Path

BAGS = (".bag", ".mcap", ".db3")


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` spelled out. `Path.expanduser` raises on a name such as ~old.ply."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_bag(path: Path) -> bool:
    """Whether it is named like a bag's file, or is a ROS 2 bag's folder."""
    if not path.is_dir():
        return path.suffix.lower() in BAGS
    return (path / "metadata.yaml").is_file() and any(any(path.glob(f"*{suffix}*")) for suffix in BAGS[1:])
