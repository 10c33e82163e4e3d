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

from pcloud.dynamics.geometry import Motion, ParticleSettings
from pcloud.dynamics.model.interlacer import Interlacer, InterlacerSettings
from pcloud.errors import InputError
from pcloud.graphs.geometry import GraphLayout
from pcloud.graphs.model.gps import GpsSettings
from pcloud.graphs.model.network import GraphNetwork
from pcloud.io.atomic import replacing
from pcloud.scenes.geometry import SceneSettings
from pcloud.scenes.geometry.strata import Strata
from pcloud.scenes.model import PyramidSettings, SceneNetwork
from pcloud.shapes.geometry import GeometrySettings
from pcloud.shapes.model.pct import PctClassifier, PctSettings
from pcloud.shapes.model.segmenter import PctSegmenter
from pcloud.video.geometry import SightSettings
from pcloud.video.model.network import VisualNetwork, VisualSettings

FORMAT = 1
ARCHITECTURES = {
    PctClassifier: "pct-classifier",
    PctSegmenter: "pct-segmenter",
    SceneNetwork: "gps-pyramid",
    Interlacer: "interlacer",
    VisualNetwork: "visual-interlacer",
    GraphNetwork: "gps",
}
# What building a network from a damaged description raises.
UNFIT = (LookupError, AttributeError, TypeError, ValueError, ArithmeticError, RuntimeError)

Network = PctClassifier | PctSegmenter | SceneNetwork | Interlacer | VisualNetwork | GraphNetwork


def build_segmenter(
    settings: PctSettings, geometry: GeometrySettings, names: dict[int, str], categories: dict[str, list[int]]
) -> PctSegmenter:
    """A new segmenter whose outputs follow the order of `names` and `categories`."""
    positions = [[list(names).index(part) for part in parts] for parts in categories.values()]
    return PctSegmenter(settings, geometry, len(names), positions)


@dataclass
class ModelFile:
    """A trained network, its class names by id, and how it was trained."""

    network: Network
    names: dict[int, str]
    training: dict[str, Any]
    up: str = "z"  # the axis that pointed up in the training data, which prediction assumes
    categories: dict[str, list[int]] = field(default_factory=dict)  # a segmenter's, with their part ids
    strata: Strata | None = None  # a scene segmenter's
    votes: int = 1  # the passes that a scene segmenter takes by default

    def save(self, path: Path) -> None:
        """Write the file, with weights in half precision wherever they fit."""
        description = {
            "format": FORMAT,
            "architecture": ARCHITECTURES[type(self.network)],
            "network": asdict(self.network.settings),
            "geometry": asdict(self.network.geometry),
            "classes": list(self.names.items()),
            "categories": list(self.categories.items()),
            "up": self.up,
            "votes": self.votes,
            "training": self.training,
        }
        if self.strata:
            description["strata"] = asdict(self.strata)
        if isinstance(self.network, Interlacer | VisualNetwork):
            description["motion"] = asdict(self.network.motion)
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
            version, architecture = description["format"], description.get("architecture", "model")
            if version <= FORMAT and description["architecture"] in ARCHITECTURES.values():
                return cls._build(description, tensors)
        except (SafetensorError, OSError, *UNFIT) as error:
            raise InputError(
                f"{path} is not a whole pcloud model file ({type(error).__name__}: {error}); "
                "use the model.safetensors of a run folder"
            ) from error
        raise InputError(
            f"{path} holds a {architecture} in format {version}, but this "
            f"pcloud reads a {' or '.join(ARCHITECTURES.values())} in format {FORMAT}; upgrade pcloud"
        )

    @classmethod
    def _build(cls, description: dict[str, Any], tensors: dict[str, torch.Tensor]) -> "ModelFile":
        names = {int(label): str(name) for label, name in description["classes"]}
        categories = dict(description.get("categories", []))
        # Loading must not move the caller's random stream.
        with torch.random.fork_rng(devices=[]), _at_most(sum(map(torch.numel, tensors.values()))):
            network = _new_network(description, names, categories)
        network.load_state_dict(tensors)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("a weight is not finite")
        strata = Strata(**description["strata"]) if "strata" in description else None
        if strata:
            strata.check(names)
        up, votes = description.get("up", "z"), int(description.get("votes", 1))
        return cls(network.eval(), names, description["training"], up, categories, strata, votes)


def _at_most(weights: int) -> RemovableHandle:
    """A context that stops a network as it outgrows its file, before a false size fills the memory."""
    loader = threading.get_ident()

    def count(_module: torch.nn.Module, _name: str, parameter: torch.Tensor) -> None:
        nonlocal weights
        if threading.get_ident() == loader and (weights := weights - parameter.numel()) < 0:
            raise ValueError("it describes more weights than it holds")

    return register_module_parameter_registration_hook(count)


def _new_network(
    description: dict[str, Any], names: dict[int, str], categories: dict[str, list[int]]
) -> Network:
    architecture, network, geometry = (description[key] for key in ("architecture", "network", "geometry"))
    if architecture == ARCHITECTURES[Interlacer]:
        return Interlacer(
            InterlacerSettings(**network), ParticleSettings(**geometry), Motion(**description["motion"])
        )
    if architecture == ARCHITECTURES[VisualNetwork]:
        return VisualNetwork(
            VisualSettings(**network), SightSettings(**geometry), Motion(**description["motion"])
        )
    if architecture == ARCHITECTURES[GraphNetwork]:
        return GraphNetwork(GpsSettings(**network), GraphLayout.from_dict(geometry), len(names))
    if architecture == ARCHITECTURES[SceneNetwork]:
        return SceneNetwork(PyramidSettings(**network), SceneSettings(**geometry), len(names))
    settings = PctSettings(**network), GeometrySettings(**geometry)
    if architecture == ARCHITECTURES[PctSegmenter]:
        return build_segmenter(*settings, names, categories)
    return PctClassifier(*settings, len(names))


def _compact(name: str, tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().cpu().contiguous()
    # Running variances span too many orders of magnitude for float16.
    fits = tensor.is_floating_point() and "running_" not in name and tensor.half().isfinite().all()
    return tensor.half() if fits else tensor
