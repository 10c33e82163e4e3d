"""What `pcloud eval attention` does."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from pcloud.core.attention.diagnosis import Probe, diagnose
from pcloud.core.attention.pictures import draw_disruption, draw_hops, draw_maps, draw_sinks
from pcloud.core.loading import load
from pcloud.core.terminal import track
from pcloud.errors import InputError
from pcloud.graphs.commands import FOR_POINTS, dataset_name, open_split
from pcloud.graphs.predictor import GraphPredictor
from pcloud.graphs.scoring.probe import GraphProbe
from pcloud.nn.attention import Attention
from pcloud.scenes.commands.evaluate import rows_to_score
from pcloud.scenes.datasets import SCENE_SETS, SceneSource
from pcloud.scenes.predictor import SceneSegmenter
from pcloud.scenes.scoring.probe import SceneProbe
from pcloud.shapes.datasets.shapes import Shapes
from pcloud.shapes.predictor.classifier import Classifier
from pcloud.shapes.predictor.segmenter import Segmenter
from pcloud.shapes.scoring.probe import ShapeProbe

FAMILIES: dict[str, Any] = {
    "shapes": Classifier | Segmenter,
    "scenes": SceneSegmenter,
    "graphs": GraphPredictor,
}
ITEMS, CROPS = 64, 4
MOST_HOPS = 100

OpenShapes = Callable[[Any, Namespace], tuple[str, Shapes]]


def attention(model: Any, options: Namespace, stem: Path, open_shapes: OpenShapes) -> dict[str, Any]:
    """The diagnosis of a sample of the split. Pictures are left beside `stem`."""
    if options.max_hops > MOST_HOPS:
        raise InputError(f"--max-hops is {options.max_hops}; give at most {MOST_HOPS}")
    family = _family(model, options.model)
    other = None if options.against is None else load(options.against, backend=options.backend)
    if other is not None and (theirs := _family(other, options.against)) != family:
        raise InputError(
            f"{options.model} is a model of {family} and {options.against} of {theirs}, so they share no "
            f"tokens; give --against another model of {family}"
        )
    if family == "scenes":
        dataset, item, probe = _scenes(model, other, options)
    elif family == "graphs":
        dataset, item, probe = _graphs(model, other, options)
    else:
        dataset, item, probe = _shapes(model, other, options, *open_shapes(model, options))

    result = diagnose(probe, options.max_hops, track)
    facts = {"dataset": dataset, "split": options.split, "item": item, "against": options.against}
    if family == "graphs":
        facts["bare_graphs"] = model.level == "graph" and not model.geometry.nodes.count
    summary = facts | {"seed": options.seed} | result.summary()
    draw_hops(summary, Path(f"{stem}-hops.png"))
    draw_sinks(result.survey, Path(f"{stem}-sinks.png"))
    draw_maps(result.example, Path(f"{stem}-maps.png"))
    draw_disruption(result.disruption, Path(f"{stem}-disruption.png"))
    return summary


def _family(model: Any, name: str) -> str:
    family = next((family for family, kinds in FAMILIES.items() if isinstance(model, kinds)), None)
    if family is None:
        raise InputError(
            f"{name} is a dynamics model, whose inputs are made from a new graph at every step, so its graph "
            "cannot be disrupted alone; use eval rollout, or pcloud.evaluation.attention from Python"
        )
    if not any(isinstance(part, Attention) for part in model.network.modules()):
        raise InputError(f"{name} has no attention layer; train one whose network.attention is not none")
    return family


def _sample(count: int, options: Namespace) -> np.ndarray:
    return np.random.default_rng(options.seed).permutation(count)[: options.items or ITEMS]


def _shapes(model: Any, other: Any, options: Namespace, name: str, shapes: Shapes) -> tuple[str, str, Probe]:
    shapes = shapes.labelled() if isinstance(model, Segmenter) else shapes
    return name, "shape", ShapeProbe(model, shapes.select(_sample(len(shapes), options)), other, options.seed)


def _graphs(model: GraphPredictor, other: Any, options: Namespace) -> tuple[str, str, Probe]:
    for key, flag in (FOR_POINTS | {"name": "--data.name"}).items():
        if getattr(options, key, None) not in (None, "graphs"):
            raise InputError(f"{flag} is for models of points, and {options.model} takes graphs")
    graphs = open_split(model, options)
    sample = [graphs[item] for item in _sample(len(graphs), options)]
    if other is not None:
        try:
            other.inputs(sample[0])
        except InputError as error:
            raise InputError(f"{options.against} cannot take these graphs: {error}") from error
    name = dataset_name(model.training["config"]["data"])
    return name, "graph", GraphProbe(model, sample, other, options.seed)


def _scenes(model: SceneSegmenter, other: Any, options: Namespace) -> tuple[str, str, Probe]:
    trained = model.training.get("config", {}).get("data", {})
    name = options.name or trained.get("name", "scenes")
    if name not in SCENE_SETS:
        raise InputError(f"{options.model} labels scenes; set --data.name to one of {', '.join(SCENE_SETS)}")
    if options.variant:
        raise InputError(f"--data.variant is for models of whole shapes; {options.model} labels scenes")
    same = trained if name == trained.get("name") else {}
    given = same | {key: value for key, value in vars(options).items() if value is not None}
    layout = {key: given.get(key) for key in ("up", "label_field", "unlabelled")}
    scenes = SceneSource(name, options.root, cache=options.cache, **layout).open(track)
    rows = rows_to_score(scenes, options.split, same.get("test", []), model.training.get("split", {}))
    crops, scale = options.items or CROPS, given.get("scale", 1.0)
    probe = SceneProbe(model, scenes, rows, other, options.seed, crops=crops, scale=scale, track=track)
    return name, "crop", probe
