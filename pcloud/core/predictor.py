"""What every loaded model has."""

from dataclasses import replace
from typing import Any

import torch

from pcloud.core.model_file import ModelFile


class Predictor:
    """A trained network with its preprocessing.

    Attributes:
        names: the classes or parts, by the training data's own ids.
        up: the axis that `predict` takes to point up, unless told: that of the training data.
        geometry: the preprocessing.
        training: the run's config and figures.
    """

    def __init__(self, file: ModelFile, device: torch.device, backend: Any = None) -> None:
        self.network: Any = file.network.to(device).eval()
        stored: Any = file.network.geometry
        self.geometry: Any = replace(stored, backend=backend or stored.backend)
        self.names, self.up, self.training, self.device = file.names, file.up, file.training, device
        self.categories = file.categories
