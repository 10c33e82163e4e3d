"""What a model file and the optimiser need of a network."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

from torch import Tensor, nn

Description = dict[str, Any]  # a model file's metadata, as docs/files.md lists it


class Network(nn.Module):
    """A whole network, which can be built again from names and numbers.

    Attributes:
        architecture: its name among its family's architectures.
        settings: a dataclass, which a model file stores as "network".
        geometry: a dataclass that says how its input is made, stored as "geometry".
    """

    architecture: ClassVar[str]
    settings: Any
    geometry: Any

    @classmethod
    def from_description(cls, description: Description) -> Self:
        """An untrained network of the kind that a model file describes."""
        raise NotImplementedError

    def extras(self) -> Description:
        """What else `from_description` needs."""
        return {}

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that neither read raw features nor give the answer. Muon trains these."""
        return []


def linear_weights(*parts: nn.Module) -> list[Tensor]:
    """The matrices of all the linear layers within `parts`."""
    return [layer.weight for part in parts for layer in part.modules() if isinstance(layer, nn.Linear)]


def keep_stored_names(module: nn.Module, stored: Mapping[str, str]) -> None:
    """Let some of a module's layers go by other names in model files and checkpoints."""
    module.register_state_dict_post_hook(partial(_rename, stored))
    module.register_load_state_dict_pre_hook(partial(_rename, {old: new for new, old in stored.items()}))


def _rename(
    names: Mapping[str, str], module: nn.Module, weights: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    for key in [key for key in weights if key.startswith(prefix)]:
        layer, dot, rest = key.removeprefix(prefix).partition(".")
        weights[prefix + names.get(layer, layer) + dot + rest] = weights.pop(key)
