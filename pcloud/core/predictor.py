"""What every loaded model has, and the answer of those that label points."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch

from pcloud.core.family import Family, family_of_architecture
from pcloud.core.model_file import ModelFile
from pcloud.core.network import Network
from pcloud.errors import InputError
from pcloud.ops.knn import Backend

SKIPPED = -1


@dataclass(frozen=True)
class Segmentation:
    """A segmenter's answer for one cloud, with a row for each of its rows."""

    labels: np.ndarray  # (N,) the training data's own ids; -1 in the rows that were skipped
    scores: np.ndarray  # (N, C) probabilities, in the order of `names`; zeros in those rows
    names: dict[int, str]
    category: str | None = None  # None if the model has no categories
    inferred: bool = False  # whether the model chose the category
    skipped: int = 0  # how many labels are -1
    set_aside: dict[str, int] = field(default_factory=dict)  # the rows that were no evidence, by reason


class Predictor:
    """A trained network with its preprocessing. Each subclass narrows the types of both.

    Attributes:
        names: the classes or parts, by the training data's own ids.
        up: the axis that `predict` takes to point up, unless told: that of the training data.
        geometry: the preprocessing.
        training: the run's config and figures.
        categories: each category's part ids, if the model has categories.
    """

    def __init__(self, file: ModelFile, device: torch.device, backend: Backend | None = None) -> None:
        self.network: Network = file.network.to(device).eval()
        self.geometry = replace(file.network.geometry)
        if backend and hasattr(self.geometry, "backend"):
            self.geometry = replace(self.geometry, backend=backend)
        self.names = file.names
        self.up = file.up
        self.training = file.training
        self.device = device
        self.categories: dict[str, list[int]] = getattr(self.network, "categories", {})

    @property
    def family(self) -> Family:
        """What the commands do with it."""
        return family_of_architecture(self.network.architecture)

    @property
    def data_config(self) -> dict[str, Any]:
        """The `data` section of the config that it was trained with, if its file has one."""
        return self.training.get("config", {}).get("data", {})

    def predict(self, *arguments: Any, **options: Any) -> Any:
        """Refuse, unless the model labels something."""
        raise InputError(f"this is a model of {self.family.name}, which labels nothing; call rollout")

    def untrained(self, seed: int = 0) -> Self:
        """The same model with the weights that training starts from. The caller's random stream stays."""
        file = ModelFile(self.network, self.names, up=self.up)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            file.network = self.network.from_description(file.description())
        return type(self)(file, self.device)
