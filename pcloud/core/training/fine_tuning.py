"""Start a new model from a trained one."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from pcloud.core.family import find_architecture
from pcloud.core.model_file import ModelFile
from pcloud.errors import InputError

DIFFERS = "leave out the model.network and data.geometry keys that change its size"


class FineTuning:
    """What `--init` does. As it stands, it suits a family whose new network equals the trained one."""

    def __init__(self, trained: ModelFile) -> None:
        self.trained = trained

    def config(self, root: str | None) -> str:
        """The config for a run that names neither one nor a dataset, and whose data lies at `root`."""
        return find_architecture(self.trained.network.architecture).config

    def defaults(self) -> dict[str, Any]:
        """The settings that the trained model brings, and that a config may replace."""
        return {}

    def settings(self) -> dict[str, Any]:
        """Those that replace a config's, so that only the command line can overrule them."""
        return {
            "model.network": asdict(self.trained.network.settings),
            "data.geometry": asdict(self.trained.network.geometry),
        }

    def complete(self, config: Any) -> None:
        """Fill in what the parsed config and the command line have both left open."""

    def transfer(self, new: ModelFile, config: Any) -> list[str]:
        """Copy the weights that the two share, and return what the user should know of the rest.

        Raises:
            InputError: the networks differ in size.
        """
        try:
            new.network.load_state_dict(self.trained.network.state_dict())
        except RuntimeError as error:
            raise InputError(f"the network differs from that of --init; {DIFFERS}") from error
        return []


@torch.no_grad()
def copy_weights(
    old: Mapping[str, Tensor], new: Mapping[str, Tensor], rows: Mapping[str, tuple[list[str], list[str]]]
) -> None:
    """Fill each tensor of the state dictionary `new` from the same one of `old`.

    Args:
        rows: for each layer whose rows stand for classes, their old and their new names. A row is copied
            only from one of the same name.
    """
    for name, tensor in new.items():
        layer = name.rpartition(".")[0] or name
        first = 1 if layer in rows else 0
        if name not in old or old[name].shape[first:] != tensor.shape[first:]:
            raise InputError(f"the network differs in {layer} from that of --init; {DIFFERS}")
        if layer not in rows:
            tensor.copy_(old[name])
            continue
        before, now = rows[layer]
        for row, label in enumerate(now):
            if label in before:
                tensor[row] = old[name][before.index(label)]
