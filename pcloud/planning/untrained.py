"""The baseline that shows what planning owes to learning."""

from typing import Any

import torch

from pcloud.core.model_file import ModelFile


def untrained(model: Any, seed: int = 0) -> Any:
    """A model with the same architecture and statistics, and the weights that training starts from."""
    network = model.network
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = type(network)(network.settings, network.geometry, network.motion)
    return type(model)(ModelFile(network, {}, {}), model.device)
