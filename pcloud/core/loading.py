"""Find a model by its shipped name or its path."""

import os
from pathlib import Path

import torch

from pcloud.core.model_file import ModelFile
from pcloud.dynamics.model.interlacer import Interlacer
from pcloud.dynamics.predictor import Simulator
from pcloud.errors import InputError
from pcloud.graphs.model.network import GraphNetwork
from pcloud.graphs.predictor import GraphPredictor
from pcloud.io.paths import expanded
from pcloud.scenes.model import SceneNetwork
from pcloud.scenes.predictor import SceneSegmenter
from pcloud.shapes.model.segmenter import PctSegmenter
from pcloud.shapes.predictor.classifier import Classifier
from pcloud.shapes.predictor.segmenter import Segmenter
from pcloud.video.model.network import VisualNetwork
from pcloud.video.predictor import VisualSimulator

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


def load(
    model: str | os.PathLike[str], *, device: str | torch.device = "cpu", backend: str | None = None
) -> Classifier | Segmenter | SceneSegmenter | Simulator | VisualSimulator | GraphPredictor:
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
    if isinstance(file.network, GraphNetwork):
        return GraphPredictor(file, device)
    if isinstance(file.network, Interlacer):
        return Simulator(file, device, backend)
    if isinstance(file.network, VisualNetwork):
        return VisualSimulator(file, device, backend)
    if isinstance(file.network, SceneNetwork):
        return SceneSegmenter(file, device, backend)
    return (Segmenter if isinstance(file.network, PctSegmenter) else Classifier)(file, device, backend)
