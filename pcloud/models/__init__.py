"""Whole networks, which take Geometry."""

from pcloud.models.pct import PctClassifier, PctSettings

__all__ = ["PctClassifier", "PctSettings"]
