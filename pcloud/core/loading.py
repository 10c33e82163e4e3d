"""Find a model by its shipped name or its path."""

import os
from pathlib import Path
from typing import Any

import torch

from pcloud.core.family import find_architecture
from pcloud.core.inference import isolated
from pcloud.core.model_file import ModelFile
from pcloud.core.predictor import Predictor
from pcloud.errors import InputError
from pcloud.io.paths import expanded
from pcloud.registry import resolve

SHIPPED = {path.stem: path for path in Path(__file__).parents[1].glob("*/weights/*.safetensors")}
MODEL_FILE = "model.safetensors"  # its name in a run folder


def shipped_names() -> list[str]:
    """The models that come with the package."""
    return sorted(SHIPPED)


def locate(model: str | os.PathLike[str]) -> Path:
    """The file behind a shipped name, a file's path or a run folder."""
    if isinstance(model, str) and model in SHIPPED:
        return SHIPPED[model]
    path = expanded(model)
    path = path / MODEL_FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(
            f"{path}: no such model; give a model file, a run folder, or one of {', '.join(shipped_names())}"
        )
    return path


@isolated()
def load(
    model: str | os.PathLike[str], *, device: str | torch.device = "cpu", backend: Any = None
) -> Predictor:
    """Load a shipped model by name, a model file, or the model of a run folder.

    Args:
        model: such as "modelnet40" or "runs/demo".
        device: where the network and its rollouts run. An input is prepared on the CPU.
        backend: a neighbour search to use in place of the stored one. Results do not depend on it.

    Raises:
        InputError: there is no such model, its file cannot be read, or there is no such device.
    """
    try:
        device = torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"the device {device} cannot be used: {str(error).splitlines()[0]}") from error
    file = ModelFile.open(locate(model))
    return resolve(find_architecture(file.network.architecture).predictor)(file, device, backend)


def report_folder(path: Path) -> Path:
    """Where the reports on a model file go: into its run folder, or else into reports/NAME."""
    return path.parent if path.name == MODEL_FILE else Path("reports", path.stem)
