"""Runs and models of pcloud 0.1, which had no terrain augmentation and whose default `data.scale` was 1."""

from collections.abc import Mapping
from typing import Any


def is_former(data: Mapping[str, Any]) -> bool:
    """Whether a stored `data` config is of that release."""
    return "partial" not in data
