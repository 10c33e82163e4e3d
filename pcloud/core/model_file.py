"""The model file: safetensors weights, with all else that prediction needs as JSON metadata."""

import json
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.utils.hooks import RemovableHandle

from pcloud.core.family import find_architecture
from pcloud.core.network import Description, Network
from pcloud.errors import InputError, UnregisteredError
from pcloud.io.atomic import replacing
from pcloud.registry import resolve

FORMAT = 1
# What building a network from a damaged description raises.
UNFIT = (LookupError, AttributeError, TypeError, ValueError, ArithmeticError, RuntimeError)


@dataclass
class ModelFile:
    """A trained network, its class names by id, and how it was trained."""

    network: Network
    names: dict[int, str] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    up: str = "z"  # the axis that pointed up in the training data, which prediction assumes

    def description(self) -> Description:
        """All but the weights."""
        return {
            "format": FORMAT,
            "architecture": self.network.architecture,
            "network": asdict(self.network.settings),
            "geometry": asdict(self.network.geometry),
            "classes": list(self.names.items()),
            "up": self.up,
            "training": self.training,
            **self.network.extras(),
        }

    def save(self, path: Path) -> None:
        """Write the file, with weights in half precision wherever they fit."""
        tensors = {name: _compact(name, tensor) for name, tensor in self.network.state_dict().items()}
        with replacing(path) as temporary:
            temporary.write_bytes(save(tensors, {"pcloud": json.dumps(self.description())}))

    @classmethod
    def open(cls, path: Path) -> "ModelFile":
        """Read a file. It holds names and numbers only: it can choose among registered code, and brings none.

        Raises:
            InputError: the file is damaged, is not a pcloud model, or needs a newer pcloud or a plugin.
        """
        try:
            with safe_open(path, "pt") as file:
                description = json.loads((file.metadata() or {})["pcloud"])
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if description["format"] <= FORMAT:
                return cls._build(description, tensors)
        except UnregisteredError as error:
            raise InputError(
                f"{path} needs code that is not installed ({error}); upgrade pcloud, or install the plugin "
                "that it was trained with"
            ) from error
        except (SafetensorError, OSError, *UNFIT) as error:
            raise InputError(
                f"{path} is not a whole pcloud model file ({type(error).__name__}: {error}); "
                "use the model.safetensors of a run folder"
            ) from error
        raise InputError(
            f"{path} holds a model in format {description['format']}, but this pcloud reads format {FORMAT}; "
            "upgrade pcloud"
        )

    @classmethod
    def _build(cls, description: Description, tensors: dict[str, torch.Tensor]) -> "ModelFile":
        names = {int(label): str(name) for label, name in description["classes"]}
        kind = resolve(find_architecture(description["architecture"]).network)
        # Loading must not move the caller's random stream.
        with torch.random.fork_rng(devices=[]), _at_most(sum(map(torch.numel, tensors.values()))):
            network = kind.from_description(description)
        network.load_state_dict(tensors)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("a weight is not finite")
        return cls(network.eval(), names, description["training"], description.get("up", "z"))


def _at_most(weights: int) -> RemovableHandle:
    """A context that stops a network as it outgrows its file, before a false size fills the memory."""
    loader = threading.get_ident()

    def count(_module: torch.nn.Module, _name: str, parameter: torch.Tensor) -> None:
        nonlocal weights
        if threading.get_ident() == loader and (weights := weights - parameter.numel()) < 0:
            raise ValueError("it describes more weights than it holds")

    return register_module_parameter_registration_hook(count)


def _compact(name: str, tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().cpu().contiguous()
    # Running variances span too many orders of magnitude for float16.
    fits = tensor.is_floating_point() and "running_" not in name and tensor.half().isfinite().all()
    return tensor.half() if fits else tensor
