"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` spelled out. `Path.expanduser` raises on a name such as ~old.ply."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
