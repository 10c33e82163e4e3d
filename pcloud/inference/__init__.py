"""Model files, the shipped weights, and prediction. Nothing here imports Lightning."""

from pcloud.inference.classifier import Classification, Classifier
from pcloud.inference.loading import load, shipped_names

__all__ = ["Classification", "Classifier", "load", "shipped_names"]
