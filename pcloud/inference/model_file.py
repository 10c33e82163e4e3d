"""The model file: safetensors weights, with all else that prediction needs as JSON metadata."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from pcloud.errors import InputError
from pcloud.geometry import GeometrySettings
from pcloud.io.atomic import replacing
from pcloud.models import PctClassifier, PctSettings

FORMAT = 1
ARCHITECTURE = "pct-classifier"


@dataclass
class ModelFile:
    """A trained network, its class names by id, and how it was trained."""

    network: PctClassifier
    names: dict[int, str]
    training: dict[str, Any]

    def save(self, path: Path) -> None:
        """Write the file, with weights in half precision wherever they fit."""
        description = {
            "format": FORMAT,
            "architecture": ARCHITECTURE,
            "network": asdict(self.network.settings),
            "geometry": asdict(self.network.geometry),
            "classes": list(self.names.items()),
            "training": self.training,
        }
        tensors = {name: _compact(name, tensor) for name, tensor in self.network.state_dict().items()}
        with replacing(path) as temporary:
            temporary.write_bytes(save(tensors, {"pcloud": json.dumps(description)}))

    @classmethod
    def open(cls, path: Path) -> "ModelFile":
        """Read a file. It holds names and numbers only: nothing in it is imported or run.

        Raises:
            InputError: the file is damaged, is not a pcloud model, or needs a newer pcloud.
        """
        try:
            with safe_open(path, "pt") as file:
                description = json.loads((file.metadata() or {})["pcloud"])
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            newer = description["format"] > FORMAT or description["architecture"] != ARCHITECTURE
            if not newer:
                return cls._build(description, tensors)
        except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{path} is not a whole pcloud model file ({type(error).__name__}: {error}); "
                "use the model.safetensors of a run folder"
            ) from error
        raise InputError(
            f"{path} holds a {description['architecture']} in format {description['format']}, but this "
            f"pcloud reads a {ARCHITECTURE} in format {FORMAT}; upgrade pcloud"
        )

    @classmethod
    def _build(cls, description: dict[str, Any], tensors: dict[str, torch.Tensor]) -> "ModelFile":
        names = {int(label): str(name) for label, name in description["classes"]}
        settings = PctSettings(**description["network"]), GeometrySettings(**description["geometry"])
        with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random stream
            network = PctClassifier(*settings, len(names))
        network.load_state_dict(tensors)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("a weight is not finite")
        return cls(network.eval(), names, description["training"])


def _compact(name: str, tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().cpu().contiguous()
    # Running variances span too many orders of magnitude for float16.
    fits = tensor.is_floating_point() and "running_" not in name and tensor.half().isfinite().all()
    return tensor.half() if fits else tensor
